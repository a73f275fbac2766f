"""Stored mail gets its writer, its sender verdict and its Reply-To from the headers of its original.

In doubt a mail stays unverified. So do Chatwoot's messages and mail that Postmark, Mailgun or SendGrid judged, since
what vouched for those was never stored.
"""

import json
import re
from email.message import Message
from email.parser import HeaderParser
from email.utils import parseaddr
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"

BATCH = 500
UNATTENDED = re.compile(r"(?:^|[._+-])(?:no[._-]?reply|do[._-]?not[._-]?reply|mailer-daemon)[@._+-]")
PASSED = re.compile(
    r"\s*(?:dmarc=pass(?!.*header\.from=)|(?:dmarc=pass\b.*?\sheader\.from|dkim=pass\b.*?\sheader\.[di]"
    r"|spf=pass\b.*?\ssmtp\.mailfrom)=(\S+))"
)
NEXT_MAILS = sa.text("""
    SELECT messages.id, writer, caution, substring(raw FOR 65536) FROM messages JOIN mails ON message_id = messages.id
    WHERE author = 'customer' AND messages.id > :last ORDER BY messages.id LIMIT :batch
""")


def upgrade() -> None:
    _read_originals()
    for statement in (
        """UPDATE messages SET writer = read.writer, writer_key = read.writer_key,
               verified_by = CASE WHEN verified THEN 'sender verdict' END
           FROM read WHERE read.id = messages.id""",
        """CREATE TEMPORARY TABLE latest ON COMMIT DROP AS
           SELECT DISTINCT ON (ticket_id) ticket_id, messages.created_at, read.* FROM messages JOIN read USING (id)
           WHERE kind = 'message' ORDER BY ticket_id, id DESC""",
        """UPDATE tickets SET verified = true FROM latest
           WHERE ticket_id = tickets.id AND latest.verified AND writer_key = customer_key""",
        # Staff who correct the requester vouch for them, until the next message.
        """UPDATE tickets SET verified = true FROM latest
           WHERE latest.ticket_id = tickets.id
             AND NOT EXISTS (SELECT FROM messages WHERE ticket_id = tickets.id AND writer_key = customer_key)
             AND EXISTS (SELECT FROM events
                         WHERE ticket_id = tickets.id AND kind = 'recipients_set'
                           AND created_at > latest.created_at)""",
        """UPDATE tickets SET route = coalesce(route, '{}') || replies FROM latest
           WHERE ticket_id = tickets.id AND writer_key = customer_key AND replies <> '{}'""",
        """UPDATE messages SET caution = '{"code": "reply_to_differs", "data": {}}' FROM latest
           WHERE latest.id = messages.id AND replies <> '{}' AND caution IS NULL""",
        # A forwarder, and an address that the requester named, can write on the ticket.
        """UPDATE tickets SET route = coalesce(route, '{}')
               || jsonb_build_object('participants', coalesce(route -> 'participants', '[]') || others)
           FROM (SELECT tickets.id, jsonb_agg(DISTINCT address) AS others
                 FROM tickets JOIN messages ON ticket_id = tickets.id JOIN read ON read.id = messages.id,
                      unnest(ARRAY[read.writer ->> 'email', route -> 'reply_to' ->> 0]) address
                 WHERE kind = 'message' AND 'email:' || address <> customer_key
                   AND NOT coalesce(route -> 'participants' ? address, false)
                 GROUP BY tickets.id) found
           WHERE found.id = tickets.id""",
    ):
        op.execute(statement)


def _read_originals() -> None:
    columns = "id bigint, writer jsonb, writer_key text, verified boolean, replies jsonb"
    op.execute(f"CREATE TEMPORARY TABLE read ({columns}) ON COMMIT DROP")
    keep = sa.text(f"INSERT INTO read SELECT * FROM jsonb_to_recordset(CAST(:rows AS jsonb)) AS given ({columns})")
    connection, last = op.get_bind(), 0
    while mails := connection.execute(NEXT_MAILS, {"last": last, "batch": BATCH}).all():
        rows = [{"id": number, **_read(writer, caution, start)} for number, writer, caution, start in mails]
        connection.execute(keep, {"rows": json.dumps(rows)})
        last = mails[-1].id
    op.execute("ANALYZE read")


