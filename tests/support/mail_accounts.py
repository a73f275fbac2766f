"""What the test IMAP and SMTP servers share: one account, a certificate authority and an OAuth token server."""

import json
import secrets
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import trustme

from ticket_agent.base.mail.accounts import OAuth

USER = "help@example.org"
PASSWORD = "correct-horse-battery"
CLIENT_ID, CLIENT_SECRET = "desk", "client-secret-value"
AUTHORITY = trustme.CA()
# Not for "localhost", so that a test can connect under a name that the certificate lacks.
CERTIFICATE = AUTHORITY.issue_cert("127.0.0.1")


def write_ca_file(folder):
    AUTHORITY.cert_pem.write_to_path(folder / "ca.pem")
    return folder / "ca.pem"


class TokenServer:
    """Rotates the refresh token at each use. `valid` holds the access tokens: clear it to revoke them."""

    def __init__(self):
        self.valid, self.requests = set(), []
        self.refresh_token = "first-refresh-token"
        self.expires_in = 3600
        tokens = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                self.answer(
                    *tokens._grant(dict(parse_qsl(self.rfile.read(int(self.headers["content-length"])).decode())))
                )

            def do_GET(self):
                known = dict(parse_qsl(urlsplit(self.path).query)).get("access_token") in tokens.valid
                self.answer(*((200, {"email": USER}) if known else (401, {"error": "invalid_token"})))

            def answer(self, status, content):
                body = json.dumps(content).encode()
                self.send_response(status)
                self.send_header("content-type", "application/json")
                self.send_header("content-length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        self._http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._http.server_port}/token"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()

    def oauth(self, **changes):
        usual = {"client_id": CLIENT_ID, "client_secret": CLIENT_SECRET, "refresh_token": self.refresh_token}
        return OAuth(self.url, **(usual | changes))

    def _grant(self, form):
        self.requests.append(form)
        if (form.get("client_id"), form.get("client_secret")) != (CLIENT_ID, CLIENT_SECRET):
            return 401, {"error": "invalid_client", "error_description": f"Wrong secret {form.get('client_secret')}"}
        answer = {"access_token": secrets.token_hex(16), "token_type": "Bearer", "expires_in": self.expires_in}
        if form["grant_type"] == "refresh_token":
            if form["refresh_token"] != self.refresh_token:
                return 400, {"error": "invalid_grant"}
            self.refresh_token = answer["refresh_token"] = secrets.token_hex(16)
        self.valid.add(answer["access_token"])
        return 200, answer
