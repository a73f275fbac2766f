from email.message import EmailMessage

from pydantic import SecretStr

from tests.support.mail_accounts import USER
from ticket_agent.channels.email.channel import MAIL
from ticket_agent.channels.polling import Poller

ANA, BEN = "ana@example.com", "ben@example.net"
# The receiving server's verdict on a mail that is really from Ana.
GENUINE = "mx.example.org; dmarc=pass header.from=example.com"
# What the team's own group adds to all that it passes on.
LISTED = {
    "precedence": "list",
    "list_id": f"<{USER.replace('@', '.')}>",
    "list_unsubscribe": "<mailto:leave@groups.example.org>",
}


def mail(text, sender=ANA, *, id=None, subject="Question", attach=None, **headers):
    """Headers are keywords, with _ for -."""
    message = EmailMessage()
    given = {"From": sender, "To": USER, "Subject": subject, "Message-ID": id}
    for name, value in (given | {name.replace("_", "-").title(): value for name, value in headers.items()}).items():
        if value is not None:
            message[name] = value
    message.set_content(text)
    for name, (content_type, content) in (attach or {}).items():
        message.add_attachment(content, *content_type.split("/"), filename=name)
    return message.as_bytes()


def answer_to(sent, text, sender=ANA, **more):
    references = f"{sent['References'] or ''} {sent['Message-ID']}".strip()
    return mail(text, sender, **{"in_reply_to": sent["Message-ID"], "references": references} | more)


def bounce_for(sent, action="failed", recipient=ANA, original=None):
    named = f"Original-Recipient: rfc822; {original}\r\n" if original else ""
    return (
        "From: MAILER-DAEMON@mx.example.com\r\nReturn-Path: <>\r\nSubject: Undelivered Mail\r\n"
        "Content-Type: multipart/report; report-type=delivery-status; boundary=b\r\n\r\n--b\r\n\r\nSorry.\r\n"
        f"--b\r\nContent-Type: message/delivery-status\r\n\r\nReporting-MTA: dns; mx.example.com\r\n\r\n{named}"
        f"Final-Recipient: rfc822; {recipient}\r\nAction: {action}\r\nDiagnostic-Code: smtp; 550 No such user\r\n"
        f"--b\r\nContent-Type: text/rfc822-headers\r\n\r\nMessage-ID: {sent['Message-ID']}\r\n--b--\r\n"
    ).encode()


def passing(address):
    """The receiving server's verdict on a mail that is really from this address."""
    return f"mx.example.org; dmarc=pass header.from={address.rpartition('@')[2]}"


def through_group(text, writer=ANA, **more):
    """As a Google Group passes a mail on when the writer's domain forbids others to send in its name."""
    headers = {
        "authentication_results": passing(USER),
        "reply_to": f"A Customer <{writer}>",
        "x_original_from": f"A Customer <{writer}>",
        "x_original_sender": writer,
    }
    return mail(text, f"'A Customer' via Support <{USER}>", **LISTED | headers | more)


def sending_through(smtp):
    return {
        "smtp_url": smtp.url,
        "smtp_password": SecretStr(smtp.password),
        "mail_ca_file": smtp.ca_file,
        "mail_from": f"Shop <{USER}>",
    }


def reading_from(imap):
    return {"imap_url": imap.url(), "imap_password": SecretStr(imap.password), "mail_ca_file": imap.ca_file}


def mailbox_poller(database, settings):
    return Poller(database, settings, MAIL)
