"""Letting concurrent coroutines share one blocking call."""

import asyncio
from collections.abc import Callable, Sequence

from ticket_agent.base.outages import DATABASE_UNREACHABLE


class Batcher[Item, Result]:
    """Hands concurrent callers' items to one blocking call in a thread.

    Nothing waits for a batch to fill: items gather only while the previous call runs. An idle system therefore
    answers at once, and a busy one shares each commit, query or matrix product among many tickets.
    """

    def __init__(self, process: Callable[[list[Item]], Sequence[Result]], limit: int = 64) -> None:
        self._process = process
        self._limit = limit
        self._waiting: list[tuple[Item, asyncio.Future[Result]]] = []
        self._draining: asyncio.Task[None] | None = None

    async def __call__(self, item: Item) -> Result:
        answer: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append((item, answer))
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        return await answer

    async def _drain(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting[: self._limit], self._waiting[self._limit :]
            await self._answer(batch)

    async def _answer(self, batch: list[tuple[Item, asyncio.Future[Result]]]) -> None:
        batch = [(item, answer) for item, answer in batch if not answer.done()]
        if not batch:
            return
        try:
            results = await asyncio.to_thread(self._process, [item for item, _ in batch])
        except Exception as error:
            # Retry the items one by one, so that a bad item fails alone. An unreachable database would fail them all.
            if len(batch) > 1 and not isinstance(error, DATABASE_UNREACHABLE):
                for single in batch:
                    await self._answer([single])
            for _, answer in batch:
                if not answer.done():
                    answer.set_exception(error)
        else:
            for (_, answer), result in zip(batch, results, strict=True):
                if not answer.done():
                    answer.set_result(result)
