"""`ticket-agent up` on the test servers, with an API client."""

from contextlib import contextmanager

import httpx

from tests.support.api import Api
from tests.support.installation import running_installation
from ticket_agent.access.roles import COMMAND_LINE
from ticket_agent.access.tokens import create_token
from ticket_agent.channels.signing import load_secrets
from ticket_agent.stack.environment import settings_variables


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
