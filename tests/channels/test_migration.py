"""What an upgrade reads from the originals of stored mail."""

import json

from sqlalchemy import text

from tests.operations.setup.test_migration import (
    MESSAGE,
    TICKET,
    old,  # noqa: F401
    upgrade,
)
from tests.support.mail_accounts import USER
from tests.support.mails import ANA, BEN, GENUINE, mail, passing, through_group

NOREPLY = "noreply@example.com"
RECEIVED = b"Received: from out.example.net (out [192.0.2.1])\r\n by mx.example.org; Mon\r\n"


def judged(verdict, **more):
    return mail("Help", authentication_results=verdict, **more)


# Each ticket's requester, its mail, whether that is verified, and what its route gains.
STORED = {
    "dmarc": (ANA, RECEIVED + judged("mx.example.org; dmarc=pass (p=NONE) header.from=example.com"), True, {}),
    "dkim": (ANA, judged("mx; spf=none; dkim=pass header.i=@example.com header.s=a"), True, {}),
    "unaligned": (ANA, judged("mx; spf=pass smtp.mailfrom=a@example.net; dkim=pass header.d=example.net"), False, {}),
    "in a comment": (ANA, judged("mx; spf=none (x; dmarc=pass ) smtp.mailfrom=a@example.net"), False, {}),
    "the sender's own": (ANA, RECEIVED + judged("mx.example.net; dmarc=pass"), False, {}),
    "no mail at all": (ANA, b"\xff\0(((", False, {}),
    "reply-to": (ANA, judged(GENUINE, reply_to=BEN), False, {"reply_to": [BEN], "participants": [BEN]}),
    "form": (
        NOREPLY,
        judged(GENUINE, sender=NOREPLY, reply_to=BEN),
        False,
        {"reply_to": [BEN], "to": BEN, "participants": [BEN]},
    ),
    "group": (USER, through_group("Help"), False, {"reply_to": [ANA], "to": ANA, "participants": [ANA]}),
    "corrected": (ANA, judged(passing(BEN), sender=BEN), False, {"participants": [BEN]}),
}


def test_an_upgrade_verifies_only_mail_that_is_plainly_its_requesters(old):  # noqa: F811
    for name, (requester, raw, _, _) in STORED.items():
        values = {"ticket": old.scalar(TICKET), "name": name, "key": f"email:{requester}", "raw": raw}
        old.execute(
            text("""UPDATE tickets SET subject = :name, customer_key = :key, customer = CAST(:customer AS jsonb),
                    route = '{}' WHERE id = :ticket"""),
            values | {"customer": json.dumps({"email": requester})},
        )
        old.execute(MESSAGE, values | {"author": "customer", "kind": "message", "actor": None, "key": name, "text": ""})
        old.execute(
            text(
                "INSERT INTO mails (key, ticket_id, message_id, raw) SELECT :name, :ticket, max(id), :raw FROM messages"
            ),
            values,
        )
    upgrade(old, "0015")
    found = old.execute(text("SELECT subject, verified, route FROM tickets"))
    assert {name: (verified, route) for name, verified, route in found} == {
        name: expected[2:] for name, expected in STORED.items()
    }
    corrected = text("SELECT writer_key, verified_by FROM messages WHERE delivery_key = 'corrected'")
    assert old.execute(corrected).one() == (f"email:{BEN}", "sender verdict")
