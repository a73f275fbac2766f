"""Requests that are too large or too slow, over real connections."""

import socket
import threading
import time
from contextlib import suppress

import httpx
import pytest
import uvicorn

from tests.support.waiting import wait_for
from web.app import create_app
from web.base.middleware import LimitedProtocol

POST = b"POST /webhooks/tickets HTTP/1.1\r\nhost: x\r\n"


@pytest.fixture
def address(settings, monkeypatch):
    monkeypatch.setattr("web.base.middleware.PATIENCE_SECONDS", 0.5)
    app = create_app(settings)
    server = uvicorn.Server(uvicorn.Config(app, http=LimitedProtocol, timeout_keep_alive=1, log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listening:
        thread = threading.Thread(target=server.run, args=([listening],))
        thread.start()
        wait_for(lambda: server.started)
        yield listening.getsockname()
        server.should_exit = True
        thread.join()
    app.state.services.database.close()


def answer_to(address, start, repeated=b""):
    """Sends `start`, then `repeated` again and again, and returns what came until the server hung up."""
    answer, deadline = b"", time.monotonic() + 30
    with socket.create_connection(address) as connection, suppress(ConnectionError):
        connection.sendall(start)
        connection.settimeout(0.05)
        while True:
            assert time.monotonic() < deadline, "the server never hung up"
            try:
                if not (received := connection.recv(65536)):
                    break
                answer += received
            except TimeoutError:
                connection.sendall(repeated)
    return answer


def test_headers_have_a_limit_of_size(address):
    with httpx.Client(base_url="http://{}:{}".format(*address)) as http:
        answers = [http.get("/healthz", headers={"cookie": "a" * size}) for size in (60_000, 60_000, 70_000)]
    assert ([answer.status_code for answer in answers], "64 KiB" in answers[2].json()["detail"]) == (
        [200, 200, 431],
        True,
    )
    assert answer_to(address, POST + b"cookie: ", b"a" * 30_000).startswith(b"HTTP/1.1 431")


def test_a_connection_that_never_completes_its_headers_is_closed(address):
    assert answer_to(address, b"") == b""
    assert answer_to(address, POST + b"cookie: ", b"a") == b""
    assert answer_to(address, b"GET /healthz HTTP/1.1\r\n\r\n" + POST + b"cookie: ", b"a").count(b"HTTP/1.1") == 1


@pytest.mark.parametrize("repeated", [b"", b" "], ids=["stalled", "trickling"])
def test_a_slow_body_is_refused(address, repeated):
    answer = answer_to(address, POST + b"content-length: 100000\r\n\r\n{", repeated)
    assert answer.startswith(b"HTTP/1.1 408") and b"too slowly" in answer


def test_a_body_that_keeps_coming_may_take_longer_than_a_pause_or_the_keep_alive_time(address):
    start = POST + b"connection: close\r\ncontent-length: 300000\r\n\r\n"
    assert answer_to(address, start, b" " * 10_000).startswith(b"HTTP/1.1 401")


def test_a_refused_body_is_not_read_for_ever(address):
    assert answer_to(address, POST + b"content-length: 9999999999\r\n\r\n", b" ").startswith(b"HTTP/1.1 413")


def test_deep_json_and_a_form_of_too_many_fields_are_refused_with_the_cause(desk_with):
    desk = desk_with(shop=False)
    headers = desk.auth | {"content-type": "application/json"}
    nested = desk.http.put("/api/v1/auto-send", content=b"[" * 200_000, headers=headers)
    crowded = desk.http.post("/sign-in", data={f"field{number}": "" for number in range(1001)})
    assert (nested.status_code, "nested too deeply" in nested.text) == (422, True)
    assert (crowded.status_code, "1000" in crowded.text) == (422, True)
