"""The chat model and the reply receiver. Each can be made to hang or to fail, and both write in the ledger."""

import asyncio
import json
import re
import time
from contextlib import asynccontextmanager, contextmanager

from aiohttp import web

from bench.faults.ledger import Arrival, signed
from bench.stand_in_answer import answer_text, completion
from ticket_agent.operations.stack.network import LOOPBACK

MODEL_SECONDS = 1
_FROM_CUSTOMER = re.compile(r'<message from="customer">\n(.*?)\n</message>', re.DOTALL)


class StandIns:
    def __init__(self, ledger, hang_seconds):
        self._ledger, self._hang_seconds = ledger, hang_seconds
        self._troubles = {}

    @contextmanager
    def troubled(self, part, trouble):
        """The "model" or the "receiver" "hangs" or "fails". Yields an event that is set when a request meets it."""
        met = asyncio.Event()
        self._troubles[part] = trouble, met
        try:
            yield met
        finally:
            del self._troubles[part]

    @asynccontextmanager
    async def serving(self, port):
        app = web.Application()
        app.add_routes([web.post("/v1/chat/completions", self._chat), web.post("/replies", self._receive)])
        runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
        await runner.setup()
        try:
            await web.TCPSite(runner, LOOPBACK, port, backlog=1024).start()
            yield
        finally:
            await runner.cleanup()

    async def _chat(self, request):
        asked = await request.json()
        asked_at = time.monotonic()
        await self._misbehave("model")
        await asyncio.sleep(MODEL_SECONDS)
        text = answer_text(asked)
        if text.endswith("[1]"):
            message = self._newest_message(asked["messages"][1]["content"])
            message.asked_at = min(message.asked_at, asked_at)
            message.drafted_at = min(message.drafted_at, time.monotonic())
            text = signed(text, message.turn)
            message.drafts.add(text.replace(" [1]", ""))
        answer = completion(asked, text)
        if not asked.get("stream"):
            return web.json_response(answer)
        [choice] = answer["choices"]
        choice["delta"] = choice.pop("message")
        return web.Response(text=f"data: {json.dumps(answer)}\n\ndata: [DONE]\n\n", content_type="text/event-stream")

    def _newest_message(self, prompt):
        # The messages of a burst come as the paragraphs of one.
        paragraphs = "\n\n".join(_FROM_CUSTOMER.findall(prompt)).split("\n\n")
        return max(filter(None, map(self._ledger.messages.get, paragraphs)), key=lambda message: message.turn)

    async def _receive(self, request):
        reply = (await request.json())["data"]
        # Noted even if it is then refused: a receiver may fail after it has acted.
        arrival = Arrival(request.headers["webhook-id"], reply["text"], time.monotonic(), acknowledged=False)
        self._ledger.conversations[reply["customer"]["email"]].arrivals.append(arrival)
        await self._misbehave("receiver")
        arrival.acknowledged = True
        return web.Response()

    async def _misbehave(self, part):
        if part in self._troubles:
            trouble, met = self._troubles[part]
            met.set()
            await asyncio.sleep(self._hang_seconds if trouble == "hangs" else 0)
            raise web.HTTPInternalServerError
