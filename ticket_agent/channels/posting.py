import asyncio
import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import aiohttp

from ticket_agent.channels.signing import signed_headers
from ticket_agent.tickets.outbox.attempts import Delivery, DeliveryFailure

TIMEOUT_SECONDS = 15
LONGEST_ANSWER = 1024 * 1024
# The receiver is gone, or refuses this very content. Any other status may be mended while we retry.
PERMANENT = {400, 410, 413, 422}


class Poster:
    """HTTP posts for every channel of one worker. Create it inside the event loop."""

    def __init__(self) -> None:
        self._http = aiohttp.ClientSession(
            timeout=aiohttp.ClientTimeout(total=TIMEOUT_SECONDS, connect=TIMEOUT_SECONDS / 2),
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    async def post_event(
        self, url: str, secret: str, delivery: Delivery, event: str, data: Any
    ) -> DeliveryFailure | None:
        """As Standard Webhooks."""
        content = {"type": event, "timestamp": delivery.created_at.isoformat(), "data": data}
        body = json.dumps(content, ensure_ascii=False).encode()
        return await self.post(url, body, signed_headers(secret, f"msg_{delivery.delivery_id.hex}", body))

    async def post(
        self,
        url: str,
        body: bytes | aiohttp.FormData,
        headers: dict[str, str],
        read: Callable[[bytes], None] | None = None,
    ) -> DeliveryFailure | None:
        """`read` is given the body of a success, if that comes whole and within its limit."""
        try:
            async with self._http.post(url, data=body, headers=headers, allow_redirects=False) as response:
                if not 200 <= response.status < 300:
                    return _refusal(response)
                if read:
                    # The status says that it arrived, whatever becomes of the body.
                    with suppress(aiohttp.ClientError, TimeoutError):
                        await _read_answer(response, read)
                return None
        # An error's message would show the URL, which may hold a credential.
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            return DeliveryFailure(f"the receiver could not be reached ({type(error).__name__})")
        except TimeoutError:
            return DeliveryFailure(f"the receiver did not answer within {TIMEOUT_SECONDS} s", may_have_arrived=True)
        except aiohttp.ClientError as error:
            return DeliveryFailure(
                f"the connection to the receiver broke ({type(error).__name__})", may_have_arrived=True
            )

    async def close(self) -> None:
        await self._http.close()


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
