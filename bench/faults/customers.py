"""Customers, who write again, and whose webhooks are retried until accepted and sometimes repeated after that."""

import asyncio
import itertools
import json
import random
import time

from bench import catalogue
from bench.faults.client import RETRY_SECONDS
from ticket_agent.channels.signing import signed_headers

AUTOMATIC_TOPICS = list(catalogue.TOPICS)[::2]
# Of tickets with one, two and three messages.
LENGTH_WEIGHTS = (70, 22, 8)
# Long enough for a follow-up to land on a run, a review, a reply on its way or an answered ticket.
LONGEST_PAUSE = 8
REPEATED_SHARE = 0.15


class Customers:
    def __init__(self, client, ledger, secret, seed):
        self._client, self._ledger, self._secret = client, ledger, secret
        self._chance = random.Random(f"customers {seed}")
        # No text is used twice, so that the model can tell whose it is.
        self._unused = {topic: [] for topic in catalogue.TOPICS}
        for opening, (question, topic), ending in itertools.product(
            catalogue.OPENINGS, catalogue.examples(), catalogue.ENDINGS
        ):
            self._unused[topic].append(opening + question + ending)
        for texts in self._unused.values():
            self._chance.shuffle(texts)

    async def write(self, tickets, seconds):
        """Opens the tickets evenly over that time, and returns when every message is accepted."""
        async with asyncio.TaskGroup() as talks:
            for number in range(tickets):
                [length] = self._chance.choices((1, 2, 3), LENGTH_WEIGHTS)
                conversation = self._open(self._chance.choice(list(self._unused)), length)
                chance = random.Random(self._chance.random())
                talks.create_task(self._talk(conversation, seconds * number / tickets, chance))

    async def probe(self):
        """One more ticket, of a kind that needs no reviewer."""
        conversation = self._open(max(AUTOMATIC_TOPICS, key=lambda topic: len(self._unused[topic])), 1)
        await self._post(conversation, conversation.messages[0])

    def _open(self, topic, length):
        """A conversation keeps to its topic, so its ticket's last category is that of every turn."""
        assert len(self._unused[topic]) >= length, "The catalogue has too few different questions for so many tickets."
        return self._ledger.open([self._unused[topic].pop() for _ in range(length)])

    async def _talk(self, conversation, pause, chance):
        async with asyncio.TaskGroup() as repeats:
            for message in conversation.messages:
                await asyncio.sleep(pause)
                if chance.random() < REPEATED_SHARE:
                    repeats.create_task(self._post(conversation, message, chance.choice((0, 0.5, LONGEST_PAUSE))))
                await self._post(conversation, message)
                pause = chance.uniform(0, LONGEST_PAUSE)

    async def _post(self, conversation, message, delay=0):
        await asyncio.sleep(delay)
        customer = conversation.customer
        body = json.dumps({"conversation": customer, "customer": {"email": customer}, "text": message.text}).encode()
        message.posted_at = min(message.posted_at, time.monotonic())
        while True:
            headers = signed_headers(self._secret, f"{customer} {message.turn}", body)
            _, receipt = await self._client.call("POST", "/webhooks/tickets", headers=headers, data=body)
            if receipt:
                message.receipts.append(receipt["id"])
                message.accepted_at = min(message.accepted_at, time.monotonic())
                return
            await asyncio.sleep(RETRY_SECONDS)
