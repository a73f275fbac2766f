from contextlib import ExitStack

import pytest
from pydantic import SecretStr

from tests.support import receiver as receiving
from tests.support.chat_model import ScriptedModel
from tests.support.console import Console
from tests.support.desk import open_desk
from tests.support.orders import OrderService
from tests.support.shop import load_shop


@pytest.fixture
def receiver():
    with receiving.Receiver() as running:
        yield running


@pytest.fixture
def model():
    with ScriptedModel() as running:
        yield running


@pytest.fixture
def orders(settings):
    """An order service, declared as tools in the home."""
    with OrderService() as running:
        running.declare(settings)
        yield running


@pytest.fixture
def desk_with(settings, database, encoder, receiver):
    """Opens a desk with some settings changed."""
    with ExitStack() as stack:

        def opened(*, shop=True, model=None, **changes):
            if shop:
                load_shop(database, settings, encoder)
            changes = {"reply_url": receiver.url, "reply_secret": SecretStr(receiving.SECRET)} | changes
            changes |= {"model": "scripted", "model_base_url": model.url} if model else {}
            return stack.enter_context(open_desk(settings.model_copy(update=changes), database, encoder))

        yield opened


@pytest.fixture
def desk(desk_with):
    return desk_with()


@pytest.fixture
def console(desk):
    return Console(desk)
