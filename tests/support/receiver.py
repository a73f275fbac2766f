"""The team's own system, which takes replies at REPLY_URL."""

import json
import threading
from collections import deque
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECRET = "whsec_cmVjZWl2ZXItc2VjcmV0LWZvci10ZXN0cy0wMTIzNDU="


@dataclass
class Post:
    headers: dict
    body: bytes
    status: int
    path: str

    @property
    def id(self):
        return self.headers["webhook-id"]

    @property
    def data(self):
        return json.loads(self.body)["data"]


class Receiver(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/replies"
        self.posts = []
        # Answers to the next posts, each a status or (status, headers); after those, `status`.
        self.script = deque()
        self.status = 200
        self.open = threading.Event()
        self.open.set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.open.set()
        self.shutdown()
        self.server_close()

    def texts(self, ticket=None):
        return [
            post.data["text"] for post in self.posts if post.status == 200 and ticket in (None, post.data["ticket"])
        ]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        answer = self.server.script.popleft() if self.server.script else self.server.status
        status, headers = answer if isinstance(answer, tuple) else (answer, {})
        self.server.posts.append(
            Post({name.lower(): value for name, value in self.headers.items()}, body, status, self.path)
        )
        self.server.open.wait()
        self.send_response(status)
        for name, value in {"content-length": "0", **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass
