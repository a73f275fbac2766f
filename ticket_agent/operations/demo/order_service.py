"""The demo shop's order service, and an example of what a tool's service should do: check the credential, answer only
for the named customer, and act once for each idempotency key."""

import hmac
import json
import os
import sys
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from ticket_agent.base.bundle import bundled

Answer = tuple[int, dict[str, Any]]


class Orders:
    def __init__(self, refunds: Path) -> None:
        self._file = refunds
        self._orders = {one["number"]: one for one in json.loads((bundled("kb_data") / "orders.json").read_bytes())}
        self._refunds: dict[str, Any] = json.loads(refunds.read_bytes()) if refunds.exists() else {}

    def answer(self, method: str, path: str, key: str, body: bytes) -> Answer:
        match method, [unquote(step) for step in path.strip("/").split("/")]:
            case "GET", ["customers", customer, "orders"]:
                own = [one for one in self._orders.values() if one["customer"] == customer]
                return 200, {"count": len(own), "orders": [self._shown(one) for one in own]}
            case "GET", ["customers", customer, "orders", number] if self._belongs_to(number, customer):
                return 200, self._shown(self._orders[number])
            case "POST", ["customers", customer, "orders", number, "refunds"] if self._belongs_to(number, customer):
                return self._refund(self._orders[number], json.loads(body)["amount"], key)
        return 404, {"error": "This customer has no such order."}

    def _belongs_to(self, number: str, customer: str) -> bool:
        return number in self._orders and self._orders[number]["customer"] == customer

    def _refunded(self, order: dict[str, Any]) -> float:
        return float(sum(one["amount"] for one in self._refunds.values() if one["order"] == order["number"]))

    def _shown(self, order: dict[str, Any]) -> dict[str, Any]:
        today = datetime.now(UTC).date()
        days = {name: str(today + timedelta(offset)) for name, offset in order["days"].items()}
        facts = {name: value for name, value in order.items() if name not in ("customer", "days")}
        return facts | days | {"refunded": self._refunded(order) or None, "currency": "USD"}

    def _refund(self, order: dict[str, Any], amount: float, key: str) -> Answer:
        if key not in self._refunds:
            if amount > (left := round(order["total"] - self._refunded(order), 2)):
                return 422, {"error": f"Only {left:.2f} USD of this order is left to refund."}
            self._refunds[key] = {
                "refund": f"RF-{len(self._refunds) + 101}",
                "order": order["number"],
                "amount": amount,
            }
            self._file.with_suffix(".new").write_text(json.dumps(self._refunds))
            self._file.with_suffix(".new").replace(self._file)
        return 201, self._refunds[key]


def serve(port: int, token: str, orders: Orders) -> None:
    class Handler(BaseHTTPRequestHandler):
        timeout = 5

        def do_GET(self) -> None:
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            status, content = (200, {}) if self.path == "/" else (401, {"error": "The token is wrong."})
            if hmac.compare_digest(self.headers.get("authorization", "").encode(), f"Bearer {token}".encode()):
                status, content = orders.answer(self.command, self.path, self.headers.get("idempotency-key", ""), body)
            self.send_response(status)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(content).encode())

        do_POST = do_GET

        def log_message(self, format: str, *args: Any) -> None:
            """Log nothing, because the request paths name customers."""

    HTTPServer(("127.0.0.1", port), Handler).serve_forever()


if __name__ == "__main__":
    serve(int(sys.argv[1]), os.environ["DEMO_ORDERS_TOKEN"], Orders(Path("demo-refunds.json")))
