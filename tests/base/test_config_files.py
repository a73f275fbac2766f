import pytest

from ticket_agent.assistant.tools.declarations import load_tools
from ticket_agent.base.errors import Refusal
from ticket_agent.base.settings import Settings, load_settings
from ticket_agent.operations.stack.home import write_settings

SETTINGS = "TICKET_AGENT_WORKERS=7\r\n# Zoë's shop\r\n\r\nTICKET_AGENT_MAIL_SIGNATURE='Café\r\nZoë'\r\n"
TOOLS = '[lookups.menu]\ndescription = "The café\'s menu"\nurl = "https://example.com/menu"\npublic = true\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_files_with_a_byte_order_mark_are_read_and_changed_as_clean_ones(tmp_path, encoding):
    (tmp_path / "settings.env").write_bytes(f"\ufeff{SETTINGS}".encode(encoding))
    (tmp_path / "tools.toml").write_bytes(f"\ufeff{TOOLS}".encode(encoding))
    settings = load_settings(tmp_path)
    assert (settings.workers, settings.text("mail_signature")) == (7, "Café\nZoë")
    assert load_tools(settings).lookup("menu").description == "The café's menu"
    write_settings(tmp_path / "settings.env", {"TICKET_AGENT_WORKERS": "3"})
    assert load_settings(tmp_path) == settings.model_copy(update={"workers": 3})


def test_latin_1_in_a_comment_does_no_harm(tmp_path):
    (file := tmp_path / "settings.env").write_text("# Zoë's shop\nTICKET_AGENT_WORKERS=7\n", "latin-1")
    write_settings(file, {"TICKET_AGENT_MODEL": "m"})
    settings = load_settings(tmp_path)
    assert (settings.workers, settings.model, "Zoë" in file.read_text("latin-1")) == (7, "m", True)


def test_the_environment_wins_over_the_file_unless_it_is_empty(tmp_path, monkeypatch):
    (tmp_path / "settings.env").write_text("ticket_agent_workers=7\nTICKET_AGENT_MODEL=m\nTICKET_AGENT_HOME=/other")
    monkeypatch.setenv("TICKET_AGENT_WORKERS", "3")
    monkeypatch.setenv("TICKET_AGENT_MODEL", "")
    settings = load_settings(tmp_path)
    assert (settings.workers, settings.model, settings.home) == (3, "m", tmp_path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (SETTINGS.encode("latin-1"), "line 4: this is not UTF-8. Save the file as UTF-8"),
        (SETTINGS.encode("utf-16-le"), "line 1: this is not UTF-8"),
        (SETTINGS.encode("utf-16")[:-1], "damaged"),
        (b"A=1\n\nTICKET_AGENT_REPLY_URL='https://example.com\n", "line 3: .* a quotation mark is not closed"),
        (b"#" * (2**20 + 1), "larger than the limit of 1 MiB"),
    ],
    ids=["Latin-1", "UTF-16 with no mark", "cut short", "open quote", "too large"],
)
def test_settings_that_cannot_be_read_for_certain_are_refused_with_the_cause(tmp_path, content, cause):
    (tmp_path / "settings.env").write_bytes(content)
    with pytest.raises(Refusal, match=f"settings.env.*{cause}"):
        load_settings(tmp_path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(TOOLS.encode("latin-1"), "UTF-8"), (b"a = " + b"[" * 100_000, "nested"), (b"#" * (2**20 + 1), "1 MiB")],
    ids=["Latin-1", "nested", "too large"],
)
def test_tools_that_cannot_be_read_are_refused_with_the_cause(tmp_path, content, cause):
    (tmp_path / "tools.toml").write_bytes(content)
    with pytest.raises(Refusal, match=f"tools.toml.*{cause}"):
        load_tools(Settings(home=tmp_path))
