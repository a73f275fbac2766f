import json
import uuid

from ticket_agent.channels.signing import signed_headers

ANA = {"email": "ana@example.com"}


class Api:
    """What an outside program does, over any httpx client."""

    def __init__(self, http, token, webhook_secret):
        self.http, self.webhook_secret = http, webhook_secret
        self.auth = {"authorization": f"Bearer {token}"}

    def webhook(self, body, webhook_id=None):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        headers = signed_headers(self.webhook_secret, webhook_id or uuid.uuid4().hex, body)
        return self.http.post("/webhooks/tickets", content=body, headers=headers)

    def write(self, text, conversation=None, customer=ANA, **more):
        answer = self.webhook({"conversation": conversation, "customer": customer, "text": text, **more})
        assert answer.status_code == 202, answer.text
        return answer.json()["id"]

    def mail(self, raw):
        answer = self.http.post("/webhooks/email", content=raw, headers=self.auth | {"content-type": "message/rfc822"})
        assert answer.status_code == 202, answer.text
        return answer.json()["id"]

    def call(self, method, path, body=None):
        return self.http.request(method, f"/api/v1{path}", json=body, headers=self.auth)

    def read(self, path):
        answer = self.call("GET", path)
        assert answer.status_code == 200, answer.text
        return answer.json()

    def ticket(self, ticket):
        return self.read(f"/tickets/{ticket}")

    def status(self, ticket):
        return self.ticket(ticket)["status"]

    def tickets(self, status=""):
        page = self.read(f"/tickets?status={status}")
        found = page["items"]
        while page["next"]:
            page = self.read(page["next"].removeprefix("/api/v1"))
            found += page["items"]
        return found

    def checkpoints(self, ticket):
        return self.read(f"/tickets/{ticket}/checkpoints")["items"]

    def start_backtest(self):
        return self.call("POST", f"/backtests/{self.call('POST', '/backtests', {}).json()['id']}/start")

    def decide(self, ticket, action="approve", **more):
        body = {"revision": self.ticket(ticket)["revision"], "action": action, **more}
        return self.call("POST", f"/tickets/{ticket}/decision", body)

    def reply(self, ticket, text, **more):
        body = {"revision": self.ticket(ticket)["revision"], "text": text, **more}
        return self.call("POST", f"/tickets/{ticket}/replies", body)
