"""Reviewers, who race each other for every ticket in review."""

import asyncio
import random
import time

from bench.faults.client import NO_CONNECTION
from bench.faults.ledger import Decision, signed, turn_of

LOOK_SECONDS = 0.5
LONGEST_READING = 2
# In this share of races, one more reviewer decides from a page that has been open for a while.
LATE_SHARE, LATEST = 0.3, 6
ACTS = {"approve": 45, "rewrite": 35, "redraft": 10, "close": 10}


class Reviewers:
    def __init__(self, client, ledger, seed):
        self._client, self._ledger = client, ledger
        self._chance = random.Random(f"reviewers {seed}")
        self._races = {}

    async def work(self):
        async with asyncio.TaskGroup() as races:
            while True:
                self._races = {key: race for key, race in self._races.items() if not race.done()}
                for ticket in await self._client.tickets("review"):
                    if (key := (ticket["id"], ticket["revision"])) not in self._races:
                        self._races[key] = races.create_task(self._race(ticket))
                await asyncio.sleep(LOOK_SECONDS)

    async def _race(self, ticket):
        delays = [self._chance.uniform(0, LONGEST_READING)] * 2
        if self._chance.random() < LATE_SHARE:
            delays.append(self._chance.uniform(LONGEST_READING, LATEST))
        await asyncio.gather(*(self._decide(ticket, delay) for delay in delays))

    async def _decide(self, ticket, delay):
        await asyncio.sleep(delay)
        decisions = self._ledger.conversations[ticket["customer"]["email"]].decisions
        turn = sum(message["author"] == "customer" for message in ticket["messages"])
        draft = ticket["draft"]["text"] if ticket["draft"] else ""
        [act] = self._chance.choices(list(ACTS), ACTS.values())
        body, text = {"revision": ticket["revision"], "action": act}, None
        if act == "approve" and turn_of(draft):
            text = draft
        elif act in ("approve", "rewrite"):
            text = signed(f"These are the words of reviewer {len(decisions)} for ticket {ticket['number']}.", turn)
            body |= {"action": "approve", "text": text}
        decision = Decision(ticket["revision"], body["action"], turn, text, time.monotonic())
        decision.handed_back = draft if ticket["failure"] else None
        decisions.append(decision)
        status, recorded = await self._client.call("POST", f"/api/v1/tickets/{ticket['id']}/decision", json=body)
        if recorded:
            decision.outcome = "won"
        elif status == NO_CONNECTION or status in range(400, 500):
            decision.outcome = "refused"
