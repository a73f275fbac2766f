"""Every channel: the built-in ones, and those that extensions add."""

from functools import cache

from ticket_agent.base.extensions import Extensions, LoadFailure, load_extensions
from ticket_agent.base.settings import Settings
from ticket_agent.channels.alerts.channel import ALERT_WEBHOOK, SLACK
from ticket_agent.channels.chatwoot.channel import CHATWOOT
from ticket_agent.channels.declaration import Channel
from ticket_agent.channels.email.channel import MAIL
from ticket_agent.channels.webhook.channel import WEBHOOK
from ticket_agent.storage.models.outbox import TO_REPLY_URL

# Register a new channel here. Pages list the channels in this order.
BUILT_IN = (MAIL, WEBHOOK, CHATWOOT, SLACK, ALERT_WEBHOOK)

GROUP = "ticket_agent.channels"
# These stand where a channel's name does, in tickets and in the outbox, but they declare nothing.
INTERNAL = ("demo", "test", "polling", "tools")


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
    return channels() | dict.fromkeys(TO_REPLY_URL, WEBHOOK)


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
    """What must not be logged."""
    return settings.secrets.union(*(channel.settings.of(settings).secrets for channel in channels().values()))
