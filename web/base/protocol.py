"""Limits on the size and speed of request headers.

Uvicorn's httptools parser has none, and middleware sees the headers only once they are complete.
"""

import asyncio
import json

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

LARGEST_HEAD = 64 * 1024
_CAUSE = json.dumps({"detail": f"The address and headers are larger than the limit of {LARGEST_HEAD >> 10} KiB."})
_REFUSAL = (
    "HTTP/1.1 431 Request Header Fields Too Large\r\nconnection: close\r\n"
    f"content-type: application/json\r\ncontent-length: {len(_CAUSE)}\r\n\r\n{_CAUSE}"
).encode()


class LimitedProtocol(HttpToolsProtocol):
    """Closes a connection that has not sent complete headers within the keep-alive time, even if bytes trickle in."""

    _idle_timer: asyncio.TimerHandle | None = None
    # The size so far of the headers that are arriving, or None if no headers are arriving.
    _head_bytes: int | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_idle_timer()

    def connection_lost(self, exc: Exception | None) -> None:
        self._cancel_idle_timer()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        # The chunk in which the headers begin is not counted, since it may also hold the end of the previous request.
        before = self._head_bytes
        super().data_received(data)
        if before is not None and self._head_bytes is not None:
            self._head_bytes += len(data)
            if self._head_bytes > LARGEST_HEAD:
                self._refuse()

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._head_bytes = 0

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        if len(self.url) + sum(len(name) + len(value) for name, value in self.headers) > LARGEST_HEAD:
            self._refuse()
            raise ValueError("This stops the parser.")
        self._cancel_idle_timer()
        super().on_headers_complete()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        if self.cycle.response_complete and not self.transport.is_closing():
            self._start_idle_timer()

    def send_400_response(self, msg: str) -> None:
        if not self.transport.is_closing():
            super().send_400_response(msg)

    def _refuse(self) -> None:
        self.transport.write(_REFUSAL)
        self.transport.close()

    def _start_idle_timer(self) -> None:
        self._cancel_idle_timer()
        self._idle_timer = self.loop.call_later(self.timeout_keep_alive, self.transport.close)

    def _cancel_idle_timer(self) -> None:
        if self._idle_timer:
            self._idle_timer.cancel()
