import itertools
import os
import threading
import time
import zipfile
from collections import defaultdict
from datetime import datetime, timedelta

import httpx
import pytest
from alembic import command

from tests.support.api import Api
from tests.support.cli import run_cli
from tests.support.dovecot import Dovecot
from tests.support.installation import running_installation
from tests.support.mails import mail, reading_from, sending_through
from tests.support.orders import ASKS_FOR_REFUND, REFUND_40
from tests.support.shop import REFUND, SHIPPING, load_shop
from tests.support.smtp_server import SmtpServer
from tests.support.waiting import wait_for
from ticket_agent.base.errors import InvalidInput
from ticket_agent.base.settings import Settings, load_settings
from ticket_agent.operations.backups import backup
from ticket_agent.operations.backups.restore import hold_sending, restore
from ticket_agent.operations.stack.environment import settings_variables
from ticket_agent.operations.stack.home import write_settings
from ticket_agent.storage import migrations
from ticket_agent.storage.database import Database
from ticket_agent.storage.schema import known_revisions, stored_revision


def connect(up, token):
    return Api(httpx.Client(base_url=up.url, timeout=30), token, up.cli("secret", "webhook").stdout.strip())


def is_idle(api):
    return not api.tickets("queued") and not api.tickets("sending")


def test_a_backup_taken_under_load_restores_into_a_new_home_and_nothing_is_sent_twice(tmp_path, encoder, receiver):
    old, new, file = tmp_path / "old", tmp_path / "new", tmp_path / "backup.zip"
    with SmtpServer() as smtp, Dovecot() as imap:
        chosen = sending_through(smtp) | reading_from(imap) | {"reply_url": receiver.url, "mail_poll_seconds": 0.2}
        variables = settings_variables(Settings(home=old, workers=1, settle_seconds=0, **chosen))
        old.mkdir()
        write_settings(old / "settings.env", {name: value for name, value in variables.items() if "HOME" not in name})
        with running_installation(old) as up:
            database = Database(up.settings)
            load_shop(database, up.settings, encoder)
            database.close()
            token = up.cli("token", "create", "tests", "--role", "admin").stdout.strip()
            api = connect(up, token)
            paused, by_mail = api.write(REFUND), api.mail(mail(REFUND, attach={"a.bin": ("image/png", b"\0\1photo")}))
            wait_for(lambda: is_idle(api))

            # This keeps some replies in the outbox, whenever the backup's snapshot is taken.
            receiver.open.clear()
            stop, numbers = threading.Event(), itertools.count()

            def keep_writing():
                while not stop.wait(0.1):
                    api.write(SHIPPING, customer={"id": next(numbers)})

            load = threading.Thread(target=keep_writing)
            load.start()
            wait_for(lambda: receiver.posts)
            saved = up.cli("backup", file)
            stop.set()
            load.join()
            receiver.open.set()
            assert (saved.returncode, file.stat().st_mode & 0o777) == (0, 0o600), saved.stderr

            imap.append(mail(SHIPPING, "later@example.com", date=datetime.now().astimezone()))
            wait_for(lambda: smtp.received)
            wait_for(lambda: is_idle(api))
            assert "already running" in up.cli("restore", file).stderr

        restored = run_cli(Settings(home=new), "restore", file, env={"TICKET_AGENT_WORKERS": ""})
        assert restored.returncode == 0, restored.stderr
        assert "holds an installation" in run_cli(Settings(home=new), "restore", file).stderr
        with running_installation(new) as up:
            api, before = connect(up, token), len(receiver.posts)
            [photo] = api.ticket(by_mail)["messages"][0]["attachments"]
            assert api.call("GET", f"/tickets/{by_mail}/files/{photo['id']}").content == b"\0\1photo"
            later = wait_for(lambda: [one for one in api.tickets("review") if "later@" in str(one["customer"])])[0]
            assert "older than a restore" in later["review_reason"]
            wait_for(lambda: not api.tickets("queued"))
            for ticket in api.tickets("review"):
                if ticket["id"] != later["id"]:
                    assert api.decide(ticket["id"]).status_code == 202
            wait_for(lambda: not api.tickets("queued"))
            time.sleep(1.5)  # long enough for a worker to look at the outbox
            assert (len(receiver.posts), len(smtp.received)) == (before, 1)
            assert len(api.tickets("sending")) > 2
            assert up.cli("doctor").returncode == 0

            assert up.cli("release").returncode == 0
            wait_for(lambda: is_idle(api))
            assert [api.status(paused), api.status(by_mail), len(smtp.received)] == ["answered", "answered", 2]

    ids = defaultdict(set)
    for post in receiver.posts:
        ids[post.data["ticket"]].add(post.id)
    assert {len(used) for used in ids.values()} == {1}


