"""Every channel, built in or from an extension, and whether each is on, off or incomplete."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pkgutil import resolve_name
from typing import Literal

from ticket_agent.base.extensions import Extensions, LoadFailure, load_extensions
from ticket_agent.base.settings import Settings, secrets_of, variable_name
from ticket_agent.channels.declaration import Channel, Direction
from ticket_agent.storage.models.channels import ChannelHealth
from ticket_agent.storage.models.outbox import TO_REPLY_URL

# Register a new channel with one line here, written as an entry point is. Pages list the channels in this order.
BUILT_IN: list[Channel] = [
    resolve_name("ticket_agent.channels.email.channel:MAIL"),
    resolve_name("ticket_agent.channels.webhook.channel:WEBHOOK"),
    resolve_name("ticket_agent.channels.chatwoot.channel:CHATWOOT"),
    resolve_name("ticket_agent.channels.alerts.channel:SLACK"),
    resolve_name("ticket_agent.channels.alerts.channel:ALERT_WEBHOOK"),
]

GROUP = "ticket_agent.channels"
# These stand where a channel's name does, in tickets and in the outbox, but they declare nothing.
INTERNAL = ("demo", "test", "polling", "tools")
NOT_CONNECTED = (
    "No channel is connected. Replies to webhook and API tickets are sent nowhere, and can only be read in the API."
)


@cache
def channel_extensions() -> Extensions[Channel]:
    # The last three are taken in the set-up's addresses and in the health log.
    taken = [*(channel.name for channel in BUILT_IN), *INTERNAL, *TO_REPLY_URL, "model", "mail", "imap"]
    found = load_extensions(GROUP, Channel, built_in=taken)
    for name in [name for name, channel in found.loaded.items() if channel.name != name]:
        cause = f'its channel is named "{found.loaded.pop(name).name}", and the entry point must have the same name.'
        found.failures.append(LoadFailure(GROUP, name, found.packages.pop(name), cause))
    return found


def channels() -> dict[str, Channel]:
    return {channel.name: channel for channel in BUILT_IN} | channel_extensions().loaded


def destinations() -> dict[str, Channel]:
    """The channel that sends an outbox item, by the item's `channel`. The webhook sends the API's replies too."""
    known = channels()
    return known | dict.fromkeys(TO_REPLY_URL, known["webhook"])


def dropping_repeats() -> list[str]:
    """The destinations whose receivers ignore a delivery that they have seen."""
    return [name for name, channel in destinations().items() if channel.outbound.drops_repeats]


def on_mail_queue() -> list[str]:
    return [name for name, channel in destinations().items() if channel.outbound.uses_mail_queue]


def check_settings(settings: Settings) -> Settings:
    """Raises InvalidInput for a wrong setting of any channel. Called at the start, so that no worker meets it later.

    Returns the settings without the variables that no channel declares, which must not be passed on or written down.
    """
    declared = {name for channel in channels().values() for name, _ in channel.settings.of(settings)}
    return Settings(**{name: value for name, value in settings if name in declared or name in Settings.model_fields})


def all_secrets(settings: Settings) -> set[str]:
    """What must not be logged. Slack's address is a secret as a whole."""
    found = secrets_of(settings) | ({settings.slack_url} if settings.slack_url else set())
    return found.union(*(secrets_of(channel.settings.of(settings)) for channel in channels().values()))


@dataclass(frozen=True)
class ChannelStatus:
    channel: Channel
    settings: Settings
    health: Mapping[str, ChannelHealth]

    def lacks(self, direction: Direction) -> list[str]:
        """The variables that the direction needs and that are not set."""
        own = self.channel.settings.of(self.settings)
        return [variable_name(name) for name in direction.needs if not getattr(own, name, self.settings.text(name))]

    def is_on(self, direction: Direction | None) -> bool:
        return direction is not None and not self.lacks(direction)

    @property
    def carries_tickets(self) -> bool:
        return bool(self.channel.inbound or self.channel.poll)

    @property
    def can_send(self) -> bool:
        return self.is_on(self.channel.outbound)

    @property
    def can_receive(self) -> bool:
        """True also of a channel for alerts, which has nothing to receive."""
        inbound, health = self.channel.inbound, self.health.get(f"{self.channel.name} in")
        in_use = inbound is not None and (inbound.is_expected(self.settings) or bool(health and health.worked_at))
        return (in_use and self.is_on(inbound)) or self.is_on(self.channel.poll) or not self.carries_tickets

    @property
    def state(self) -> Literal["on", "off", "incomplete"]:
        if self.can_send and self.can_receive:
            return "on"
        has_some = any(len(self.lacks(one)) < len(one.needs) for one in self.channel.directions.values())
        return "incomplete" if has_some else "off"

    @property
    def missing(self) -> tuple[str, ...]:
        """The variables that would turn the channel on."""
        directions = [self.channel.outbound] if self.can_receive else self.channel.directions.values()
        return tuple(dict.fromkeys(name for direction in directions for name in self.lacks(direction)))

    @property
    def problem(self) -> str:
        """A sentence that says what an incomplete channel cannot do, and what to set. Empty for any other channel."""
        if self.state != "incomplete":
            return ""
        effects = {"no message arrives": self.can_receive, "no reply can be sent": self.can_send}
        effect = " and ".join(text for text, works in effects.items() if not works)
        return f"{self.channel.title} is incomplete, so {effect}. Set {' and '.join(self.missing)}."


def statuses(settings: Settings, health: Mapping[str, ChannelHealth] | None = None) -> dict[str, ChannelStatus]:
    """Pass `health` wherever a state is shown, because only it can show that a mail provider posts messages here."""
    return {name: ChannelStatus(channel, settings, health or {}) for name, channel in channels().items()}


def can_send(settings: Settings, destination: str) -> bool:
    """False also for a channel whose extension has been removed."""
    channel = destinations().get(destination)
    return ChannelStatus(channel, settings, {}).can_send if channel else destination in INTERNAL


def is_connected(settings: Settings, health: Mapping[str, ChannelHealth]) -> bool:
    """Whether any channel that carries tickets is on."""
    return any(status.carries_tickets and status.state == "on" for status in statuses(settings, health).values())


def channel_warnings(settings: Settings, health: Mapping[str, ChannelHealth]) -> list[str]:
    """What an admin should know about the channels before going live."""
    problems = [status.problem for status in statuses(settings, health).values() if status.problem]
    return problems if is_connected(settings, health) else [NOT_CONNECTED, *problems]
