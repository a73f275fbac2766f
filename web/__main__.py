"""The web process, which serves the app with Uvicorn."""

import argparse
import sys

import uvicorn

from ticket_agent.base.errors import Refusal
from ticket_agent.base.garbage_collection import tune_garbage_collector
from ticket_agent.base.logs import configure_logging
from ticket_agent.base.settings import load_settings
from ticket_agent.channels.registry import all_secrets, check_settings
from ticket_agent.operations.health.extensions import log_extension_warnings
from web.app import create_app
from web.base.middleware import LimitedProtocol

parser = argparse.ArgumentParser(description="The web process. `ticket-agent web` and `ticket-agent up` start it.")
parser.add_argument("--host", required=True)
parser.add_argument("--port", type=int, required=True)
address = parser.parse_args()

try:
    settings = check_settings(load_settings())
    configure_logging(all_secrets(settings))
    log_extension_warnings()
    app = create_app(settings)
except Refusal as refusal:
    sys.exit(str(refusal))
tune_garbage_collector()
# The access log is off, because URLs hold sign-in links and searches for customers.
uvicorn.run(
    app,
    host=address.host,
    port=address.port,
    http=LimitedProtocol,
    access_log=False,
    log_config=None,
    server_header=False,
    forwarded_allow_ips=settings.trusted_proxies,
    # This is longer than a proxy keeps an idle connection, so we never close one that the proxy is about to use.
    timeout_keep_alive=130,
    timeout_graceful_shutdown=3,
)
