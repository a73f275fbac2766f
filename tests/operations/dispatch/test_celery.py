"""What an operator who knows Celery can see and do."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import httpx
import pytest
from sqlalchemy import text

from tests.support.chat_model import Reply
from tests.support.cli import TICKET_AGENT
from tests.support.live import live_installation
from tests.support.shop import SHIPPING, load_shop
from tests.support.waiting import wait_for
from ticket_agent.base.settings import QUEUES
from ticket_agent.operations.dispatch.broker import PATIENCE_SECONDS, TaskSender, celery_app
from ticket_agent.operations.dispatch.presence import queues_without_worker
from ticket_agent.operations.dispatch.tasks import Task
from ticket_agent.operations.stack.environment import settings_variables
from ticket_agent.operations.stack.network import LOOPBACK, free_port, responds_ok
from ticket_agent.operations.stack.processes import STOP_SECONDS
from worker.process import chore_schedule

CELERY = [sys.executable, "-P", "-m", "celery", "--app", "worker.app"]


@pytest.fixture
def shop(settings, database, encoder, receiver, model):
    load_shop(database, settings, encoder)
    return lambda **changes: live_installation(settings, database, receiver, model, workers=1, **changes)


def environment(live):
    return os.environ | {"TICKET_AGENT_HOME": str(live.up.home)}


@contextmanager
def beside(live, *command):
    with subprocess.Popen(command, env=environment(live), cwd="/") as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def flower(live):
    """Yields a function that lists the tasks of one name, as Flower shows them."""
    port = free_port()
    options = [f"--address={LOOPBACK}", f"--port={port}", "--basic-auth=ana:secret", "--logging=error"]
    with (
        beside(live, *CELERY, "flower", *options),
        httpx.Client(base_url=f"http://{LOOPBACK}:{port}", auth=("ana", "secret")) as http,
    ):
        wait_for(lambda: responds_ok(LOOPBACK, port, "/healthcheck"))
        yield lambda name="": [task for task in http.get("/api/tasks").json().values() if name in str(task["name"])]


def untaken(database):
    with database.reading() as session:
        return queues_without_worker(session)


def test_inspect_and_flower_show_what_runs_how_long_it_took_and_what_failed(shop, model, receiver):
    with shop() as live, flower(live) as tasks:
        wait_for(lambda: tasks("enforce_deadlines"), explain=lambda: "The schedule sent no chore.")
        model.default, receiver.status = Reply(delay=6), 500
        ticket = live.write(SHIPPING)
        wait_for(lambda: model.in_flight)
        inspect = [*CELERY, "inspect", "active", "--json"]
        active = subprocess.run(inspect, env=environment(live), cwd="/", capture_output=True, text=True).stdout
        assert "ticket_agent.run_tickets" in [task["name"] for its in json.loads(active).values() for task in its]

        [run] = wait_for(lambda: [task for task in tasks("run_tickets") if task["result"] == "1"])
        assert run["runtime"] >= 6
        failed, *_ = wait_for(lambda: [task for task in tasks("deliver") if task["state"] == "FAILURE"])
        assert f"1 of 1 failed: ticket {ticket}: not delivered" in failed["exception"]
        assert SHIPPING not in active + json.dumps(tasks())


def test_a_worker_takes_only_its_queues_and_a_queue_with_no_worker_is_reported(shop, database):
    with shop(queues="tickets,decisions") as live:
        ticket = live.write(SHIPPING)
        wait_for(lambda: live.status(ticket) == "sending")
        assert "ticket-agent worker --queues delivery,mail,background" in live.up.cli("doctor").stdout
        first = live.checkpoints(ticket)[1]["id"]
        fork = live.call("POST", f"/tickets/{ticket}/forks", {"checkpoint": first, "values": {}}).json()["id"]

        with beside(live, TICKET_AGENT, "worker", "--queues", "background") as other:
            wait_for(lambda: live.read(f"/tickets/{ticket}/forks/{fork}")["status"] == "done")
            taken = celery_app(live.up.settings).control.inspect().active_queues()
            [its] = [queues for name, queues in taken.items() if name.startswith(f"{other.pid}@")]
            assert [queue["name"] for queue in its] == ["ticket-agent.background"]
            assert (live.status(ticket), untaken(database)) == ("sending", ["delivery", "mail"])

        # Celery's own command does as well.
        with beside(live, *CELERY, "worker", "--queues", "ticket-agent.delivery"):
            wait_for(lambda: live.status(ticket) == "answered")
            assert untaken(database) == ["mail", "background"]

        # This would leave a queue that the health checks count as taken, and whose work nobody does.
        control = celery_app(live.up.settings).control
        [answer] = control.cancel_consumer("ticket-agent.tickets", reply=True, limit=1, timeout=10)
        assert "start it again with --queues" in str(answer)

        refused = live.up.cli("worker", "--queues", "backtests")
        assert refused.returncode == 1
        assert f"--queues must be one or more of {', '.join(QUEUES)}" in refused.stderr


def test_chores_go_on_when_the_worker_that_ran_them_dies(shop):
    with shop(queues="tickets") as live, flower(live) as tasks:
        command = TICKET_AGENT, "worker", "--queues", "background"
        with beside(live, *command) as first, beside(live, *command) as second:

            def done_by(worker):
                mine = [task for task in tasks("enforce_deadlines") if task["worker"].startswith(f"{worker.pid}@")]
                return sum(task["state"] == "SUCCESS" for task in mine)

            wait_for(lambda: done_by(first) or done_by(second))
            dead, left = (first, second) if done_by(first) else (second, first)
            dead.kill()
            before = done_by(left)
            wait_for(lambda: done_by(left) >= before + 2)


def test_work_goes_on_while_redis_is_frozen_and_returns_to_it_after_a_restart(shop, servers):
    with shop() as live:
        with servers.frozen("valkey"):
            while_frozen = live.write(SHIPPING)
            wait_for(lambda: live.status(while_frozen) == "answered")
        servers.restart("valkey")
        after_restart = live.write(SHIPPING)
        wait_for(lambda: live.status(after_restart) == "answered")

        inspect = celery_app(live.up.settings).control.inspect()

        def tasks_taken():
            return sum(sum(worker["total"].values()) for worker in (inspect.stats() or {}).values())

        before = wait_for(tasks_taken)
        wait_for(lambda: tasks_taken() > before)
        assert live.up.stop(signal.SIGTERM) == 0


@contextmanager
def lone_worker(settings, database, queue):
    variables = os.environ | settings_variables(settings)
    with subprocess.Popen([TICKET_AGENT, "worker", "--queues", queue], env=variables, cwd="/") as worker:
        try:
            wait_for(lambda: queue not in untaken(database) and celery_app(settings).control.ping())
            yield worker
        finally:
            worker.kill()


@pytest.mark.parametrize("server", ["valkey", "postgres"])
def test_a_worker_stops_in_time_although_a_server_is_frozen(server, settings, database, servers):
    with lone_worker(settings, database, "delivery") as worker, servers.frozen(server):
        worker.terminate()
        assert worker.wait(STOP_SECONDS) == 0
    assert "delivery" in untaken(database) or server == "postgres"


def test_a_stop_does_not_wait_for_training(settings, database):
    with lone_worker(settings, database, "background") as worker, database.transaction() as session:
        session.execute(text("LOCK TABLE classifier_versions"))
        wait_for(lambda: session.scalar(text("SELECT count(*) FROM pg_locks WHERE NOT granted")))
        worker.terminate()
        assert worker.wait(STOP_SECONDS / 2) == 0
    assert "background" in untaken(database)


def test_no_task_waits_behind_one_that_a_frozen_redis_does_not_answer():
    thawed, published, unsent = threading.Event(), [], []
    redis = SimpleNamespace(send_task=lambda name: (published.append(name), thawed.wait()))
    sender = TaskSender(redis, unsent.append)
    sender.send(Task.DELIVER)
    wait_for(lambda: published)
    time.sleep(PATIENCE_SECONDS)
    sender.send(Task.RUN_TICKETS)
    assert unsent == [Task.RUN_TICKETS]

    thawed.set()
    wait_for(lambda: Task.RUN_TICKETS in published)
    sender.send(Task.RUN_FORKS)
    assert unsent == [Task.RUN_TICKETS]


def test_chores_keep_their_periods_when_the_clock_is_set_back(settings, monkeypatch):
    app, sent = celery_app(settings), []
    scheduler = chore_schedule(app, {Task.ENFORCE_DEADLINES: 0.05, Task.PRUNE_TICKETS: 3600}, sent.append).scheduler

    def has_sent(count):
        scheduler.tick()
        return len(sent) >= count

    wait_for(lambda: has_sent(2))
    monkeypatch.setattr(app, "now", lambda: datetime.now(UTC) - timedelta(hours=1))
    wait_for(lambda: has_sent(5))
    assert sent.count(Task.PRUNE_TICKETS) == 1


def test_celerys_own_command_traces_nothing_whatever_it_inherits():
    def traces(module):
        code = f"import {module}, langsmith.utils as utils; print(utils.tracing_is_enabled())"
        inherited = os.environ | {"LANGSMITH_TRACING": "true"}
        return subprocess.check_output([sys.executable, "-c", code], env=inherited, text=True).strip()

    assert (traces("os"), traces("worker")) == ("True", "False")
