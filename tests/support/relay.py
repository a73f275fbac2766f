"""Stands between the product and the test's own Postgres, and spoils the connection that next carries a word."""

import socket
import threading
from contextlib import suppress

from sqlalchemy import make_url

from ticket_agent.operations.stack.network import LOOPBACK


class Relay:
    def __init__(self, database_url):
        self._server = make_url(database_url)
        self._listener = socket.create_server((LOOPBACK, 0))
        self._sockets, self._trap = [self._listener], None
        plain = {"sslmode": "disable", "gssencmode": "disable"}
        through = self._server.set(host=LOOPBACK, port=self._listener.getsockname()[1], query=plain)
        self.url = through.render_as_string(hide_password=False)
        threading.Thread(target=self._accept, daemon=True).start()

    def go_silent_at(self, word):
        """The statement is taken, and nothing comes of it."""
        self._trap = word, False

    def lose_the_answer_to(self, word):
        """The server gets the statement, and the client a closed connection."""
        self._trap = word, True

    def close(self):
        for one in self._sockets:
            with suppress(OSError):
                one.shutdown(socket.SHUT_RDWR)
            one.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, server = self._listener.accept()[0], self._connect()
                self._sockets += [client, server]
                for ends in ((client, server), (server, client)):
                    threading.Thread(target=self._pass_on, args=ends, daemon=True).start()

    def _connect(self):
        if "host" not in self._server.query:
            return socket.create_connection((self._server.host, self._server.port))
        server = socket.socket(socket.AF_UNIX)
        server.connect(f"{self._server.query['host']}/.s.PGSQL.5432")
        return server

    def _pass_on(self, source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                if (trap := self._trap) and trap[0].encode() in data:
                    self._trap = None
                    if trap[1]:
                        source.shutdown(socket.SHUT_RDWR)
                        target.sendall(data)
                    return
                target.sendall(data)
