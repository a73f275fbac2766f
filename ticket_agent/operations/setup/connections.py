"""Connecting a model or a channel from the console. The new settings are tested before they are saved."""

import asyncio
import os
import signal
from collections.abc import Mapping
from dataclasses import dataclass

from sqlalchemy import delete

from ticket_agent.base.errors import Conflict, InvalidInput, Refusal
from ticket_agent.base.logs import hide_secrets
from ticket_agent.base.settings import SETTINGS_FILE, Settings, variable_name
from ticket_agent.channels.declaration import Inbound, Setup, SetupField
from ticket_agent.channels.registry import all_secrets, channels, check_settings
from ticket_agent.operations.stack.home import write_settings
from ticket_agent.storage import audit
from ticket_agent.storage.accounts.roles import Actor
from ticket_agent.storage.database import Database
from ticket_agent.storage.models.channels import ChannelHealth
from ticket_agent.storage.service_health import MODEL

# The lock that is held while the settings file is read and written.
CONNECTING = "settings file"


@dataclass(frozen=True)
class Connection:
    """One form of the set-up: the chat model's, or a channel's."""

    name: str
    setup: Setup
    # The entries of the health log that new settings make out of date.
    health_names: list[str]
    channel: str | None = None

    @property
    def setting_names(self) -> list[str]:
        return [field.name for field in self.setup.fields]

    def visible_values(self, settings: Settings) -> dict[str, str]:
        return {name: settings.text(name) for name in self.setting_names if name not in self.setup.secrets}

    def why_fixed(self, settings: Settings) -> str | None:
        """Why the console cannot change these settings, if it cannot."""
        if settings.up_process is None:
            return f"Set {', '.join(map(variable_name, self.setting_names))} for every process, and restart them."
        if pinned := [variable_name(name) for name in self.setting_names if name in settings.from_environment.split()]:
            return f"The server's environment sets {', '.join(pinned)}, so change it there."
        return None


def _test_model(settings: Settings, _: Database) -> str:
    """Asks the model and the backup model for one word each."""
    from ticket_agent.assistant.drafting.drafter import Drafter

    async def ask() -> list[str]:
        drafter = Drafter(settings)
        try:
            return await drafter.try_each_model()
        finally:
            await drafter.close()

    if failures := asyncio.run(ask()):
        raise Refusal(" ".join(failures))
    return "The model answered"


MODEL_SETUP = Setup(
    title="An OpenAI-compatible server",
    fields=(
        SetupField("model", "Model", "llama3.2", noun="model"),
        SetupField("model_base_url", "Base URL, or empty for OpenAI", "http://localhost:11434/v1", noun="base URL"),
        SetupField("model_api_key", "API key, if it needs one", secret_for="model_base_url"),
    ),
    test=_test_model,
)


def all_connections() -> dict[str, Connection]:
    found = [Connection("model", MODEL_SETUP, [MODEL])]
    for channel in channels().values():
        if channel.setup:
            # The health of a channel's routes is kept, because it shows that messages arrive there.
            health_names = [name for name, one in channel.directions.items() if not isinstance(one, Inbound)]
            found.append(Connection(channel.setup.name or channel.name, channel.setup, health_names, channel.name))
    return {connection.name: connection for connection in found}


def connect(
    database: Database, actor: Actor, settings: Settings, connection: Connection, typed: Mapping[str, str]
) -> tuple[Settings, str]:
    """Returns the settings that are in effect from now on, and a sentence for the admin. `up` restarts the workers.

    `typed` holds the values to change. The caller takes the lock CONNECTING before it reads `settings`.
    """
    actor.require("admin")
    setup, first = connection.setup, connection.setting_names[0]
    if reason := connection.why_fixed(settings):
        if not settings.text(first):
            raise Conflict(reason)
        return settings, setup.test(settings, database)
    values = {name: typed.get(name, value).strip() for name, value in connection.visible_values(settings).items()}
    values |= {secret: typed.get(secret, "").strip() for secret in setup.secrets}
    if not all(value.isprintable() for value in values.values()):
        raise InvalidInput("A value holds a line break or another control character.")
    for secret, address in setup.secrets.items():
        # A stored secret is kept only for the server that it was given for.
        if not values[secret] and values.get(first) and values[address] == settings.text(address):
            del values[secret]
    changed = check_settings(settings.changed(values))
    hide_secrets(all_secrets(changed))
    connects = any(values.values())
    if connects and not values[first]:
        raise InvalidInput("The first field is needed. To disconnect, empty them all.")
    outcome = setup.test(changed, database) if connects else "Disconnected"
    if all(changed.text(name) == settings.text(name) for name in values):
        return settings, outcome
    with database.transaction() as session:
        setup.on_save(session, database, settings, changed)
        write_settings(settings.home / SETTINGS_FILE, {variable_name(name): value for name, value in values.items()})
        session.execute(delete(ChannelHealth).where(ChannelHealth.name.in_(connection.health_names)))
        audit.record(session, "connected" if connects else "disconnected", actor=actor.name, what=connection.name)
    os.kill(int(str(settings.up_process)), signal.SIGUSR1)
    return changed, outcome