def _read(writer: dict[str, Any], caution: dict[str, Any] | None, start: bytes | None) -> dict[str, Any]:
    heading = re.split(rb"\r?\n\r?\n", start or b"", maxsplit=1)[0]
    headers = HeaderParser().parsestr(heading.decode("ascii", "replace"))
    sender, reply_to = _address(headers, "from"), _address(headers, "reply-to")
    parts = caution["data"].get("reasons", [caution]) if caution else []
    codes = {part["code"] for part in parts}
    # A contact form's writer is in Reply-To. A graver caution may have replaced the caution that marks a form.
    hidden = codes & {"forged", "unreadable"} and writer.get("email") == reply_to
    email = reply_to if "from_a_form" in codes or hidden else None if "no_sender" in codes else sender
    if email and email != writer.get("email"):
        writer = {"email": email}
    replies: dict[str, Any] = {}
    # A group that passed the mail on has put its own address in From.
    takes_no_mail = bool(email and UNATTENDED.search(email.partition("@")[0] + "@")) or "x-original-from" in headers
    if email and reply_to not in (None, email):
        replies = {"reply_to": [reply_to]} | ({"to": reply_to} if takes_no_mail else {})
    is_one_person = not takes_no_mail and ("reply-to" not in headers or reply_to == sender)
    doubted = codes & {"forged", "from_a_form", "from_ourselves"}
    return {
        "writer": writer,
        "writer_key": f"id:{writer['id']}" if "id" in writer else f"email:{writer['email'].lower()}",
        "verified": bool(email and email == sender and is_one_person and not doubted and _passed(headers, email)),
        "replies": replies,
    }


def _address(headers: Message, name: str) -> str | None:
    """The header's address, if the header occurs once and plainly holds one address."""
    values = headers.get_all(name, [])
    if len(values) != 1 or len(values[0]) > 1000 or values[0].count("(") > 20:
        return None
    email = parseaddr(values[0])[1].lower()
    return email if re.fullmatch(r"[\w.+'=-]{1,64}@[\w.-]{1,189}", email, re.ASCII) else None


def _passed(headers: Message, sender: str) -> bool:
    """Whether the topmost verdict is the receiving server's own, and is a pass for the sender's very domain."""
    fields = [(name.lower(), " ".join(value[:4000].lower().split())) for name, value in headers.items()]
    at = next((at for at, (name, _) in enumerate(fields) if name == "authentication-results"), None)
    if at is None or any("dmarc=fail" in value for _, value in fields):
        return False
    clauses = _without_remarks(fields[at][1]).split(";")
    above, below = _receivers(fields[:at]), _receivers(fields[at:])
    if above and below[:1] != above[:1] and set(above) != {_organisation(name) for name in clauses[0].split()[:1]}:
        return False
    domain = sender.partition("@")[2]
    return any((found := PASSED.match(one)) and (found[1] or domain).rpartition("@")[2] == domain for one in clauses)


def _without_remarks(value: str) -> str:
    """Drops comments and quoted strings, which repeat the sender's text. A value with nested ones counts as empty."""
    value = re.sub(r'"[^"\\]*"|\([^()\\"]*\)', "", value)
    return "" if re.search(r'["()\\]', value) else value


def _receivers(fields: list[tuple[str, str]]) -> list[str]:
    lines = [re.sub(r"\([^()]*\)", " ", value) for name, value in fields if name == "received"]
    hosts = (re.search(r"(?<!\S)by +([\w.-]+\.[a-z]+)(?![\w-])", line) for line in lines)
    private = (".internal", ".local", ".localdomain", ".lan")
    return [_organisation(host[1]) for host in hosts if host and not host[1].endswith(private)]


def _organisation(host: str) -> str:
    return ".".join(host.split(".")[-2:])
