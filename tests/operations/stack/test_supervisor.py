import json
import os
import signal
import subprocess
import sys

import psutil
import pytest

from tests.support.waiting import wait_for
from ticket_agent.base.errors import Refusal
from ticket_agent.operations.stack import processes
from ticket_agent.operations.stack.processes import Program, Supervisor, is_alive, stop_leftovers, stop_processes


@pytest.fixture
def printed():
    return []


@pytest.fixture
def supervisor(tmp_path, printed):
    made = Supervisor(tmp_path, printed.append)
    yield made
    made.stop()


@pytest.fixture
def shell(tmp_path):
    return lambda name, script, **options: Program(name, ["sh", "-c", script], tmp_path, os.environ, **options)


def test_a_child_that_keeps_dying_is_restarted_ever_more_slowly(supervisor, shell, printed, tmp_path):
    supervisor.start(shell("flaky", "echo started; exit 3"))
    wait_for(lambda: supervisor.check_children() or len(printed) == 3)
    log = tmp_path / "logs/flaky.log"
    assert printed == [
        f"flaky exited with code 3, and restarts in {delay} s. Its log is {log}" for delay in (0.25, 0.5, 1)
    ]
    assert log.read_text() == "started\n" * 3


def test_a_child_that_has_died_often_is_still_back_within_seconds(supervisor, shell, printed):
    supervisor.start(shell("flaky", "exit 3"))
    supervisor._deaths["flaky"] = 20
    wait_for(lambda: supervisor.check_children() or printed)
    assert "restarts in 5 s" in printed[0]


def test_a_restart_that_fails_is_tried_again(supervisor, printed, tmp_path):
    program = tmp_path / "vanishing"
    program.symlink_to("/bin/sh")
    supervisor.start(Program("vanishing", [program, "-c", "echo started"], tmp_path, os.environ))
    program.unlink()
    wait_for(lambda: supervisor.check_children() or any("could not be started" in line for line in printed))
    program.symlink_to("/bin/sh")
    wait_for(lambda: supervisor.check_children() or (tmp_path / "logs/vanishing.log").read_text() == "started\n" * 2)


def test_a_child_that_never_starts_ends_the_start_up_with_its_log(supervisor, shell):
    broken = shell("broken", "echo the disk is full >&2; exit 1", is_ready=lambda: False)
    supervisor.start(broken)
    with pytest.raises(Refusal, match=r"(?s)broken does not start.*broken\.log.*the disk is full"):
        supervisor.wait_until_ready(broken)


def test_clients_stop_before_their_servers(supervisor, shell, tmp_path):
    for name, pause in (("server", 0), ("client", 0.3)):
        script = f"trap 'sleep {pause}; echo {name} >>order; exit' TERM; touch {name}; while :; do sleep 0.05; done"
        program = shell(name, script, is_ready=(tmp_path / name).exists)
        supervisor.start(program)
        supervisor.wait_until_ready(program)
    supervisor.stop()
    assert (tmp_path / "order").read_text().split() == ["client", "server"]


def test_nothing_starts_after_a_stop(supervisor, shell):
    supervisor.stop()
    with pytest.raises(Refusal):
        supervisor.start(shell("late", "sleep 60"))
    assert not supervisor.children


def test_a_child_that_ignores_the_signal_is_killed_with_its_descendants(supervisor, shell):
    supervisor.start(shell("stubborn", "trap '' TERM; sleep 60 & wait"))
    process = supervisor.children["stubborn"].process
    [descendant] = wait_for(process.children)
    stop_processes([(process, signal.SIGTERM)], patience=0.1)
    assert not is_alive(process)
    assert not is_alive(descendant)


def test_leftovers_are_stopped_but_another_process_with_a_recorded_pid_is_not(supervisor, shell, tmp_path):
    supervisor.start(shell("left", "exec sleep 60"))
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as stranger:
        record = {"pid": stranger.pid, "started": psutil.Process(stranger.pid).create_time() - 60, "stop": 15}
        (tmp_path / "run/earlier.child").write_text(json.dumps(record))
        (tmp_path / "run/cut-short.child").write_text("")
        stop_leftovers(tmp_path)
        stranger.communicate(b"\n")
    assert stranger.returncode == 0
    assert supervisor.children["left"].exit_code() == -signal.SIGTERM


def test_a_long_log_is_rotated(supervisor, shell, tmp_path, monkeypatch):
    monkeypatch.setattr(processes, "LOG_BYTES", 5)
    supervisor.start(shell("chatty", "echo 0123456789; exec sleep 60"))
    wait_for(lambda: supervisor.check_children() or (tmp_path / "logs/chatty.log.1").exists())
    assert (tmp_path / "logs/chatty.log.1").read_text() == "0123456789\n"
    assert (tmp_path / "logs/chatty.log").read_text() == ""
