import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import httpx
import psycopg
import pytest
import redis
from sqlalchemy import text
from sqlalchemy.exc import IntegrityError

from tests.support.programs import need_program
from tests.support.servers import running_servers
from ticket_agent.base.errors import Refusal
from ticket_agent.base.settings import Settings
from ticket_agent.operations.stack.home import HOME_PATH_BYTES
from ticket_agent.operations.stack.processes import Supervisor
from ticket_agent.operations.stack.servers import fetch_programs, start_servers

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root needs another user for Postgres")


@pytest.fixture
def forbid(tmp_path, monkeypatch):
    """Make a program fail, as `unshare` or `setpriv` does on a system that forbids it."""
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    return lambda name: (tmp_path / name).symlink_to(need_program("false"))


def ask(servers, statement):
    with psycopg.connect(servers.database_url) as connection:
        return connection.execute(statement).fetchone()[0]


def test_postgres_is_durable_and_knows_unicode(database):
    with database.transaction() as session:
        for name in ("fsync", "synchronous_commit", "full_page_writes"):
            assert session.scalar(text(f"SHOW {name}")) == "on"
        assert session.scalar(text("SELECT lower('ÉΩ退款')")) == "éω退款"


def test_postgres_and_valkey_let_nobody_in_without_the_password(servers):
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        psycopg.connect(servers.database_url, password="wrong")
    with pytest.raises(redis.AuthenticationError):
        redis.Redis.from_url("redis://" + servers.redis_url.partition("@")[2]).ping()


def test_killed_servers_come_back_at_the_same_addresses_with_what_was_committed(servers, settings, database):
    with database.transaction() as session:
        session.execute(text("CREATE TABLE kept AS SELECT 7 AS number"))
    for name in ("postgres", "valkey", "chroma"):
        servers.restart(name)
    with database.transaction() as session:
        assert session.scalar(text("SELECT number FROM kept")) == 7
    assert redis.Redis.from_url(settings.redis_url).ping()
    assert httpx.get(f"{settings.chroma_url}/api/v2/heartbeat").status_code == 200


def test_a_failed_statement_leaves_no_customer_text_in_the_log(servers, database):
    with pytest.raises(IntegrityError), database.transaction() as session:
        session.execute(text("CREATE TABLE said (words text UNIQUE); INSERT INTO said VALUES ('my pin'), ('my pin')"))
    log = (servers.home / "logs/postgres.log").read_text()
    assert "said_words_key" in log
    assert "my pin" not in log


def test_the_longest_home_works_with_postgres_on_loopback(tmp_path):
    home = tmp_path / ("a" * 200)
    home /= "b" * (HOME_PATH_BYTES - len(str(home)) - 1)
    home.mkdir(parents=True)
    with running_servers(home) as servers:
        assert ask(servers, "SHOW listen_addresses") == "127.0.0.1"
        collections = f"{servers.chroma_url}/api/v2/tenants/default_tenant/databases/default_database/collections"
        assert httpx.post(collections, json={"name": "articles"}).status_code == 200
        with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
            psycopg.connect(servers.database_url, password="wrong")


def test_postgres_starts_although_another_process_has_its_old_pid(servers):
    servers.kill("postgres")
    lock = servers.home / "postgres/postmaster.pid"
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as stranger:
        lock.write_text(f"{stranger.pid}\n" + lock.read_text().partition("\n")[2])
        servers.restart("postgres")
    assert stranger.returncode == 0
    assert ask(servers, "SELECT 1") == 1


@as_root
def test_root_needs_no_user_namespace_and_may_get_one_later(tmp_path, forbid):
    need_program("setpriv")
    home = tmp_path / "closed/home"
    home.mkdir(parents=True, mode=0o700)
    home.parent.chmod(0o700)
    forbid("unshare")
    with running_servers(home) as servers:
        assert ask(servers, "SELECT 1") == 1
        assert (home / "postgres/PG_VERSION").stat().st_uid != 0
    (tmp_path / "unshare").unlink()
    with running_servers(home) as servers:
        assert ask(servers, "SELECT count(*) FROM pg_database") == 3
    assert {folder.stat().st_mode & 0o777 for folder in (home, home.parent)} == {0o700}


@as_root
def test_root_can_keep_its_home_in_the_closed_folder_of_a_user(tmp_path):
    need_program("setpriv")
    (tmp_path / "home").mkdir(mode=0o700)
    os.chown(tmp_path, 1234, 1234)
    with running_servers(tmp_path / "home") as servers:
        assert ask(servers, "SELECT 1") == 1


@as_root
def test_root_with_no_way_to_another_user_is_told_what_to_do(tmp_path, forbid):
    forbid("unshare")
    forbid("setpriv")
    with (
        pytest.raises(Refusal, match="as an ordinary user, or set TICKET_AGENT_DATABASE_URL"),
        running_servers(tmp_path),
    ):
        pass


def test_simultaneous_first_starts_download_once_and_over_a_broken_attempt(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda *_, **__: tmp_path)
    (tmp_path / "valkey-server-9/conda-meta").mkdir(parents=True)
    (tmp_path / "valkey-server-9/conda-meta/valkey-server.json").write_text("{")
    with ThreadPoolExecutor() as pool:
        [programs] = set(pool.map(fetch_programs, [{"valkey-server": 9}] * 3))
    assert capsys.readouterr().err.count("Downloading") == 1
    assert b"v=9." in subprocess.check_output([programs / "valkey-server", "--version"])


def test_a_lost_password_is_replaced_and_the_data_stays(tmp_path):
    def run(statement):
        supervisor = Supervisor(tmp_path, print)
        try:
            with psycopg.connect(
                start_servers(supervisor, Settings(home=tmp_path), database_only=True).database_url
            ) as connection:
                return connection.execute(statement).rowcount
        finally:
            supervisor.stop()

    run("CREATE TABLE kept AS SELECT 7")
    (password := tmp_path / "postgres/password").unlink()
    assert (run("SELECT * FROM kept"), password.stat().st_mode & 0o777) == (1, 0o600)


def test_an_emptied_data_folder_is_not_taken_for_a_new_home(tmp_path):
    (tmp_path / "postgres").mkdir()
    with pytest.raises(Refusal, match="postgres holds no database"):
        start_servers(Supervisor(tmp_path, print), Settings(home=tmp_path), database_only=True)
