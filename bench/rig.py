"""Starting both sides of a comparison on the same servers, and weighing their processes."""

import csv
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import chromadb
import psutil
from sqlalchemy import text

from bench import catalogue
from tests.support.cli import TICKET_AGENT
from tests.support.installation import running_installation
from tests.support.servers import running_servers
from tests.support.waiting import wait_for
from ticket_agent.assistant.policy import set_policy
from ticket_agent.base.settings import Settings
from ticket_agent.base.text.encoder import load_encoder
from ticket_agent.channels.signing import load_secrets
from ticket_agent.knowledge.saving import save_articles
from ticket_agent.knowledge.search.index import ChromaIndex
from ticket_agent.knowledge.triage.examples import import_examples
from ticket_agent.operations.stack.environment import settings_variables
from ticket_agent.operations.stack.network import LOOPBACK, free_port, responds_ok
from ticket_agent.storage.accounts.roles import COMMAND_LINE
from ticket_agent.storage.accounts.tokens import create_token
from ticket_agent.storage.database import Database

CHECKOUT = Path(__file__).parents[1]


@dataclass
class Side:
    """A system that is ready for tickets. The recipe has neither a secret nor a token."""

    intake_url: str
    database: Database
    url: str
    secret: str | None = None
    token: str | None = None
    settings: Settings | None = None

    def column(self, query):
        with self.database.reading() as session:
            return session.scalars(text(query)).all()

    def count(self, rows):
        return self.column(f"SELECT count(*) FROM {rows}")[0]


@contextmanager
def scratch_servers():
    with tempfile.TemporaryDirectory(prefix="ticket-agent-bench-") as folder, running_servers(Path(folder)) as servers:
        yield servers


@contextmanager
def stand_in(delay):
    port = free_port()
    with _python(*_uvicorn("bench.stand_in:app", port), "--lifespan", "off", cwd=CHECKOUT, DELAY=str(delay)):
        wait_for(lambda: responds_ok(LOOPBACK, port, "/stats"))
        yield f"http://{LOOPBACK}:{port}"


@contextmanager
def product(servers, stand_in_url, articles, *, model=True, auto_send=True, workers=True):
    """`ticket-agent up` with default settings, apart from the model, the receiver and auto-send."""
    with tempfile.TemporaryDirectory() as folder, servers.fresh_settings(Path(folder)) as settings:
        secret, token = stock_the_shop(settings, articles, auto_send=auto_send)
        chosen = {"reply_url": f"{stand_in_url}/sink"}
        chosen |= {"model": "stand-in", "model_base_url": f"{stand_in_url}/v1"} if model else {}
        settings, port = settings.model_copy(update=chosen), free_port()
        url, variables = f"http://{LOOPBACK}:{port}", settings_variables(settings)
        with (
            running_installation(settings.home, variables, port=port)
            if workers
            else _python(
                TICKET_AGENT, "web", "--port", str(port), cwd=folder, log=settings.home / "web.log", **variables
            )
        ):
            wait_for(lambda: responds_ok(LOOPBACK, port, "/healthz"))
            yield Side(f"{url}/webhooks/tickets", Database(settings), url, secret, token, settings)


def stock_the_shop(settings, articles, *, auto_send):
    database, encoder = Database(settings), load_encoder(settings)
    save_articles(database, encoder, ChromaIndex(settings), articles)
    with (settings.home / "examples.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("text", "category"), *catalogue.examples()])
    import_examples(database, encoder, settings.home / "examples.csv")
    with database.transaction() as session:
        for category in catalogue.TOPICS if auto_send else ():
            set_policy(session, COMMAND_LINE, category, "auto", 0)
        token = create_token(session, COMMAND_LINE, "bench", "admin")
    secret = load_secrets(settings, database).incoming
    database.close()
    return secret, token


@contextmanager
def recipe(servers, stand_in_url, articles, *, workers=True):
    """The stock recipe as its own docstring runs it: one web process, and two workers of 64 threads."""
    with tempfile.TemporaryDirectory() as folder, servers.fresh_settings(Path(folder), migrated=False) as settings:
        chroma_port, port = urlsplit(settings.chroma_url).port, free_port()
        _fill_recipe_collection(settings, chroma_port, articles)
        options = {
            "cwd": CHECKOUT / "bench" / "yardstick",
            "DATABASE_URL": settings.database_url,
            "REDIS_URL": settings.redis_url,
            "CHROMA_PORT": str(chroma_port),
            "STUB_URL": stand_in_url,
            # The recipe asks the hub for its encoder, and httpcore2 overflows if an inherited timeout is weeks long.
            "HF_HUB_ETAG_TIMEOUT": "300",
        }
        with _python("stock_app.py", **options) as setup:
            assert setup.wait() == 0
        worker = ["-m", "celery", "-q", "-A", "stock_app.celery", "worker", "-P", "threads", "-c", "64", "-l", "ERROR"]
        with ExitStack() as stack:
            for command in [
                _uvicorn("stock_app:api", port),
                *([*worker, "-n", name] for name in ("one", "two") if workers),
            ]:
                stack.enter_context(_python(*command, **options))
            wait_for(lambda: responds_ok(LOOPBACK, port, "/openapi.json"))
            url = f"http://{LOOPBACK}:{port}"
            yield Side(f"{url}/tickets", Database(settings), url)


def cpu_seconds():
    """Of everything that the benchmark started, servers included, apart from the stand-in."""
    return sum(_each_process(lambda process: sum(process.cpu_times()[:4])))


def memory_bytes():
    """Shared pages are counted once, where the system can tell."""
    return sum(_each_process(lambda process: getattr(used := process.memory_full_info(), "pss", used.rss)))


def _each_process(measure):
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if "bench.stand_in:app" not in process.cmdline():
                yield measure(process)


def _fill_recipe_collection(settings, port, articles):
    client = chromadb.HttpClient(LOOPBACK, port, settings=chromadb.Settings(anonymized_telemetry=False))
    texts = [f"{article.title}\n{article.text}" for article in articles]
    collection = client.get_or_create_collection("stock", embedding_function=None)
    if not collection.count():
        collection.upsert([article.id for article in articles], load_encoder(settings).encode(texts), documents=texts)


def _uvicorn(app, port):
    return ["-m", "uvicorn", app, "--host", LOOPBACK, "--port", str(port), "--log-level", "error"]


@contextmanager
def _python(*arguments, cwd, log=None, **variables):
    command, environment = [sys.executable, "-W", "ignore", *arguments], os.environ | variables
    with (
        log.open("w") if log else nullcontext() as file,
        subprocess.Popen(command, cwd=cwd, env=environment, stderr=file) as process,
    ):
        try:
            yield process
        finally:
            process.kill()
