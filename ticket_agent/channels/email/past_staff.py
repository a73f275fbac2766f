"""Finding the addresses in past mail that may be staff's, although nobody has named them.

Every conversation in a support mailbox has staff on one side. So where one unnamed address replies to another, one of
the two is probably staff. Headers cannot settle it, since a customer's colleague replies too: a person has to say.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ticket_agent.base.mail.message import Mail

# This is enough to tell who answers whom, and it bounds the memory that each mail takes.
RECIPIENTS_KEPT = 20


@dataclass(frozen=True, slots=True)
class Envelope:
    id: str | None
    parent: str | None
    is_reply: bool
    writer: str
    recipients: tuple[str, ...]


def envelope_of(mail: Mail, writer: str) -> Envelope:
    recipients = tuple(one.email for one in (*mail.to, *mail.cc)[:RECIPIENTS_KEPT] if one.email != writer)
    is_reply = bool(mail.parents) or mail.subject.lower().startswith("re:")
    return Envelope(mail.message_id, next(iter(mail.parents), None), is_reply, writer, recipients)


def is_staff(address: str, staff: Collection[str]) -> bool:
    """`staff` are addresses, or domains as "@example.org"."""
    return address in staff or f"@{address.rpartition('@')[2]}" in staff


def possible_staff(envelopes: Sequence[Envelope], staff: Collection[str]) -> Counter[str]:
    """Returns each suspected address with the number of mails that it wrote. `envelopes` must be oldest first."""
    writers = {one.id: one.writer for one in envelopes if one.id}
    unnamed = [one for one in envelopes if not is_staff(one.writer, staff)]
    replies: set[tuple[str, str]] = set()
    partners: dict[str, set[str]] = defaultdict(set)
    asked_staff: set[str] = set()
    for mail in unnamed:
        to_staff = any(is_staff(address, staff) for address in mail.recipients)
        if to_staff and not mail.is_reply:
            asked_staff.add(mail.writer)
        answered = writers.get(mail.parent or "")
        other = answered if answered in mail.recipients else None if to_staff else next(iter(mail.recipients), None)
        if other and not is_staff(other, staff):
            partners[mail.writer].add(other)
            partners[other].add(mail.writer)
            if mail.is_reply:
                replies.add((mail.writer, other))

    first_wrote = {mail.writer: place for place, mail in reversed(list(enumerate(unnamed)))}

    def staff_likeness(address: str) -> tuple[bool, int, int]:
        # Staff do not write to the support address, they correspond with more people, and they write later.
        return address not in asked_staff, len(partners[address]), first_wrote.get(address, -1)

    suspects = {max(pair, key=staff_likeness) for pair in replies}
    return Counter(mail.writer for mail in unnamed if mail.writer in suspects)
