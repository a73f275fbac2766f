"""Starting the demo's order service, and declaring it as tools."""

import secrets
import sys

from ticket_agent.base.bundle import bundled
from ticket_agent.base.settings import TOOLS_FILE, Settings
from ticket_agent.operations.stack.environment import server_environment
from ticket_agent.operations.stack.network import LOOPBACK, answers, free_port
from ticket_agent.operations.stack.processes import Program
from ticket_agent.operations.stack.supervisor import Supervisor


def start_order_service(supervisor: Supervisor, settings: Settings) -> Settings:
    """Unless the home has tools of its own."""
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
        is_ready=lambda: answers(LOOPBACK, port, "/"),
    )
    supervisor.start(service)
    supervisor.wait_until_ready(service)
    return settings.model_copy(update={"tools_file": file})
