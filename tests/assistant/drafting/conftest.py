import os

import pytest

from tests.support.chat_model import ScriptedModel


def pytest_collection_modifyitems(config, items):
    if not os.environ.get("REAL_MODEL_URL"):
        needing_one = [item for item in items if item.get_closest_marker("real_model")]
        config.hook.pytest_deselected(items=needing_one)
        items[:] = [item for item in items if item not in needing_one]


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setattr("ticket_agent.assistant.drafting.model.FIRST_BACKOFF", 0.01)
    with ScriptedModel() as server:
        yield server


@pytest.fixture
def backup():
    with ScriptedModel() as server:
        yield server
