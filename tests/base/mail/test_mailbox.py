import logging
import socket
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.dovecot import SENT_FOLDER, Dovecot
from ticket_agent.base.mail import mailbox
from ticket_agent.base.mail.accounts import MailError
from ticket_agent.base.mail.mailbox import Mailbox
from ticket_agent.base.mail.parsing import parse_mail


@pytest.fixture(scope="module")
def dovecot():
    with Dovecot() as running:
        yield running


@pytest.fixture
def imap(dovecot):
    dovecot.empty()
    return dovecot


def letter(subject, text="Hello"):
    return f"From: ana@example.com\r\nSubject: {subject}\r\n\r\n{text}\r\n".encode()


def poll(server, position, folder="INBOX"):
    mails = []
    with Mailbox(server) as box:
        position = position or box.present_position(folder)
        for raw, reached in box.new_mail(folder, position):
            mails += [parse_mail(raw)] if raw else []
            position = reached
    return mails, position


def subjects(server, position):
    mails, position = poll(server, position)
    return [mail.subject for mail in mails], position


def ago(**span):
    return datetime.now(UTC) - timedelta(**span)


@pytest.mark.parametrize("scheme", ["imaps", "imap+starttls", "imap"])
def test_only_mail_after_the_first_connection_is_taken_and_only_once(imap, scheme):
    imap.append(letter("old"), received_at=ago(minutes=1))
    first, position = subjects(imap.server(scheme), None)
    imap.append(letter("one"))
    imap.append(letter("two"), flags=[b"\\Seen"])
    second, position = subjects(imap.server(scheme), position)

    assert (first, second, subjects(imap.server(scheme), position)) == ([], ["one", "two"], ([], position))
    assert imap.flags() == [set(), set(), {b"\\Seen"}]


def test_a_reader_that_stops_goes_on_after_the_last_mail_it_stored(imap):
    _, position = poll(imap.server(), None)
    for subject in "abc":
        imap.append(letter(subject))
    with Mailbox(imap.server()) as box:
        _, position = next(box.new_mail("INBOX", position))

    assert subjects(imap.server(), position)[0] == ["b", "c"]


def test_renumbering_loses_no_new_mail_and_brings_no_old_mail(imap):
    imap.append(letter("last year"), received_at=ago(days=365))
    imap.append(letter("just before"))
    _, start = poll(imap.server(), None)
    imap.append(letter("taken"))
    [taken], position = poll(imap.server(), start)
    imap.append(letter("missed"))
    imap.renumber()

    with Mailbox(imap.server()) as box:
        _, interrupted = next(box.new_mail("INBOX", position))
    mails, position = poll(imap.server(), interrupted)
    imap.append(letter("later"))

    assert position.uid_validity != start.uid_validity
    assert [mail.subject for mail in mails if mail.key != taken.key] == ["missed"]
    assert subjects(imap.server(), position)[0] == ["later"]


def test_an_oversized_mail_gives_its_headers_and_the_next_one_follows(imap, monkeypatch):
    monkeypatch.setattr(mailbox, "LARGEST_MAIL", 1000)
    _, position = poll(imap.server(), None)
    imap.append(letter("large", "x" * 2000))
    imap.append(letter("small"))

    large, small = poll(imap.server(), position)[0]

    assert (large.subject, large.sender.email, small.text) == ("large", "ana@example.com", "Hello")
    assert "still in the mailbox" in large.unreadable


def test_a_mail_that_the_server_cannot_read_does_not_block_the_mailbox(imap):
    _, position = poll(imap.server(), None)
    imap.append(letter("damaged"))
    imap.files()[0].chmod(0)
    imap.append(letter("fine"))

    damaged, fine = poll(imap.server(), position)[0]

    assert "would not hand over" in damaged.unreadable
    assert (fine.subject, fine.unreadable) == ("fine", None)


def test_a_mail_deleted_during_the_poll_is_passed_over(imap):
    _, position = poll(imap.server(), None)
    for subject in "abc":
        imap.append(letter(subject))
    with Mailbox(imap.server()) as box:
        mails = box.new_mail("INBOX", position)
        next(mails)
        with imap.client() as client:
            client.select_folder("INBOX")
            client.delete_messages([2])
            client.expunge()

        assert [parse_mail(raw).subject for raw, _ in mails if raw] == ["c"]


def test_the_sent_folder_is_found_by_its_flag_before_its_name(imap):
    with imap.client() as client:
        client.create_folder("Sent")
    with Mailbox(imap.server()) as box:
        assert box.sent_folder() == SENT_FOLDER


def test_without_a_flag_the_sent_folder_is_found_by_its_name():
    with Dovecot(flag_sent=False) as imap, imap.client() as client, Mailbox(imap.server()) as box:
        client.create_folder("Absent")
        assert box.sent_folder() is None
        client.create_folder("INBOX.Éléments envoyés")
        assert box.sent_folder() == "INBOX.Éléments envoyés"


def test_a_token_is_reused_and_replaced_when_the_server_rejects_it(imap, caplog):
    caplog.set_level(logging.DEBUG)
    server = imap.server(password="", oauth=imap.tokens.oauth())
    _, position = poll(server, None)
    poll(server, position)
    assert len(imap.tokens.requests) == 1

    imap.tokens.valid.clear()
    imap.append(letter("confidential"))

    assert subjects(server, position)[0] == ["confidential"]
    assert len(imap.tokens.requests) == 2
    assert "confidential" not in caplog.text


@pytest.mark.parametrize("scheme", ["imaps", "imap+starttls"])
@pytest.mark.parametrize("change", [{"ca_file": None}, {"host": "localhost"}])
def test_a_certificate_from_a_stranger_or_for_another_name_is_refused(imap, scheme, change):
    with pytest.raises(MailError, match="is not trusted"):
        poll(replace(imap.server(scheme), **change), None)


@pytest.mark.parametrize("password", ["not-the-password", "pässwort"])
def test_a_wrong_password_is_explained_and_not_shown(imap, password):
    with pytest.raises(MailError, match=r"refused to sign in help@example\.org: .*Authentication failed") as refusal:
        poll(imap.server(password=password), None)
    assert password not in str(refusal.value)


def test_a_missing_folder_is_named(imap):
    with pytest.raises(MailError, match="folder Büro could not be opened"):
        poll(imap.server(), None, "Büro")


@pytest.mark.parametrize("scheme", ["imaps", "imap+starttls"])
def test_a_silent_server_times_out(imap, scheme):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        server = replace(imap.server(scheme), port=silent.getsockname()[1])
        with pytest.raises(MailError, match="did not answer in time"), Mailbox(server, timeout=0.1):
            pass
