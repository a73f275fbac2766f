"""What a channel declares. The rest of the engine knows a channel only through its `Channel`."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from pydantic import SecretStr

from ticket_agent.base.errors import InvalidInput
from ticket_agent.base.settings import ChannelSettings, Settings
from ticket_agent.tickets.incoming import IncomingMessage, Submission

if TYPE_CHECKING:
    from fastapi import APIRouter
    from sqlalchemy.orm import Session

    from ticket_agent.channels.endpoint import Endpoint
    from ticket_agent.channels.posting import Poster
    from ticket_agent.storage.database import Database
    from ticket_agent.tickets.outbox.attempts import Sender

POLL_SECONDS = 15.0


@dataclass(frozen=True, kw_only=True)
class Direction:
    """One way in or out of a channel. Each has its own health, and its own row on the channels page."""

    title: str
    # The settings without which it is off, by their field names.
    needs: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Inbound(Direction):
    """The HTTP routes on which messages arrive."""

    # Adds the routes to a router whose prefix is /webhooks. They are served even while the channel is off.
    # Given as "module:function", it is imported only by the web process, so that workers do not load FastAPI.
    add_routes: Callable[[APIRouter, Endpoint], None] | str
    # The largest body in bytes, by how a route's path begins after /webhooks. Other routes take 1 MiB.
    body_limits: Mapping[str, int] = field(default_factory=dict)
    # If this returns False, the routes count as connected only once a message has arrived on them.
    is_expected: Callable[[Settings], bool] = lambda _: True


@dataclass(frozen=True, kw_only=True)
class Poll(Direction):
    """Fetching messages periodically, on the `mail` queue. Only one process polls a source at a time."""

    # Called when a worker starts, and before each poll until it has worked. Returns the function that polls once.
    # That function yields submissions, and each is committed before the function goes on.
    start: Callable[[Settings, Database], Callable[[], Iterable[Submission] | None]]
    seconds: Callable[[Settings], float] = lambda _: POLL_SECONDS
    # These default to the channel's name. Mail sets them, because its health and its lock have names of their own.
    name: str = ""
    source: str = ""


@dataclass(frozen=True)
class ChannelTest:
    """The "Send a test" button of the channels page."""

    # Makes the test's `Delivery.payload` from what the admin typed, or raises InvalidInput.
    payload: Callable[[Settings, str], dict[str, Any]]
    # The label of the field that says where to send the test, if it needs one.
    asks_for: str = ""
    suggests_admins_address: bool = False


@dataclass(frozen=True, kw_only=True)
class Outbound(Direction):
    """How replies leave. By default, an attempt whose outcome is unknown goes to staff and is not repeated."""

    sender: Callable[[Settings, Database, Poster], Sender]
    # The receiver ignores a `delivery_id` that it has seen, so any attempt can safely be repeated.
    drops_repeats: bool = False
    # The sender awaits `Attempt.point_of_no_return` itself. Otherwise the engine awaits it before calling the sender.
    marks_point_of_no_return: bool = False
    # Each worker sends one at a time on the `mail` queue, instead of many at once on `delivery`.
    uses_mail_queue: bool = False
    test: ChannelTest | None = None


@dataclass(frozen=True)
class Probe:
    """A check that `ticket-agent doctor` runs. It must send nothing to a customer."""

    subject: str
    # The settings to look at if it fails. It runs only if the first is set.
    settings: tuple[str, ...]
    # Raises a Refusal that gives the cause.
    run: Callable[[Settings, Database], object]


@dataclass(frozen=True)
class SetupField:
    # The setting's field name.
    name: str
    label: str
    example: str = ""
    # Makes it a secret, which is never shown. A saved secret is dropped when the field named here changes, so that it
    # cannot be sent to another server.
    secret_for: str | None = None
    # What a sentence calls it, where the label would not fit.
    noun: str = ""


@dataclass(frozen=True, kw_only=True)
class Setup:
    """A form of the guided set-up."""

    title: str
    # The first must be filled in to connect. Emptying all of them disconnects.
    fields: tuple[SetupField, ...]
    # Tries the new settings before they are saved. Returns a sentence that says what worked, or raises a Refusal.
    test: Callable[[Settings, Database], str]
    # Called with the old and the new settings, in the transaction that records the change.
    on_save: Callable[[Session, Database, Settings, Settings], None] = lambda *_: None
    # A Jinja template for the inside of the form. It is given `settings`, the channel's `status`, and `inputs`.
    template: Path | None = None
    # Its name in the form's address and in the audit log, if that is not the channel's name.
    name: str = ""

    @property
    def secrets(self) -> dict[str, str]:
        """Each secret's name, with the name of the address that it is sent to."""
        return {one.name: one.secret_for for one in self.fields if one.secret_for}


@dataclass(frozen=True, kw_only=True)
class Channel:
    """A way in which messages arrive and replies leave. A channel with no `inbound` and no `poll` carries alerts."""

    # Stored with each of its tickets, so it must never change.
    name: str
    title: str
    settings: type[ChannelSettings] = ChannelSettings
    inbound: Inbound | None = None
    poll: Poll | None = None
    outbound: Outbound
    probes: tuple[Probe, ...] = ()
    setup: Setup | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9_-]*", self.name):
            raise InvalidInput("A channel's name may hold only lower-case letters, digits, _ and -.")
        declared, fields = Settings.model_fields | self.settings.model_fields, self.setup.fields if self.setup else ()
        named = [name for direction in self.directions.values() for name in direction.needs]
        named += [name for probe in self.probes for name in probe.settings]
        named += [name for one in fields for name in (one.name, one.secret_for) if name]
        if unknown := [name for name in named if name not in declared]:
            raise InvalidInput(f"{unknown[0]} is not a field of the channel's `settings`.")
        for one in fields:
            annotation = declared[one.name].annotation
            if SecretStr in (annotation, *get_args(annotation)) and not one.secret_for:
                raise InvalidInput(f"{one.name} is a secret, so its set-up field needs `secret_for`.")

    @property
    def directions(self) -> dict[str, Direction]:
        """By the names under which their health is recorded."""
        found = {self.poll_name: self.poll, f"{self.name} in": self.inbound, f"{self.name} out": self.outbound}
        return {name: direction for name, direction in found.items() if direction}

    @property
    def poll_name(self) -> str:
        return f"{self.poll.name} in" if self.poll and self.poll.name else f"{self.name} poll"

    def submission(
        self, message: IncomingMessage, *, key: str, route: dict[str, Any] | None = None, verified_by: str | None = None
    ) -> Submission:
        """Prepares a message for intake.

        A second message with the same `key` is dropped. The sender gets `route` back in `Delivery.payload`.
        `verified_by` says what proved who the customer is, and without it drafts use no memory and no look-ups.
        """
        if message.conversation is not None:
            # The prefix keeps a message from joining another channel's ticket.
            message = message.model_copy(update={"conversation": f"{self.name}:{message.conversation}"})
        return Submission(message, self.name, f"{self.name}:{key}", route, verified_by=verified_by)
