import os
import stat

import pytest

from ticket_agent.base.errors import Refusal
from ticket_agent.base.settings import RUNNING_FILE, Settings, load_settings
from ticket_agent.operations.stack.home import LOCK_FILE, claim_home, publish_settings


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("secret", ["it's", 'a "b" # c', "back\\slash\\", "${HOME} $HOME", "two\nlines", " 退款 "])
def test_other_commands_read_exactly_the_published_settings(tmp_path, secret):
    settings = Settings(home=tmp_path, model_api_key=secret, database_url="postgresql:///x?a=1&b=%20", workers=7)
    with publish_settings(settings):
        assert load_settings(tmp_path) == settings
        assert mode(tmp_path / RUNNING_FILE) == 0o600
    assert load_settings(tmp_path).database_url is None


def test_a_folder_made_for_the_home_is_closed_to_others(tmp_path):
    tmp_path.chmod(0o755)
    with claim_home(tmp_path):
        assert mode(tmp_path) == 0o700


def test_a_folder_with_other_uses_keeps_its_permissions_and_files(tmp_path):
    (tmp_path / "run").mkdir()
    (tmp_path / "run/nginx.pid").write_text("1")
    tmp_path.chmod(0o755)
    with claim_home(tmp_path):
        assert mode(tmp_path) == 0o755
        assert (tmp_path / "run/nginx.pid").exists()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can enter another user's home")
def test_root_does_not_take_over_the_home_of_a_user(tmp_path):
    (tmp_path / LOCK_FILE).touch()
    os.chown(tmp_path / LOCK_FILE, 1234, 1234)
    with pytest.raises(Refusal, match="belongs to user 1234"), claim_home(tmp_path):
        pass


@pytest.mark.parametrize("name", ["file", "/".join(["x" * 100] * 5)], ids=["a file", "too long"])
def test_an_unusable_home_is_refused_with_the_variable_to_change(tmp_path, name):
    (tmp_path / "file").touch()
    with pytest.raises(Refusal, match="TICKET_AGENT_HOME"), claim_home(tmp_path / name):
        pass
