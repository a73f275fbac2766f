"""Who wrote a mail, whether they are verified, and where they want the reply."""

from dataclasses import dataclass
from typing import Literal

from ticket_agent.base.mail.automated import takes_no_mail
from ticket_agent.base.mail.message import Address, Mail
from ticket_agent.base.settings import Settings
from ticket_agent.channels.email.settings import MailSettings, own_address
from ticket_agent.tickets.incoming import Customer

LONGEST_ADDRESS = 254
MOST_REPLY_ADDRESSES = 5


@dataclass(frozen=True)
class Writer:
    address: Address | None
    customer: Customer
    # Where the address comes from: the mail's From, the team's own group, or a declared relay such as a contact form.
    named_by: Literal["from", "group", "relay"]
    verified_by: str | None
    # Other addresses that the mail asks replies to go to.
    reply_to: list[str]
    # The mail's other recipients, who may then write on its ticket.
    addressed: list[str]
    is_ours: bool
    # A reply to the address would reach nobody, or only ourselves.
    takes_no_mail: bool
    # The signs that a machine sent the mail.
    automation: list[str]


def writer_of(settings: Settings, mail: Mail) -> Writer:
    ours = own.email if (own := own_address(settings)) else ""
    relays = MailSettings.of(settings).mail_relays.lower().replace(",", " ").split()
    # A list's id is its address with a dot for the "@".
    group = next((email for email in (ours, *relays) if email and email.replace("@", ".") == mail.list_id), None)
    sender = mail.sender.email if mail.sender else None
    named = mail.original_senders or mail.reply_to
    address: Address | None
    named_by: Literal["from", "group", "relay"]
    # Anyone can write a group's headers, so they count only on mail that really comes from the group's address.
    if (
        sender in (group, ours)
        and (group or mail.original_senders)
        and mail.authentication == "pass"
        and len(named) == 1
    ):
        address, named_by = named[0], "group"
    elif sender in relays:
        address, named_by = next(iter(mail.reply_to), None), "relay"
    else:
        address, named_by = mail.sender, "from"
    email = address.email if address else ""
    is_ours, unattended = bool(email) and email == ours, takes_no_mail(email)
    others = (one.email for one in mail.reply_to if one.email not in (email, sender, ours, group))
    reply_to = [other for other in others if len(other) <= LONGEST_ADDRESS and not takes_no_mail(other)]
    # A contact form's mail is authenticated whoever fills it in, and those people must not share one memory.
    is_one_person = not (reply_to or unattended or is_ours)
    # The recipients of our own mail may be unrelated customers, who must not meet on one ticket.
    vouches = mail.authentication != "fail" and not is_ours
    marks = [*mail.automation, *([] if group else mail.list_marks), *([f"From: {email}"] if unattended else [])]
    return Writer(
        address=address,
        customer=_customer(mail, address),
        named_by=named_by,
        verified_by="sender verdict" if (mail.authentication, named_by) == ("pass", "from") and is_one_person else None,
        reply_to=reply_to[:MOST_REPLY_ADDRESSES],
        addressed=[one.email for one in (*mail.to, *mail.cc) if vouches and one.email not in (ours, group)],
        is_ours=is_ours,
        takes_no_mail=unattended or is_ours,
        automation=list(dict.fromkeys(marks)),
    )


def names_another_writer(mail: Mail) -> bool:
    """Whether list headers name another writer than From. True or forged, such a mail is never staff's reply."""
    named = mail.original_senders or (mail.reply_to if mail.list_id else [])
    return any(mail.sender is None or one.email != mail.sender.email for one in named)


def _customer(mail: Mail, address: Address | None) -> Customer:
    if address is None or len(address.email) > LONGEST_ADDRESS:
        return Customer.model_construct(id=f"mail {mail.key}", email=None, name="Unknown sender")
    return Customer.model_construct(id=None, email=address.email, name=address.name[:255] or None)
