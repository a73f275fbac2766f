"""Posting tickets to either side, and waiting for their replies."""

import asyncio
import json
import time
import uuid
from itertools import cycle

from ticket_agent.channels.signing import signed_headers

CLIENTS = 16
# Both sides load their models and open their connections on these, untimed.
WARM_UP = 200
PATIENCE = 120


def requests_for(side, texts, *, conversations=False, a_customer=1):
    """Bodies and headers. Each customer writes `a_customer` of the tickets, as far apart as can be."""
    customers = cycle([f"{uuid.uuid4().hex}@example.com" for _ in texts[::a_customer]])
    bodies = [
        json.dumps(
            {
                "customer": {"email": next(customers)},
                "text": text,
                **({"conversation": str(n)} if conversations else {}),
            }
        ).encode()
        for n, text in enumerate(texts)
    ]
    plain = {"content-type": "application/json"}
    return [(body, signed_headers(side.secret, uuid.uuid4().hex, body) if side.secret else plain) for body in bodies]


async def post_all(http, side, requests):
    async def client():
        for body, headers in waiting:
            async with http.post(side.intake_url, data=body, headers=headers) as answer:
                assert answer.status == 202, await answer.text()

    waiting = iter(requests)
    await asyncio.gather(*(client() for _ in range(CLIENTS)))


async def approve_waiting(http, side):
    """A draft that the product will not send by itself is approved, and the time that takes counts against it."""
    headers = {"authorization": f"Bearer {side.token}"}
    async with http.get(f"{side.url}/api/v1/tickets?status=review", headers=headers) as answer:
        waiting = (await answer.json())["items"]
    for ticket in waiting:
        assert ticket["draft"], f"No draft for {ticket['messages'][0]['text']!r}: {ticket['review_reason']}"
        decision = {"revision": ticket["revision"], "action": "approve"}
        async with http.post(f"{side.url}/api/v1/tickets/{ticket['id']}/decision", json=decision, headers=headers):
            pass
    return len(waiting)


async def answer_all(http, side, stand_in, texts, **senders):
    """Returns the stand-in's counts before and after, and how many tickets were reviewed."""

    async def counts():
        async with http.get(f"{stand_in}/stats") as answer:
            return await answer.json()

    before, reviewed, started = await counts(), 0, time.time()
    await post_all(http, side, requests_for(side, texts, **senders))
    while (now := await counts())["delivered"] < before["delivered"] + len(texts):
        assert time.time() - max(started, now["last_delivery"]) < PATIENCE, "Replies have stopped coming."
        reviewed += await approve_waiting(http, side) if side.token else 0
        await asyncio.sleep(0.2)
    return before, now, reviewed
