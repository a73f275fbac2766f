"""One HTTP exchange with a tool's service."""

from dataclasses import dataclass

import aiohttp
from yarl import URL

from ticket_agent.assistant.tools.requests import Request

LARGEST_ANSWER = 256 * 1024


@dataclass(frozen=True)
class Exchange:
    # None if no answer came.
    status: int | None
    body: bytes = b""
    # Completes "The service ...". It never shows the address, which may hold a credential.
    trouble: str | None = None
    reached: bool = True


async def exchange(request: Request, seconds: float) -> Exchange:
    """On a connection of its own: a pooled one that has died looks like a request that may have arrived."""
    status, body = None, b""
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=seconds, connect=seconds / 2)) as http,
            http.request(
                request.method,
                URL(request.url, encoded=True),
                headers=request.headers,
                json=request.body,
                allow_redirects=False,
            ) as response,
        ):
            status = response.status
            async for chunk in response.content.iter_chunked(64 * 1024):
                if len(body := body + chunk) > LARGEST_ANSWER:
                    return Exchange(status, trouble=f"answered with more than {LARGEST_ANSWER >> 10} KiB")
    except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.InvalidURL) as error:
        return Exchange(None, trouble=f"could not be reached ({type(error).__name__})", reached=False)
    except TimeoutError:
        return Exchange(status, trouble=f"did not answer within {seconds:g} s")
    except aiohttp.ClientError as error:
        return Exchange(status, trouble=f"broke the connection ({type(error).__name__})")
    return Exchange(status, body)
