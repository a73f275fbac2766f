"""HTTP posts for senders, with each way of failing turned into a DeliveryFailure."""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import aiohttp

from ticket_agent.base.settings import Settings
from ticket_agent.channels.signing import load_secrets, signed_headers
from ticket_agent.storage.database import Database
from ticket_agent.tickets.outbox.attempts import Attempt, DeliveryFailure

TIMEOUT_SECONDS = 15
LONGEST_ANSWER = 1024 * 1024
# These say that the receiver is gone or refuses this content. Any other error may be mended during the retries.
PERMANENT = {400, 410, 413, 422}


class Poster:
    """The senders of one process share a Poster, and so its connections. Create it inside the event loop."""

    def __init__(self) -> None:
        self._http = aiohttp.ClientSession(
            timeout=aiohttp.ClientTimeout(total=TIMEOUT_SECONDS, connect=TIMEOUT_SECONDS / 2),
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    async def post(
        self,
        url: str,
        body: dict[str, Any] | bytes | aiohttp.FormData,
        headers: dict[str, str] | None = None,
        read: Callable[[bytes], None] | None = None,
    ) -> DeliveryFailure | None:
        """Posts a dict as JSON. Returns None for a 2xx, and gives `read` its body if that is whole and up to 1 MiB."""
        data = aiohttp.JsonPayload(body) if isinstance(body, dict) else body
        try:
            async with self._http.post(url, data=data, headers=headers, allow_redirects=False) as response:
                if not 200 <= response.status < 300:
                    return _refusal(response)
                if read:
                    # The status has shown that the post arrived, so an error in the body does not count.
                    with suppress(aiohttp.ClientError, TimeoutError):
                        await _read_answer(response, read)
                return None
        # Only an error's type is reported, because its message shows the URL, which may hold a credential.
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            return DeliveryFailure(f"the receiver could not be reached ({type(error).__name__})")
        except TimeoutError:
            return DeliveryFailure(f"the receiver did not answer within {TIMEOUT_SECONDS} s", may_have_arrived=True)
        except aiohttp.ClientError as error:
            return DeliveryFailure(
                f"the connection to the receiver broke ({type(error).__name__})", may_have_arrived=True
            )

    async def aclose(self) -> None:
        await self._http.close()


class EventSender:
    """Posts events signed as Standard Webhooks. An event's id is the same on every attempt."""

    def __init__(self, url: str | None, settings: Settings, database: Database, poster: Poster) -> None:
        self._poster, self._url, self._secret = poster, str(url), load_secrets(settings, database).reply

    async def send(self, attempt: Attempt) -> DeliveryFailure | None:
        delivery, (event, data) = attempt.delivery, self.event_of(attempt)
        content = {"type": event, "timestamp": delivery.created_at.isoformat(), "data": data}
        body = json.dumps(content, ensure_ascii=False).encode()
        headers = signed_headers(self._secret, f"msg_{delivery.delivery_id.hex}", body)
        return await self._poster.post(self._url, body, headers)

    def event_of(self, attempt: Attempt) -> tuple[str, Any]:
        """The event's type and data. An alert and a test hold both in their payload."""
        return attempt.delivery.payload["type"], attempt.delivery.payload["data"]


async def _read_answer(response: aiohttp.ClientResponse, read: Callable[[bytes], None]) -> None:
    try:
        await response.content.readexactly(LONGEST_ANSWER + 1)
    except asyncio.IncompleteReadError as ended:
        read(ended.partial)


def _refusal(response: aiohttp.ClientResponse) -> DeliveryFailure:
    wait = response.headers.get("retry-after", "")
    return DeliveryFailure(
        f"the receiver answered {response.status}",
        permanent=response.status in PERMANENT,
        retry_after=float(wait) if wait.isdecimal() else 0,
        may_have_arrived=response.status >= 500 and response.status != 503,
    )
