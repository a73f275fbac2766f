import os
import shutil
import tempfile
from pathlib import Path

import pytest

from tests.support.servers import running_servers
from ticket_agent.base.settings import PREFIX, Settings
from ticket_agent.operations.stack.environment import TRACING
from ticket_agent.storage.database import Database

# Before NumPy loads. Beside another test run, its waiting threads would make training ten times slower.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

pytest_plugins = ["tests.support.fixtures"]


def pytest_configure():
    # A developer's own installation must be out of every test's reach.
    for name in [name for name in os.environ if name.upper().startswith((PREFIX, *TRACING))]:
        del os.environ[name]


@pytest.fixture(scope="session")
def servers():
    # Not under pytest's folder, which another test run may clear while this one goes on.
    home = Path(tempfile.mkdtemp(prefix="ticket-agent-tests-")).resolve()
    try:
        with running_servers(home) as running:
            yield running
    finally:
        shutil.rmtree(home)


@pytest.fixture
def settings(servers, tmp_path):
    home = tmp_path / "home"
    home.mkdir(mode=0o700, exist_ok=True)
    with servers.fresh_settings(home) as fresh:
        yield fresh


@pytest.fixture
def database(settings):
    opened = Database(settings)
    yield opened
    opened.close()


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    from ticket_agent.base.text.encoder import load_encoder

    return load_encoder(Settings(home=tmp_path_factory.mktemp("encoder")))
