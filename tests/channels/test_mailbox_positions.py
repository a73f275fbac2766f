"""Where reading a mailbox begins."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.console import Console
from tests.support.mails import mail, mailbox_poller, reading_from, sending_through
from ticket_agent.base.settings import load_settings


def texts(desk):
    return sorted(ticket["messages"][0]["text"] for ticket in desk.tickets())


@pytest.fixture
def admin(desk_with, imap, monkeypatch):
    monkeypatch.setattr("os.kill", lambda *_: None)
    return Console(desk_with(shop=False, up_process=4242, mail_ca_file=imap.ca_file))


@pytest.fixture
def save(admin, imap, smtp):
    filled = {
        "mail_from": sending_through(smtp)["mail_from"],
        "imap_url": imap.url(),
        "imap_password": imap.password,
        "smtp_url": smtp.url,
        "smtp_password": smtp.password,
    }

    def save(*, empty=False):
        admin.do("/setup/connect/mail", **dict.fromkeys(filled, "") if empty else filled)

    return save


def restart_and_poll(desk):
    saved = load_settings(desk.settings.home).model_copy(update={"mail_ca_file": desk.settings.mail_ca_file})
    mailbox_poller(desk.database, saved).poll()


def test_mail_that_comes_between_the_save_and_the_first_poll_is_read(admin, save, imap):
    imap.append(mail("Before"))
    save()
    # The server's clock does not matter, since the save has asked where the folder ends.
    imap.append(mail("After"), received_at=datetime.now(UTC) - timedelta(minutes=5))
    save()
    imap.append(mail("After the second save"))
    restart_and_poll(admin.desk)
    assert texts(admin.desk) == ["After", "After the second save"]


def test_mail_that_came_while_the_mailbox_was_disconnected_is_left(admin, save, imap):
    save()
    old_worker = mailbox_poller(admin.desk.database, admin.desk.settings.model_copy(update=reading_from(imap)))
    save(empty=True)
    imap.append(mail("Meanwhile"))
    old_worker.poll()
    save()
    imap.append(mail("After"))
    restart_and_poll(admin.desk)
    assert texts(admin.desk) == ["After"]


def test_a_mailbox_from_the_environment_is_read_from_the_first_start_though_its_server_is_down(desk_with, imap):
    desk = desk_with(shop=False, **reading_from(imap))
    imap.append(mail("Before"), received_at=datetime.now(UTC) - timedelta(minutes=1))
    imap.stop()
    mailbox_poller(desk.database, desk.settings).poll()
    imap.start()
    imap.append(mail("After"))
    for _ in range(2):
        mailbox_poller(desk.database, desk.settings).poll()
    assert texts(desk) == ["After"]
