"""`ticket-agent up` on the test servers, with an API client."""

from contextlib import contextmanager

import httpx

from tests.support.api import Api
from tests.support.chat_model import ScriptedModel
from tests.support.installation import running_installation
from tests.support.receiver import Receiver
from tests.support.shop import load_shop
from ticket_agent.channels.signing import load_secrets
from ticket_agent.operations.stack.environment import settings_variables
from ticket_agent.storage.accounts.roles import COMMAND_LINE
from ticket_agent.storage.accounts.tokens import create_token
from ticket_agent.storage.database import Database


@contextmanager
def live_installation(settings, database, receiver, model=None, **changes):
    changes |= {"reply_url": receiver.url} | ({"model": "scripted", "model_base_url": model.url} if model else {})
    with database.transaction() as session:
        token = create_token(session, COMMAND_LINE, "live tests", "admin")
    with (
        running_installation(settings.home, settings_variables(settings.model_copy(update=changes))) as up,
        httpx.Client(base_url=up.url, timeout=30) as http,
    ):
        live = Api(http, token, load_secrets(settings, database).incoming)
        live.up, live.database, live.receiver, live.model = up, database, receiver, model
        yield live


@contextmanager
def live_shop(servers, encoder, home, *, orders=None, undo_seconds):
    """The test shop in a database of its own, with a receiver, a scripted model and perhaps an order service."""
    with servers.fresh_settings(home) as settings, Receiver() as receiver, ScriptedModel() as model:
        database = Database(settings)
        load_shop(database, settings, encoder)
        if orders:
            orders.declare(settings)
        with live_installation(settings, database, receiver, model, workers=1, undo_seconds=undo_seconds) as live:
            live.orders = orders
            yield live
        database.close()
