"""Loading the demo shop, and starting the order service that its tools call."""

import json
import secrets
import sys

from sqlalchemy import exists, select

from ticket_agent.assistant.policy import set_guidance, set_policy
from ticket_agent.base.bundle import bundled
from ticket_agent.base.errors import Refusal
from ticket_agent.base.settings import TOOLS_FILE, Settings
from ticket_agent.base.tables import read_table
from ticket_agent.operations.stack.environment import server_environment
from ticket_agent.operations.stack.network import LOOPBACK, free_port, responds_ok
from ticket_agent.operations.stack.processes import Program, Supervisor
from ticket_agent.storage.accounts.roles import COMMAND_LINE
from ticket_agent.storage.accounts.users import add_user
from ticket_agent.storage.database import Database
from ticket_agent.storage.installation import installation
from ticket_agent.storage.models.tickets import Ticket
from ticket_agent.tickets.incoming import IncomingMessage, Submission
from ticket_agent.tickets.intake import store

DEMO_ADMIN = "admin@wrenhollow.example"
SHOP = bundled("kb_data")


def prepare_demo(database: Database, settings: Settings, *, demo: bool) -> None:
    """Load the shop if `demo` is set. A database is a demo or a real one for good, so the other mode is refused."""
    with database.transaction() as session:
        is_demo = installation(session).demo
        loaded = session.scalar(select(exists().select_from(Ticket)))
    if demo and not is_demo:
        raise Refusal(
            f"{settings.home} holds a real installation, and the demo never mixes with one. "
            "Set TICKET_AGENT_HOME to another folder, with no database of yours configured."
        )
    if is_demo and not demo:
        raise Refusal(
            f"{settings.home} holds the demo shop, which sends some replies without review. "
            "Start it with --demo, or set TICKET_AGENT_HOME to a new folder for a real installation."
        )
    if demo and not loaded:
        _import_knowledge(database, settings)
        _open_shop(database)


def _import_knowledge(database: Database, settings: Settings) -> None:
    """Each import is safe to repeat, so the next start completes one that was interrupted."""
    from ticket_agent.base.text.encoder import load_encoder
    from ticket_agent.knowledge.importing.importer import import_articles
    from ticket_agent.knowledge.triage.categories import import_categories
    from ticket_agent.knowledge.triage.examples import import_examples

    encoder = load_encoder(settings)
    with database.transaction() as session:
        import_categories(session, SHOP / "categories.csv")
    import_articles(database, settings, encoder, SHOP / "articles")
    import_examples(database, encoder, SHOP / "examples.csv")


def _open_shop(database: Database) -> None:
    messages = json.loads((SHOP / "tickets.json").read_bytes())
    with database.transaction() as session:
        add_user(session, DEMO_ADMIN, "Demo admin", "admin")
        set_guidance(session, COMMAND_LINE, (SHOP / "guidance.md").read_text("utf-8"))
        for row in read_table(SHOP / "categories.csv", ["name", "policy", "threshold"]):
            if row.values["policy"] == "auto":
                set_policy(session, COMMAND_LINE, row.values["name"], "auto", float(row.values["threshold"]))
            elif row.values["policy"] == "person":
                set_policy(session, COMMAND_LINE, row.values["name"], "person")
        store(session, [Submission(IncomingMessage.model_validate(message), "demo") for message in messages])


def start_order_service(supervisor: Supervisor, settings: Settings) -> Settings:
    """Return the settings with a tools file for the started service. A home with its own tools is left alone."""
    if settings.tools_file or (settings.home / TOOLS_FILE).exists():
        return settings
    port, token, file = free_port(), secrets.token_hex(16), settings.home / "demo-tools.toml"
    declared = (bundled("kb_data") / TOOLS_FILE).read_text("utf-8")
    file.touch(mode=0o600)
    file.write_text(declared.replace("shop.example", f"{LOOPBACK}:{port}").replace("{env.SHOP_TOKEN}", token), "utf-8")
    service = Program(
        "orders",
        [sys.executable, "-P", "-m", "ticket_agent.operations.demo.order_service", str(port)],
        settings.home,
        server_environment() | {"DEMO_ORDERS_TOKEN": token},
        is_ready=lambda: responds_ok(LOOPBACK, port, "/"),
    )
    supervisor.start(service)
    supervisor.wait_until_ready(service)
    return settings.model_copy(update={"tools_file": file})
