"""HTTP to a product that may be down."""

import asyncio

import aiohttp

RETRY_SECONDS = 0.5
# Stands for the status of a request that never left.
NO_CONNECTION = 0


class Client:
    def __init__(self, http, url, token, ledger):
        self._http, self._url, self._ledger = http, url, ledger
        self._authorized = {"authorization": f"Bearer {token}"}

    async def call(self, method, path, *, headers=None, **content):
        """The status, which is None if the answer was lost, and the body of a 2xx."""
        try:
            async with self._http.request(
                method, self._url + path, headers=headers or self._authorized, **content
            ) as answer:
                status, body = answer.status, await answer.json() if answer.ok else None
        except aiohttp.ClientConnectorError:
            status, body = NO_CONNECTION, None
        except aiohttp.ClientError, TimeoutError:
            status, body = None, None
        self._ledger.answers[status] += 1
        return status, body

    async def tickets(self, status=""):
        found, path = [], f"/api/v1/tickets?status={status}&limit=200"
        while path:
            _, page = await self.call("GET", path)
            if page:
                found, path = found + page["items"], page["next"]
            else:
                await asyncio.sleep(RETRY_SECONDS)
        return found
