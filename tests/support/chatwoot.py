"""A stand-in for Chatwoot, after its documented behaviour: the agent bot's webhook and the two routes a bot calls."""

import hmac
import itertools
import json
import time

from pydantic import SecretStr

from tests.support.receiver import Receiver

SECRET, TOKEN = "chatwoot-secret", "bot-token"
BASE = "/api/v1/accounts/1/conversations/42"
ANA = {"id": 7, "name": "Ana Ruiz", "email": None}
AGENT = {"id": 3, "name": "Ben", "email": "ben@example.org", "type": "user"}
BOT = {"id": 1, "name": "Bot", "type": "agent_bot"}


class Chatwoot(Receiver):
    """One conversation, number 42 of account 1."""

    def __init__(self):
        super().__init__()
        self.settings = {
            "chatwoot_url": self.url.removesuffix("/replies"),
            "chatwoot_token": SecretStr(TOKEN),
            "chatwoot_secret": SecretStr(SECRET),
        }
        self._ids = itertools.count(901)

    def calls(self, route):
        posts = [post for post in self.posts if post.path == f"{BASE}/{route}" and post.status == 200]
        assert all(post.headers["api_access_token"] == TOKEN for post in posts)
        return [json.loads(post.body) for post in posts]

    def shown(self, *, private):
        """Chatwoot stores a message that has a `source_id` without sending it."""
        messages = [
            one for one in self.calls("messages") if one["message_type"] == "outgoing" and "source_id" not in one
        ]
        return [one["content"] for one in messages if one["private"] == private]

    @property
    def conversation_status(self):
        return next((call["status"] for call in reversed(self.calls("toggle_status"))), "pending")

    def message(self, content, sender=ANA, **changes):
        return {
            "event": "message_created",
            "id": next(self._ids),
            "content": content,
            "message_type": "outgoing" if "type" in (sender or {}) else "incoming",
            "private": False,
            "sender": sender,
            "account": {"id": 1},
            "conversation": {"id": 42, "status": self.conversation_status},
        } | changes

    def notify(self, http, event, *, secret=SECRET, age=0):
        body, timestamp = json.dumps(event).encode(), str(int(time.time()) - age)
        signature = hmac.new(secret.encode(), f"{timestamp}.".encode() + body, "sha256").hexdigest()
        headers = {"x-chatwoot-timestamp": timestamp, "x-chatwoot-signature": f"sha256={signature}"}
        return http.post("/webhooks/chatwoot", content=body, headers=headers)
