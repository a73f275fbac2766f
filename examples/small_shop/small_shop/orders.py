"""A look-up that finds an order in a CSV file, for a shop that can export its orders and has no API."""

import csv
import os
from pathlib import Path

from ticket_agent import PythonTool, Refusal, ToolCall


def find_order(call: ToolCall) -> dict[str, str] | None:
    if not (export := os.environ.get("SHOP_ORDERS_CSV")):
        raise Refusal("SHOP_ORDERS_CSV is not set")
    with Path(export).open(newline="", encoding="utf-8-sig") as file:
        for row in csv.DictReader(file):
            # A customer can name any order, so the row must also be this customer's.
            if row["order"] == call.arguments["order"] and call.customer in row.pop("customer").split():
                return row
    return None


ORDER_LOOKUP = PythonTool(
    "lookup",
    find_order,
    description="One of this customer's orders, with its status.",
    arguments={"required": ["order"], "properties": {"order": {"type": "string", "maxLength": 40}}},
)
