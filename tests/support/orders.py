"""A shop's order service. It keeps no idempotency keys, so every request that reaches it counts."""

import json
import re
import threading
from collections import deque
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from tests.support.chat_model import Reply

TOKEN = "tok_9fQ2-very-secret"
ORDERS = {
    "A-1001": {"customer": "ana@example.com", "status": "shipped", "expected": "2027-01-05", "total": 40},
    "B-2002": {"customer": "ben@example.com", "status": "delivered", "address": "7 Zebrawood Lane", "total": 90},
}
DECLARED = """
[lookups.order]
description = "One of this customer's orders."
url = "URL/customers/{customer}/orders/{order}"
credentials.Authorization = "Bearer TOKEN"
currency = "USD"
timeout = 1
arguments = { required = ["order"], properties = { order = { type = "string" } } }

[lookups.any_order]
description = "An order, from a service that does not ask whose it is."
url = "URL/orders/{order}"
owner = "customer"
arguments = { required = ["order"], properties = { order = { type = "string", pattern = "^[A-Z]-[0-9]{4}$" } } }

[lookups.search]
description = "Search the web."
url = "URL/search?safe=on"
public = true
arguments.properties.q = { type = "string" }

[actions.refund]
description = "Refund an order to the original payment method."
url = "URL/customers/{customer}/orders/{order}/refunds"
credentials.Authorization = "Bearer TOKEN"
currency = "USD"
once_per = "order"
admin_above.amount = 100
arguments.required = ["order", "amount"]
arguments.properties.order = { type = "string", pattern = "^[A-Za-z]-?[0-9]{4}$" }
arguments.properties.amount = { type = "number", exclusiveMinimum = 0, maximum = 500 }
"""
REFUND_40 = {"tool": "refund", "arguments": {"order": "A-1001", "amount": 40}}
ASKS_FOR_REFUND = "I want my money back for order A-1001, please refund it."
ANNOUNCED = "I have refunded $40 for order A-1001 to the original payment method."


def cite(request, title):
    """The citation of the source whose title starts so."""
    return "[{}]".format(re.search(rf'<source number="(\d+)">\n{title}', request.prompt)[1])


def refunding_model(request):
    """Proposes a refund whenever it can, whatever it is told of earlier ones."""
    if request.is_triage or request.is_summary:
        return Reply()
    if "refund" in request.tools:
        return Reply(calls=[tuple(REFUND_40.values())])
    return f"{ANNOUNCED} {cite(request, 'Done for')}"


@dataclass
class Asked:
    method: str
    path: str
    headers: dict
    body: dict | None


class OrderService(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        # Answers to the next requests: a status, a body, and perhaps headers. A status of None breaks the connection.
        self.script = deque()
        self.open = threading.Event()
        self.open.set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.open.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A caller that has given up."""

    def declare(self, settings):
        (settings.home / "tools.toml").write_text(DECLARED.replace("URL", self.url).replace("TOKEN", TOKEN))

    @property
    def refunds(self):
        return [request for request in self.requests if request.method == "POST"]

    def answer(self, path):
        match [unquote(step) for step in path.strip("/").split("/")]:
            case ["customers", who, "orders", number, *refund] if ORDERS.get(number, {}).get("customer") == who:
                return (201, {"refund": "R-77"}) if refund else (200, ORDERS[number])
            case ["orders", number] if number in ORDERS:
                return 200, ORDERS[number]
        return 404, {"error": "No such order"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        sent = {name.lower(): value for name, value in self.headers.items()}
        self.server.requests.append(Asked(self.command, self.path, sent, json.loads(body) if body else None))
        self.server.open.wait()
        status, content, *headers = (
            self.server.script.popleft() if self.server.script else self.server.answer(self.path)
        )
        if status is not None:
            self.send_response(status)
            for name, value in headers:
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content if isinstance(content, bytes) else json.dumps(content).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass
