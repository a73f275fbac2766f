"""What applies to every request: limits on its size and speed, security headers, and unhandled errors."""

import asyncio
import json
import logging
import time

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from ticket_agent.base.logs import log_failure
from ticket_agent.operations.setup import uploads
from ticket_agent.tickets.attachments import LARGEST_TOTAL

log = logging.getLogger("ticket_agent.web")

LARGEST_BODY = 1024 * 1024
# This leaves room for the form's other fields beside the attachments.
LARGEST_UPLOAD = LARGEST_TOTAL + LARGEST_BODY
# A body may pause for this long, or fall this many seconds behind the slowest rate that is allowed.
PATIENCE_SECONDS = 60
SLOWEST_BYTES_A_SECOND = 8 * 1024

POLICY = (
    b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    b"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
# Swagger UI starts from an inline script. Its page shows nothing that a user wrote.
DOCS_POLICY = b"default-src 'self' 'unsafe-inline' data:; frame-ancestors 'none'"
HEADERS = [(b"x-content-type-options", b"nosniff"), (b"referrer-policy", b"same-origin")]

LARGEST_HEAD = 64 * 1024
_CAUSE = json.dumps({"detail": f"The address and headers are larger than the limit of {LARGEST_HEAD >> 10} KiB."})
_REFUSAL = (
    "HTTP/1.1 431 Request Header Fields Too Large\r\nconnection: close\r\n"
    f"content-type: application/json\r\ncontent-length: {len(_CAUSE)}\r\n\r\n{_CAUSE}"
).encode()


class RequestLimits:
    def __init__(self, app: ASGIApp, channel_limits: dict[str, int]) -> None:
        self._app, self._channel_limits = app, channel_limits

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        send = _add_headers(scope, send)
        limit = _limit_for(scope["path"], self._channel_limits)
        try:
            return await self._app(scope, _limit_body(scope, receive, limit), send)
        except Exception as error:
            # The server would log the error's message, which may quote a customer.
            log_failure(log, f"{scope['method']} {getattr(scope.get('route'), 'path', 'request')} failed", error)
            response = JSONResponse({"detail": "Something went wrong here. The log says where."}, 500)
            return await response(scope, receive, send)


def _limit_body(scope: Scope, receive: Receive, limit: int) -> Receive:
    """Starlette's own size limit is not used, because it answers in plain text and the API promises JSON."""
    declared = next((int(value) for name, value in scope["headers"] if name == b"content-length"), 0)
    seen, patience, is_whole = 0, float(PATIENCE_SECONDS), False

    async def limited() -> Message:
        nonlocal seen, patience, is_whole
        if is_whole:
            # No timeout applies after the body: an event stream waits here for hours, until its client disconnects.
            return await receive()
        if declared <= limit:
            started = time.monotonic()
            message = await _within(patience, receive)
            size, is_whole = len(message.get("body", b"")), not message.get("more_body")
            patience = min(patience - (time.monotonic() - started) + size / SLOWEST_BYTES_A_SECOND, PATIENCE_SECONDS)
            if (seen := seen + size) <= limit:
                return message
        raise HTTPException(413, f"The body is larger than the limit of {limit:,} bytes.")

    return limited


async def _within(seconds: float, receive: Receive) -> Message:
    try:
        async with asyncio.timeout(seconds):
            return await receive()
    except TimeoutError:
        raise HTTPException(408, "The body arrived too slowly. Send it again.", {"connection": "close"}) from None


def _limit_for(path: str, channel_limits: dict[str, int]) -> int:
    for beginning, limit in channel_limits.items():
        if path.startswith(beginning):
            return limit
    if path in ("/setup/articles", "/setup/past-mail"):
        return uploads.LARGEST_UPLOAD
    return LARGEST_UPLOAD if path.endswith("/files") else LARGEST_BODY


def _add_headers(scope: Scope, send: Send) -> Send:
    extra = [*HEADERS, (b"content-security-policy", DOCS_POLICY if scope["path"] == "/docs" else POLICY)]
    # Static files are revalidated, so that an upgrade shows at once. Everything else is private.
    extra.append((b"cache-control", b"no-cache" if scope["path"].startswith("/static") else b"no-store"))

    async def with_headers(message: Message) -> None:
        if message["type"] == "http.response.start":
            message["headers"] = [*message["headers"], *extra]
        await send(message)

    return with_headers


class LimitedProtocol(HttpToolsProtocol):
    """Limits the size of the headers, and closes a connection that has not completed them within the keep-alive time.

    Uvicorn's httptools parser has neither limit, and middleware sees the headers only once they are complete.
    """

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
