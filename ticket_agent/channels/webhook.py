"""Posting replies to `REPLY_URL`."""

import json

import aiohttp

from ticket_agent.channels.signing import load_secrets, signed_headers
from ticket_agent.outbox.dispatch import Delivery
from ticket_agent.outbox.outcomes import Failure
from ticket_agent.settings import Settings
from ticket_agent.storage.database import Database

TIMEOUT_SECONDS = 15
# The receiver is gone, or refuses this very reply. Any other status may be mended while we retry.
PERMANENT = {400, 410, 413, 422}


class ReplyWebhook:
    def __init__(self, settings: Settings, database: Database) -> None:
        self._url = settings.reply_url
        self._secret = load_secrets(settings, database).reply
        self._http = aiohttp.ClientSession(
            timeout=aiohttp.ClientTimeout(total=TIMEOUT_SECONDS), cookie_jar=aiohttp.DummyCookieJar()
        )

    async def send(self, delivery: Delivery) -> Failure | None:
        """With no URL there is nothing to do: callers read the reply from the API once it is recorded."""
        if self._url is None:
            return None
        data = {"ticket": str(delivery.ticket_id), **delivery.recipient, "text": delivery.text}
        event = {"type": "ticket.reply", "timestamp": delivery.created_at.isoformat(), "data": data}
        body = json.dumps(event, ensure_ascii=False).encode()
        headers = signed_headers(self._secret, f"msg_{delivery.delivery_id.hex}", body)
        try:
            async with self._http.post(self._url, data=body, headers=headers, allow_redirects=False) as response:
                return None if 200 <= response.status < 300 else _refusal(response)
        except TimeoutError:
            return Failure(f"the receiver did not answer within {TIMEOUT_SECONDS} s")
        except aiohttp.ClientError as error:
            # Its message would show the URL, which may hold a credential.
            return Failure(f"the receiver could not be reached ({type(error).__name__})")

    async def close(self) -> None:
        await self._http.close()


def _refusal(response: aiohttp.ClientResponse) -> Failure:
    wait = response.headers.get("retry-after", "")
    return Failure(
        f"the receiver answered {response.status}",
        permanent=response.status in PERMANENT,
        retry_after=float(wait) if wait.isdecimal() else 0,
    )
