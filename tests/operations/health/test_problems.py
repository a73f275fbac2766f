import json
import logging
from collections import namedtuple

import pytest
from prometheus_client.parser import text_string_to_metric_families
from pydantic import SecretStr

from tests.support.chat_model import Reply
from tests.support.cli import run_cli
from tests.support.console import Console
from tests.support.dovecot import Dovecot
from tests.support.mails import mailbox_poller, reading_from, sending_through
from tests.support.receiver import Receiver
from tests.support.shop import REFUND, SHIPPING
from tests.support.smtp_server import SmtpServer
from tests.support.waiting import wait_for
from ticket_agent.base.logs import JsonLines
from ticket_agent.base.settings import QUEUES
from ticket_agent.channels.registry import all_secrets


@pytest.fixture
def alerts():
    with Receiver() as running:
        yield running


@pytest.fixture
def monitored(desk_with, alerts):
    """The test installation runs no worker process, so a heartbeat row stands in for one."""

    def opened(**changes):
        desk = desk_with(alert_url=alerts.url, watch_seconds=0.05, **changes)
        desk.sql(
            "INSERT INTO workers VALUES (gen_random_uuid(), 'host', now() + interval '1 hour', :queues)",
            queues=[*QUEUES],
        )
        desk.console = Console(desk, f"Admin{desk.count('users')}")
        return desk

    return opened


def alerted(alerts, problem, event="health.trouble"):
    sent = [json.loads(post.body) for post in alerts.posts]
    return [one["data"]["text"] for one in sent if (one["type"], one["data"]["trouble"]) == (event, problem)]


def expect_problem(desk, alerts, problem, words):
    [text] = wait_for(lambda: alerted(alerts, problem))
    assert words in text and words in desk.console.get("/articles").text


def test_a_dead_mailbox_raises_a_banner_and_one_alert_and_its_return_ends_them(monitored, alerts):
    with Dovecot() as imap, SmtpServer() as smtp:
        desk = monitored(**reading_from(imap) | sending_through(smtp))
        poller = mailbox_poller(desk.database, desk.settings)
        poller.poll()
        imap.stop()
        poller.poll()
        expect_problem(desk, alerts, "imap in", "Mailbox (IMAP) is failing")
        to_admin = wait_for(lambda: [one for one in smtp.received if "IMAP" in one.text])[0]
        assert to_admin.message["To"] == desk.console.user.email

        imap.start()
        poller.poll()
        wait_for(lambda: alerted(alerts, "imap in", "health.recovered"))
        assert "is failing" not in desk.console.get("/").text and len(alerted(alerts, "imap in")) == 1

        desk.sql("UPDATE channel_health SET worked_at = now() - interval '1 hour', failed_at = NULL")
        wait_for(lambda: "The mailbox was last read" in desk.console.get("/").text)


def test_failing_deliveries_and_a_failing_model_are_problems_but_one_refused_reply_is_not(
    monitored, alerts, receiver, model
):
    desk = monitored(model=model)
    receiver.script.append(422)
    desk.ask(SHIPPING)
    model.default = Reply(status=401)
    desk.ask(SHIPPING)
    expect_problem(desk, alerts, "model", "refused the API key")
    assert alerted(alerts, "webhook out") == []

    desk = monitored(shop=False)
    receiver.status = 500
    desk.write(SHIPPING)
    desk.run()
    desk.deliver()
    wait_for(lambda: "the receiver answered 500" in str(alerted(alerts, "webhook out")))


def test_stalled_work_dead_workers_an_old_backup_and_a_low_disk_are_problems(monitored, alerts, monkeypatch):
    desk = monitored(private_database=True)
    desk.write(SHIPPING)
    desk.sql("UPDATE runs SET due_at = now() - interval '11 minutes'")
    expect_problem(desk, alerts, "stalled", "waiting for a worker for 11 minutes")
    desk.sql("UPDATE installation SET backed_up_at = now() - interval '2 days'")
    expect_problem(desk, alerts, "backup", "The last backup is from")
    monkeypatch.setattr("shutil.disk_usage", lambda _: namedtuple("Usage", "total free")(50e9, 1e9))
    expect_problem(desk, alerts, "disk", "only 1.0 GB left")
    alerts.posts.clear()
    alerts.script.append(500)
    desk.sql("DELETE FROM workers")
    wait_for(lambda: len(alerted(alerts, "workers")) + len(alerted(alerts, "stalled", "health.recovered")) >= 2)
    assert "No worker is running" in wait_for(lambda: alerted(alerts, "workers"))[0]


def test_an_alert_needs_no_database(monitored, alerts, servers):
    monitored()
    servers.kill("postgres")
    assert "cannot be reached" in wait_for(lambda: alerted(alerts, "database"))[0]


