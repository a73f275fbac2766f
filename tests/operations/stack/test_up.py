"""`ticket-agent up` as people run it. A start takes seconds, so each running installation serves several checks."""

import os
import signal
import socket
import tempfile
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import pytest

from tests.support.installation import running_installation
from tests.support.waiting import wait_for
from ticket_agent.base.settings import RUNNING_FILE
from ticket_agent.operations.stack.network import LOOPBACK, free_port, reserve
from ticket_agent.operations.stack.processes import is_alive

ROLES = ("postgres", "valkey", "chroma", "web", "worker")
ONE_WORKER = {"TICKET_AGENT_WORKERS": "1"}


def processes_of(home):
    """Find a home's processes by their working directory or environment, independently of the supervisor's records."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.cwd().startswith(str(home)) or process.environ().get("TICKET_AGENT_HOME") == str(home):
                found += [process] if is_alive(process) else []
    return found


def api_of(installation):
    token = installation.cli("token", "create", "tests", "--role", "admin")
    assert token.returncode == 0, token.stderr
    return {"base_url": f"{installation.url}/api/v1", "headers": {"Authorization": f"Bearer {token.stdout.strip()}"}}


def run_a_ticket(api):
    with httpx.Client(**api) as client:
        posted = client.post("/tickets", json={"customer": {"email": "ana@example.com"}, "text": "Where is my order?"})
        assert posted.status_code == 202, posted.text
        path = f"/tickets/{posted.json()['id']}"
        wait_for(lambda: client.get(path).json()["status"] != "queued")
        # A run that keeps crashing ends in review too.
        assert "failed" not in client.get(path).json()["review_reason"]
    return path


@pytest.fixture(scope="module")
def running():
    # The path is short enough for Postgres's socket, so that the socket's path has the odd characters too.
    with tempfile.TemporaryDirectory(dir="/tmp") as closed:
        home = Path(closed).resolve() / 'Ana\'s "home" $x #1 %20 客服'
        env = {"TICKET_AGENT_WORKERS": "2", "LANGSMITH_TRACING": "true", "LANGCHAIN_TRACING_V2": "true"}
        with running_installation(home, env) as installation:
            yield installation


@pytest.fixture(scope="module")
def api(running):
    return api_of(running)


def test_a_new_home_runs_tickets_and_other_commands_find_it(running, api):
    assert running.url in running.output
    assert [len(running.pids(role)) for role in ROLES] == [1, 1, 1, 1, 2]
    assert running.settings.public_url == running.url
    run_a_ticket(api)


def test_nothing_is_open_to_other_users_or_hosts(running):
    assert [path for path in (running.home, *running.home.iterdir()) if path.stat().st_mode & 0o077] == []
    listening = [
        connection.laddr.ip
        for role in ROLES
        for pid in running.pids(role)
        for connection in psutil.Process(pid).net_connections()
        if connection.status == psutil.CONN_LISTEN
    ]
    assert listening == [LOOPBACK] * 3


def test_headers_have_a_limit(running):
    assert httpx.get(f"{running.url}/healthz", headers={"cookie": "a" * 70_000}).status_code == 431


def test_children_inherit_no_tracing(running):
    for pid in running.pids("web") + running.pids("worker"):
        environment = psutil.Process(pid).environ()
        assert environment["TICKET_AGENT_HOME"] == str(running.home)
        assert not [name for name in environment if name.startswith(("LANGSMITH_", "LANGCHAIN_"))]


def test_a_second_up_on_the_same_home_is_refused_and_disturbs_nothing(running):
    before = [running.pids(role) for role in ROLES]
    second = running.cli("up", "--port", running.port)
    assert second.returncode == 1
    assert f"already running in {running.home} (process {running.process.pid})" in second.stderr
    assert [running.pids(role) for role in ROLES] == before
    assert running.settings.database_url


def test_what_a_worker_writes_reaches_the_terminal(running):
    with (running.home / "logs/worker-2.log").open("a") as log:
        print("WARNING something is off", file=log)
    wait_for(lambda: "worker-2 | WARNING something is off" in running.output, 10)


def test_every_child_that_dies_is_restarted(running, api):
    killed = {role: running.pids(role)[0] for role in ROLES}
    for pid in killed.values():
        os.kill(pid, signal.SIGKILL)
    wait_for(lambda: running.output.count("was ended by signal 9") == len(ROLES), explain=lambda: running.output)
    wait_for(running.is_ready, explain=lambda: running.output)
    wait_for(lambda: [len(running.pids(role)) for role in ROLES] == [1, 1, 1, 1, 2])
    assert not any(pid in running.pids(role) for role, pid in killed.items())
    run_a_ticket(api)


def test_a_start_after_kill_9_recovers_beside_another_home_and_with_no_network(running, tmp_path):
    home, port = tmp_path / "home", free_port()
    with reserve(LOOPBACK, free_port()) as closed:
        proxy = f"http://{LOOPBACK}:{closed.getsockname()[1]}"
        offline = ONE_WORKER | dict.fromkeys(("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"), proxy)
        with running_installation(home, offline, port=port) as first:
            api = api_of(first)
            ticket = run_a_ticket(api)
            orphans = first.descendants()
            first.kill(children=False)
            assert any(map(is_alive, orphans))

            with running_installation(home, offline, port=port) as second:
                assert not any(map(is_alive, orphans))
                second.kill()
            assert (home / RUNNING_FILE).exists()
            assert "Nothing is running" in second.cli("token", "create", "late", "--role", "admin").stderr

            with running_installation(home, offline, port=port) as third, httpx.Client(**api) as client:
                assert client.get(ticket).status_code == 200
                run_a_ticket(api)
                assert third.stop(signal.SIGINT) == 0
                assert processes_of(home) == []
                assert not (home / RUNNING_FILE).exists()
    assert running.is_ready()


def test_a_signal_at_any_step_of_the_start_leaves_no_process(tmp_path, request):
    # Under nohup a child would inherit the ignoring of SIGHUP. It inherits no handler.
    inherited = signal.signal(signal.SIGHUP, lambda *_: None)
    request.addfinalizer(lambda: signal.signal(signal.SIGHUP, inherited))
    # One home throughout, so each start also has to cope with what the last one left half done.
    for step, stop_signal in (("initdb", signal.SIGINT), ("postgres", signal.SIGHUP), ("web", signal.SIGTERM)):
        with running_installation(tmp_path, ONE_WORKER, wait=False) as starting:
            wait_for((tmp_path / f"logs/{step}.log").exists, explain=lambda: starting.output)
            assert starting.stop(stop_signal) == 0, starting.output
            assert processes_of(tmp_path) == []
            assert "Traceback" not in starting.output


def test_a_taken_port_is_reported_before_anything_starts(tmp_path):
    with socket.create_server((LOOPBACK, 0)) as taken:
        port = taken.getsockname()[1]
        with running_installation(tmp_path, port=port, wait=False) as refused:
            assert refused.wait() == 1
    assert refused.output == f"Port {port} is already in use on 127.0.0.1. Choose another with --port.\n"
    assert not (tmp_path / "logs").exists()


def test_a_database_that_cannot_be_reached_is_named_without_its_password(tmp_path):
    env = {"TICKET_AGENT_DATABASE_URL": f"postgresql://ana:hunter2@/tickets?host={tmp_path}"}
    with running_installation(tmp_path, env, wait=False) as refused:
        assert refused.wait() == 1
    assert "Postgres cannot be reached. Check TICKET_AGENT_DATABASE_URL." in refused.output
    assert "hunter2" not in refused.output
    assert not (tmp_path / "postgres").exists()
    assert processes_of(tmp_path) == []
