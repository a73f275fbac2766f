"""The chat model and the reply receiver of a benchmark, the same for both sides.

DELAY=1 uvicorn bench.stand_in:app --lifespan off
"""

import asyncio
import os
import time

import orjson

from bench.stand_in_answer import completion

DELAY = float(os.environ.get("DELAY", "1"))
STOCK_TRIAGE = '{"category": "cards", "need_human": false}'
STOCK_REPLY = "Thanks for writing. " * 20

counts = {"model_calls": 0, "delivered": 0, "last_delivery": 0.0}
replies = set()


def answer(request):
    if "response_format" in request:
        return completion(request, STOCK_TRIAGE)
    # The recipe sends one message, and the product a system message first.
    return completion(request, STOCK_REPLY if len(request["messages"]) == 1 else None)


async def app(scope, receive, send):
    body, more = b"", True
    while more:
        message = await receive()
        body += message.get("body", b"")
        more = message.get("more_body", False)
    result = counts
    if scope["path"].startswith("/sink"):
        # The recipe's replies have no id, and are never sent again.
        replies.add(dict(scope["headers"]).get(b"webhook-id") or len(replies))
        counts.update(delivered=len(replies), last_delivery=time.time())
    elif scope["path"] != "/stats":
        counts["model_calls"] += 1
        await asyncio.sleep(DELAY)
        result = answer(orjson.loads(body))
    out = orjson.dumps(result)
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(out))]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": out})