@pytest.mark.actions
@pytest.mark.parametrize("committed", [False, True])
def test_what_cannot_be_sent_twice_safely_goes_to_staff_after_a_restore(orders, desk_with, receiver, committed):
    with SmtpServer() as smtp:
        desk = desk_with(**sending_through(smtp))
        refund, by_mail = desk.ask(ASKS_FOR_REFUND), desk.mail(mail(REFUND))
        desk.work()
        desk.decide(refund, text="Refunded.", call=REFUND_40)
        desk.decide(by_mail)
        if committed:
            desk.run()
        unseen = desk.write(SHIPPING)
        hold_sending(desk.database)
        posted_again = desk.write(SHIPPING)
        desk.run()
        not_yet_run = desk.write(SHIPPING)
        assert desk.call("POST", "/sending/release").status_code == 204
        read_late = desk.mail(mail(SHIPPING, "late@example.com", date=datetime.now().astimezone()))
        desk.work()
        assert (orders.refunds, smtp.received, receiver.posts) == ([], [], [])
    assert {desk.status(ticket) for ticket in (refund, by_mail, unseen, posted_again, not_yet_run, read_late)} == {
        "review"
    }
    assert [entry["outcome"] for entry in desk.read(f"/tickets/{refund}/actions")["items"]] == ["unknown"]
    assert desk.ticket(refund)["draft"]["text"] == "Refunded."


def test_a_restore_refuses_a_bad_file_or_a_used_database_and_names_no_old_server(settings, servers, database, tmp_path):
    (settings.home / "settings.env").write_text(
        "TICKET_AGENT_DATABASE_URL=postgresql://old\nTICKET_AGENT_MODEL=m\nTICKET_AGENT_WORKERS=1"
    )
    backup.back_up(settings, database, file := tmp_path / "backup.zip")
    whole = file.read_bytes()
    (tmp_path / "cut.zip").write_bytes(whole[:-200])
    (tmp_path / "flipped.zip").write_bytes(whole[:9000] + bytes([whole[9000] ^ 1]) + whole[9001:])
    with zipfile.ZipFile(tmp_path / "newer.zip", "w") as newer:
        newer.writestr("manifest.json", '{"format": 1, "revision": "9999", "made_at": ""}')
    with zipfile.ZipFile(tmp_path / "swollen.zip", "w", zipfile.ZIP_DEFLATED) as swollen:
        swollen.writestr("database.dump", bytes(20_000_000))
    causes = {"cut": "damaged", "flipped": "damaged", "newer": "newer ticket-agent", "backup": "not empty"}
    causes["swollen"] = "unpacks to far more"
    for name, cause in causes.items():
        assert cause in run_cli(settings, "restore", tmp_path / f"{name}.zip").stderr
    assert "exists" in run_cli(settings, "backup", file).stderr

    with servers.fresh_settings(tmp_path / "new", migrated=False) as empty:
        empty.home.mkdir()
        (empty.home / "settings.env").write_text("TICKET_AGENT_WORKERS=3")
        restored = run_cli(empty, "restore", file)
        assert restored.returncode == 0, restored.stderr
    merged = load_settings(tmp_path / "new")
    assert (merged.database_url, merged.model, merged.workers) == (empty.database_url, "m", 3)


@pytest.mark.parametrize("encoding", ["utf-16", "latin-1"])
def test_a_backup_restores_whatever_its_settings_were_saved_in(settings, servers, database, tmp_path, encoding):
    (settings.home / "settings.env").write_text("TICKET_AGENT_MAIL_SIGNATURE=Café Zoë\n", encoding)
    backup.back_up(settings, database, file := tmp_path / "backup.zip")
    with servers.fresh_settings(tmp_path / "new", migrated=False) as empty:
        restore(empty, file)
    if encoding == "utf-16":
        assert load_settings(empty.home).text("mail_signature") == "Café Zoë"
    else:
        assert "Café Zoë" in (empty.home / "settings.env").read_text(encoding)
        with pytest.raises(InvalidInput, match="line 1: this is not UTF-8"):
            load_settings(empty.home)


def test_nightly_backups_are_made_once_a_night_and_rotated(settings, database):
    now = datetime.now().astimezone()
    assert backup.back_up_if_night_has_passed(settings, database, now.replace(hour=3) - timedelta(days=1)) is None
    folder = settings.home / "backups"
    folder.mkdir()
    for name, days in (("nightly-20200101T030000Z.zip", 9), ("nightly-20200102T030000Z.zip", 2), ("mine.zip", 99)):
        (folder / name).touch()
        os.utime(folder / name, (time.time() - days * 86400,) * 2)
    made = backup.back_up_if_night_has_passed(settings, database, now + timedelta(days=1))
    assert {file.name for file in folder.iterdir()} == {made.name, "nightly-20200102T030000Z.zip", "mine.zip"}
    assert backup.back_up_if_night_has_passed(settings, database, now) is None


def test_a_private_database_is_backed_up_before_a_migration(servers, tmp_path):
    with servers.fresh_settings(tmp_path, migrated=False) as settings:
        database, config = Database(settings), migrations._config()
        with database.engine.begin() as config.attributes["connection"]:
            command.upgrade(config, known_revisions()[-2])
        assert "older than this" in run_cli(settings, "token", "list").stderr
        assert run_cli(settings.model_copy(update={"private_database": True}), "migrate").returncode == 0
        [made] = (tmp_path / "backups").iterdir()
        assert known_revisions()[-2] in zipfile.ZipFile(made).read("manifest.json").decode()
        assert stored_revision(database) == known_revisions()[-1]
        database.close()


@pytest.mark.parametrize("program", ["worker", "web --port 20999", "doctor", "token list"])
def test_a_newer_database_is_refused_by_every_part(settings, desk, program):
    desk.sql("UPDATE alembic_version SET version_num = '9999'")
    ran = run_cli(settings, *program.split())
    assert ran.returncode == 1 and "newer ticket-agent" in ran.stdout + ran.stderr