def test_metrics_give_the_age_of_the_oldest_waiting_work(desk):
    desk.ask(REFUND)
    desk.write(SHIPPING)
    desk.sql("UPDATE runs SET due_at = now() - interval '90 seconds'")
    assert desk.http.get("/metrics").status_code == 401
    families = text_string_to_metric_families(desk.http.get("/metrics", headers=desk.auth).text)
    values = {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}
    assert 90 <= values["ticket_agent_oldest_waiting_work_seconds", "messages"] < 300
    assert values["ticket_agent_oldest_waiting_work_seconds", "outbox"] == 0
    assert (values["ticket_agent_open_tickets", "review"], values["ticket_agent_tickets_total",]) == (1, 2)


def test_doctor_names_each_fault_and_its_remedy(monitored, model, orders):
    with Dovecot() as imap, SmtpServer() as smtp:
        desk = monitored(model=model, **reading_from(imap) | sending_through(smtp))
        (desk.settings.home / "tools.toml").chmod(0o600)
        well = run_cli(desk.settings, "doctor")
        assert (well.returncode, smtp.received, orders.requests) == (0, [], []), well.stdout + well.stderr

        model.default = Reply(status=404)
        desk.sql("DELETE FROM workers")
        (desk.settings.home / "tools.toml").chmod(0o644)
        nobody, wrong = "127.0.0.1:1", SecretStr("wrong-password")
        broken = {"redis_url": f"redis://{nobody}", "chroma_url": f"http://{nobody}", "reply_url": f"http://{nobody}"}
        ill = run_cli(desk.settings.model_copy(update=broken | {"smtp_password": wrong}), "doctor")
    failed = [line for line in ill.stdout.splitlines() if line.startswith("FAIL")]
    remedies = [
        "chmod 600",
        "REDIS_URL",
        "CHROMA_URL",
        "MODEL_BASE_URL",
        "SMTP_PASSWORD",
        "REPLY_URL",
        "ticket-agent worker",
    ]
    assert ill.returncode == 1 and all(remedy in line for remedy, line in zip(remedies, failed, strict=True))
    assert "wrong-password" not in ill.stdout


def test_doctor_fails_on_a_channel_that_is_incomplete(monitored, receiver):
    ran = run_cli(monitored(shop=False, chatwoot_url=receiver.url).settings, "doctor")
    [failed] = [line for line in ran.stdout.splitlines() if line.startswith("FAIL")]
    assert (ran.returncode, "CHATWOOT_TOKEN" in failed) == (1, True)


def test_the_full_disk_of_another_host_is_named_until_it_has_room(monitored, alerts):
    desk = monitored(shop=False)
    desk.sql("""
        CREATE FUNCTION no_row() RETURNS trigger AS 'BEGIN RAISE disk_full; END' LANGUAGE plpgsql;
        CREATE FUNCTION no_table() RETURNS event_trigger AS 'BEGIN RAISE disk_full; END' LANGUAGE plpgsql;
        CREATE TRIGGER no_room BEFORE INSERT ON messages EXECUTE FUNCTION no_row();
        CREATE EVENT TRIGGER no_room ON ddl_command_start WHEN TAG IN ('CREATE TABLE AS') EXECUTE FUNCTION no_table()
    """)
    for answer in (desk.webhook({"customer": {"id": "7"}, "text": "Hi"}), desk.http.get("/readyz")):
        assert (answer.status_code, "disk is full" in answer.text) == (503, True)
    expect_problem(desk, alerts, "disk full", "New tickets may be refused")
    assert "Make room on the disk of your Postgres server" in run_cli(desk.settings, "doctor").stdout

    desk.sql("DROP FUNCTION no_row, no_table CASCADE")
    assert desk.http.get("/readyz").status_code == 200
    wait_for(lambda: alerted(alerts, "disk full", "health.recovered"))


def test_a_log_line_hides_secrets_and_an_errors_message(settings):
    secrets = all_secrets(settings.model_copy(update={"model_api_key": SecretStr("sk-very-secret")}))
    error = ValueError("what the customer wrote")
    record = logging.LogRecord(
        "library", 40, "", 0, "%s\n%s", ("sk-very-secret", settings.redis_url), (None, error, None)
    )
    line = JsonLines(secrets).format(record)
    assert json.loads(line)["error"] == "ValueError" and "\n" not in line
    assert "very-secret" not in line and "customer" not in line and "redis://:***@" in line


def test_a_receiver_that_refuses_every_reply_is_a_problem(monitored, alerts, receiver):
    desk = monitored()
    receiver.status = 410
    for customer in range(3):
        desk.ask(SHIPPING, customer={"id": customer})
    expect_problem(desk, alerts, "webhook out", "answered 410")
