import io
import signal
import zipfile

import pytest
from pydantic import SecretStr
from standardwebhooks import Webhook

from tests.support.chat_model import Reply
from tests.support.console import Console
from tests.support.receiver import SECRET
from ticket_agent.base.settings import load_settings


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def upload(console, *files):
    sent = [("uploads", file) for file in files]
    return console.desk.http.post(
        "/setup/articles", files=sent, headers=console.cookie | {"x-csrf-token": console.staff.csrf_token}
    )


FOLDER = {"help/Billing/pay.md": "# Paying\n\nBy card.", "help/internal/limits.md": "# Limits\n\nStaff only."}


@pytest.mark.parametrize(
    "files",
    [
        [("Export.ZIP", zipped(FOLDER | {"__MACOSX/._x": "x"}))],
        [(f"../../{name}", text) for name, text in FOLDER.items()],
    ],
    ids=["zip", "folder"],
)
def test_an_uploaded_folder_keeps_its_sections_and_what_is_internal(desk_with, files):
    admin = Console(desk_with(shop=False))
    assert upload(admin, *files).status_code == 303
    assert (
        admin.desk.value("SELECT string_agg(status, ' ' ORDER BY title) FROM article_versions") == "internal published"
    )
    assert 'name="name1" value="Billing"' in admin.get("/setup/categories").text
    admin.do("/setup/categories", accepted="1", section1="Billing", name1="payments", description1="Cards")
    assert admin.desk.count("article_versions WHERE category = 'payments'") == 1
    assert 'name="name1"' not in admin.get("/setup/categories").text


def test_each_zip_of_an_upload_is_read_and_they_share_one_limit(desk_with, monkeypatch):
    admin = Console(desk_with(shop=False))
    files = [("help.zip", zipped({"a.md": "A."})), ("staff.zip", zipped({"b.md": "B."})), ("c.md", "C.")]
    assert upload(admin, *files).status_code == 303
    statuses = admin.desk.value("SELECT string_agg(status, ' ' ORDER BY article_id) FROM article_versions")
    assert statuses == "published internal published"
    monkeypatch.setattr("ticket_agent.operations.setup.uploads.LARGEST_UPLOAD", 100_000)
    halves = [(name, zipped({"a.md": "a" * 300_000})) for name in ("one.zip", "two.zip")]
    assert "may hold" in upload(admin, *halves).json()["detail"]


def test_a_bad_upload_is_refused_in_its_senders_words(desk_with, monkeypatch):
    desk = desk_with(shop=False)
    admin = Console(desk)
    monkeypatch.setattr("ticket_agent.operations.setup.uploads.LARGEST_UPLOAD", 100_000)
    causes = {
        "damaged": ("a.zip", b"PK"),
        "may hold": ("a.zip", zipped({"a.md": "a" * 10**6})),
        "a.csv": ("a.csv", "x,y\n1,2"),
    }
    for cause, file in causes.items():
        detail = upload(admin, file).json()["detail"]
        assert cause in detail and "/tmp" not in detail
    assert upload(Console(desk, "Rob", "reviewer"), ("a.md", "# A\n\nB")).status_code == 403
    assert desk.count("articles") == 0


def test_an_address_for_replies_is_saved_only_if_it_takes_a_signed_test(desk_with, receiver, monkeypatch):
    monkeypatch.setattr("os.kill", lambda *_: None)
    desk = desk_with(shop=False, up_process=4242, reply_url=None)
    admin = Console(desk)
    receiver.script.append(404)
    assert "answered 404" in admin.post("/setup/connect/webhook", reply_url=receiver.url).text
    assert load_settings(desk.settings.home).reply_url is None
    admin.do("/setup/connect/webhook", reply_url=receiver.url)
    assert Webhook(SECRET).verify(receiver.posts[-1].body, receiver.posts[-1].headers)["type"] == "test"
    assert load_settings(desk.settings.home).reply_url == receiver.url


def test_a_model_is_saved_only_if_it_answers_and_its_key_stays_with_its_server(desk_with, model, monkeypatch):
    signals = []
    monkeypatch.setattr("os.kill", lambda *sent: signals.append(sent))
    desk = desk_with(shop=False, up_process=4242, from_environment="reply_url")
    admin, file = Console(desk), desk.settings.home / "settings.env"
    file.write_text("# Mine\nTICKET_AGENT_WORKERS=1\nticket_agent_model=old")
    form = {"model": "scripted", "model_base_url": model.url, "model_api_key": "k'ey${HOME}\\ #1"}

    model.script(Reply(status=401))
    assert "refused the API key" in admin.post("/setup/connect/model", **form).text
    assert "line break" in admin.post("/setup/connect/model", **form | {"model": "a\nTICKET_AGENT_X=1"}).text
    assert signals == []
    admin.do("/setup/connect/model", **form)
    admin.do("/setup/connect/model", **form | {"model": "other", "model_api_key": ""})
    saved = load_settings(desk.settings.home)
    assert (saved.model, saved.model_api_key, saved.workers) == ("other", SecretStr(form["model_api_key"]), 1)
    assert (file.stat().st_mode & 0o777, signals[-1]) == (0o600, (4242, signal.SIGUSR1))
    assert file.read_text().startswith("# Mine") and "HOME" not in admin.get("/setup/model").text

    admin.do("/setup/connect/model", model="other", model_base_url=model.url + "/")
    assert model.requests[-1].headers["authorization"] == "Bearer none"
    assert "environment sets TICKET_AGENT_REPLY_URL" in admin.get("/setup/channel").text


def test_an_upload_lists_what_it_skipped_and_what_starts_internal(desk_with):
    admin = Console(desk_with(shop=False))
    pages = {"a/limits.md": "# Limits\n\nUp to $150.", "a/<b>soon.md": "# Soon"}
    assert upload(admin, ("Internal KB.zip", zipped(pages))).status_code == 303
    page = admin.get("/setup/articles").text
    assert "1 new (1 internal), 0 changed, 0 unchanged, 0 withdrawn, 1 skipped" in page
    assert "1 article, because of the name &#39;Internal KB&#39;" in page
    assert "a/&lt;b&gt;soon.md: The body is empty" in page
