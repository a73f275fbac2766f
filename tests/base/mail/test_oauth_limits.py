import itertools
import socket
import threading
import time
from contextlib import suppress

import pytest

from ticket_agent.base.mail.accounts import MailError, OAuth


@pytest.mark.parametrize(
    ("start", "repeated", "seconds", "cause"),
    [
        (b"HTTP/1.1 200 OK\r\n\r\n", b" " * 100_000, 15, "more than 256 KiB"),
        (b"HTTP/1.1 200 OK\r\n\r\n", b" ", 0.2, "did not answer within"),
        (b"HTTP/1.1 200 OK\r\nServer: ", b"a", 0.2, "did not answer within"),
    ],
    ids=["endless", "trickling body", "trickling header"],
)
def test_a_token_server_cannot_answer_without_end(monkeypatch, start, repeated, seconds, cause):
    def answer():
        with server.accept()[0] as connection, suppress(OSError):
            connection.recv(4096)
            for piece in itertools.chain([start], itertools.repeat(repeated)):
                connection.sendall(piece)
                time.sleep(0.01)

    monkeypatch.setattr("ticket_agent.base.mail.accounts.OAUTH_SECONDS", seconds)
    with socket.create_server(("127.0.0.1", 0)) as server, pytest.raises(MailError, match=cause):
        threading.Thread(target=answer, daemon=True).start()
        OAuth(f"http://127.0.0.1:{server.getsockname()[1]}/token", "desk", "secret").access_token()
