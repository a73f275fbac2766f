"""One round through every API route and console page, on tickets that no earlier round has touched."""

import hmac
import io
import itertools
import json
import time
import uuid
from functools import partial
from urllib.parse import urlencode

from PIL import Image

from bench import catalogue
from tests.support.api import Api
from tests.support.mails import mail
from tests.support.waiting import wait_for
from ticket_agent.base.reasons import Why
from ticket_agent.storage.accounts.links import issue_link

PROVIDER_SECRET = "for-the-benchmark"
LISTS = ["mine", "unassigned", "snoozed", "failed", "all"]
SEARCHES = {"common word": "the", "two words": "kettle warranty", "unfinished word": "war", "no match": "zzzzzz"}
PLAIN_PAGES = [
    "/articles",
    "/articles/edit",
    "/backtests",
    "/setup",
    "/setup/labels",
    "/sign-in",
    "/healthz",
    "/readyz",
]
SETTINGS_PAGES = (
    "audit autonomy categories channels data deadlines guidance incidents people rules saved-replies tokens"
)
SETUP_PAGES = "articles categories model channel past-mail colleagues start"

_serial = itertools.count(time.time_ns() // 1000)


class Round:
    def __init__(self, shop, watch, staff, orders, number):
        self.shop, self.watch, self.staff, self.orders = shop, watch, staff, orders
        self.api = Api(watch, shop.api.auth["authorization"].split()[1], shop.api.webhook_secret)
        self.cookie_name = f"ticket_agent_{shop.up.port}"
        self.cookie = self.headers_of(staff)
        self.question = catalogue.tickets(1, seed=number)[0]
        self.article = shop.cited_article()

    def parts(self):
        return self._lists, self._ticket, self._mail, self._history, self._tools, self._bulk_work, self._settings

    def go(self):
        for part in self.parts():
            part()
            # What a request sets off is not the next one's cost.
            self.shop.wait_until_idle()

    def page(self, path, variant="", **query):
        return self.watch.request("GET", path, params=query or None, headers=self.cookie, variant=variant)

    def headers_of(self, staff):
        return {"cookie": f"{self.cookie_name}={staff.secret}", "x-csrf-token": staff.csrf_token}

    def unknown_action(self, ticket):
        def unknown():
            return [one for one in self.api.read(f"/tickets/{ticket}/actions")["items"] if one["outcome"] == "unknown"]

        return wait_for(unknown)[0]["id"]

    def withdraw_article(self):
        """Returns the version that can now be recalled."""
        version = self.shop.value("SELECT version FROM articles WHERE id = :id", id=self.article)
        edit = {
            "id": self.article,
            "title": f"Withdrawn {self.article}",
            "text": f"Edit {version}",
            "status": "published",
        }
        self.watch.post("/articles/edit", data=edit, headers=self.cookie)
        return {"article": self.article, "version": version}

    def fail_tickets(self):
        failed = "UPDATE tickets SET failure = CAST(:why AS jsonb) WHERE id = CAST(:id AS uuid) RETURNING id"
        why = json.dumps(Why.MODEL_FAILED(model="stand-in", cause="was down"))
        for _ in range(5):
            self.shop.value(failed, why=why, id=self.shop.waiting_ticket())

    def _lists(self):
        self.page("/")
        for view in LISTS:
            self.page("/", view, view=view)
        self.page("/", "filtered", view="all", category="origin", priority="urgent")
        self.page("/", "page 20", page=20)
        for (name, words), view in itertools.product(SEARCHES.items(), ["review", "all"]):
            self.page("/", f"search in {view}, {name}", view=view, search=words)
        for days in (7, 30, 90):
            self.page("/insights", f"{days} days", days=days)
        self.page(f"/insights/gaps/{wait_for(lambda: self.shop.value('SELECT max(gap) FROM reviews'))}")
        self.page("/review")
        self.page("/articles", "search by title", words="kettle")
        self.page("/articles", "search by question", ask=self.question)
        self.page("/articles/choices", "search", form="decision", words="timer")
        self.page("/settings/audit", "settings only", about="settings")
        self.page("/settings/audit", "search by person", actor="nobody")
        self.page("/settings/data", "search for a customer", email="original-1@example.com")
        for status in ("", "review"):
            self.api.read(f"/tickets?status={status}")
        self.watch.request("GET", "/metrics", headers=self.api.auth)

    def _ticket(self):
        ticket = self.shop.waiting_ticket()
        self.page(f"/tickets/{ticket}")
        self.page(f"/tickets/{ticket}/messages/{self.api.ticket(ticket)['messages'][0]['id']}")
        self.watch.post(f"/tickets/{ticket}/pulse?present=true", headers=self.cookie)
        self.watch.post(f"/tickets/{ticket}/notes", data={"note": "Seen"}, headers=self.cookie)
        self.api.call("POST", f"/tickets/{ticket}/events/link")
        self.api.call("GET", f"/tickets/{ticket}/events?seconds=0")
        self.api.decide(ticket)
        self.shop.wait_until_idle()
        self.api.reply(ticket, "One more thing.")
        for act in ("close", "redraft", "send"):
            ticket = self.shop.waiting_ticket()
            self.watch.post(f"/tickets/{ticket}/{act}", data={"revision": 2, "text": "Yes."}, headers=self.cookie)
        self.watch.post(f"/tickets/{ticket}/undo", data={"revision": 3}, headers=self.cookie)

    def _mail(self):
        def new_mail(**more):
            """It waits for review, since nothing here sends mail."""
            return mail(
                f"{self.question} I want to talk to a person.", f"{uuid.uuid4().hex}@{uuid.uuid4().hex}.example", **more
            )

        Image.new("RGB", (1600, 1200), "teal").save(photo := io.BytesIO(), "JPEG")
        ticket = self.api.mail(new_mail(attach={"photo.jpg": ("image/jpeg", photo.getvalue())}))
        self.watch.post("/webhooks/email/postmark", json={"RawEmail": new_mail().decode()}, headers=self.api.auth)
        signed = {"timestamp": str(int(time.time())), "token": uuid.uuid4().hex}
        signed["signature"] = hmac.new(
            PROVIDER_SECRET.encode(), "".join(signed.values()).encode(), "sha256"
        ).hexdigest()
        self.watch.post("/webhooks/email/mailgun/mime", data=signed | {"body-mime": new_mail().decode()})
        event = {"event": "message_created", "id": next(_serial), "content": self.question, "message_type": "incoming"}
        event |= {
            "sender": {"id": next(_serial)},
            "account": {"id": 1},
            "conversation": {"id": next(_serial), "status": "open"},
        }
        self.watch.post(f"/webhooks/chatwoot?key={PROVIDER_SECRET}", content=json.dumps(event | {"private": False}))
        self.shop.wait_until_idle()

        stored = self.api.ticket(ticket)
        message, file = stored["messages"][0]["id"], stored["messages"][0]["attachments"][0]["id"]
        for path in (f"messages/{message}/original", f"files/{file}", f"files/{file}/thumbnail"):
            self.page(f"/tickets/{ticket}/{path}")
        self.api.call("GET", f"/tickets/{ticket}/files/{file}")
        confirmed = self.api.call("POST", f"/tickets/{ticket}/verification", {"revision": stored["revision"]}).json()
        self.api.call(
            "POST", f"/tickets/{ticket}/recipients", {"revision": confirmed["revision"], "requester": "ben@example.com"}
        )
        # Nothing here sends mail, so these replies wait until they are withdrawn.
        for withdraw in (
            partial(self.api.call, "POST", f"/tickets/{ticket}/withdrawal"),
            lambda body: self.watch.post(f"/tickets/{ticket}/withdraw", data=body, headers=self.cookie),
        ):
            self.shop.wait_until_idle()
            withdraw({"revision": self.api.decide(ticket, text="One moment.").json()["revision"]})
        self.watch.post(f"/tickets/{ticket}/dismiss", headers=self.cookie)

    def _history(self):
        ticket = self.shop.waiting_ticket()
        start = self.api.checkpoints(ticket)[1]["id"]
        fork = self.api.call("POST", f"/tickets/{ticket}/forks", {"checkpoint": start, "values": {}}).json()["id"]
        self.shop.wait_until_idle()
        for path in ("timeline", "forks", f"forks/{fork}"):
            self.api.read(f"/tickets/{ticket}/{path}")
        for path in ("history", f"history/{start}", f"history/{start}/fork", f"forks/{fork}"):
            self.page(f"/tickets/{ticket}/{path}")
        self.api.call("POST", f"/tickets/{ticket}/forks/{fork}/adopt")

    def _tools(self):
        customer = {"email": f"{uuid.uuid4().hex}@example.com"}
        self.api.call("POST", "/tickets", {"customer": customer, "text": self.question})
        ticket = self.api.write(self.question, customer=customer)
        self.shop.wait_until_idle()
        stored = self.api.ticket(ticket)
        self.api.read("/tools")
        self.api.call("POST", f"/tickets/{ticket}/lookups", {"tool": "order", "arguments": {"order": "A-1001"}})
        self.api.call("DELETE", f"/tickets/{ticket}/memories/{stored['messages'][0]['id']}")
        self.orders.script.append((500, {}))
        refund = {"revision": stored["revision"], "tool": "refund", "arguments": {"order": "A-1001", "amount": 5}}
        self.api.call("POST", f"/tickets/{ticket}/actions", refund)
        self.api.call("POST", f"/actions/{self.unknown_action(ticket)}/outcome", {"happened": False})
        self.shop.wait_until_idle()
        self.api.call("POST", "/customers/export", customer)
        self.api.call("POST", "/customers/erase", customer)

    def _bulk_work(self):
        finished = self.shop.value("SELECT min(id) FROM backtests")
        for path in ("", "/csv"):
            self.page(f"/backtests/{finished}{path}")
        for path in ("", "/tickets", "/csv"):
            self.api.call("GET", f"/backtests/{finished}{path}")
        planned = self.api.call("POST", "/backtests", {"tickets": 5}).json()["id"]
        for act in ("start", "cancel"):
            self.api.call("POST", f"/backtests/{planned}/{act}")

        wrong = self.withdraw_article()
        self.page("/articles/edit", "with versions", id=self.article)
        self.page("/recalls/new", **wrong)
        self.api.read(f"/recalls/replies?{urlencode(wrong)}")
        recall = self.api.call("POST", "/recalls", wrong).json()["id"]
        self.api.read(f"/recalls/{recall}")
        self.page(f"/recalls/{recall}")
        self.shop.wait_until_idle()
        self.page("/corrections")
        self.api.read("/corrections")
        unsent = [one for one in self.api.read(f"/recalls/{recall}")["items"] if one["correction"] == "in_review"]
        first, second = (f"/tickets/{one['ticket_id']}/forks/{one['id']}/dismiss" for one in unsent[:2])
        self.api.call("POST", first)
        self.watch.post(second, headers=self.cookie)
        self.shop.wait_until_idle()
        self.fail_tickets()
        self.api.call("POST", "/reruns")

    def _settings(self):
        for path in PLAIN_PAGES + [f"/settings/{name}" for name in SETTINGS_PAGES.split()]:
            self.page(path)
        for step in SETUP_PAGES.split():
            self.page(f"/setup/{step}", step)
        with self.shop.database.transaction() as session:
            link = issue_link(session, self.staff.user)
        self.page(link)
        for path in ("/categories", "/autonomy", "/sending/shadow"):
            self.api.read(path)
        self.api.call("PUT", "/categories/origin/policy", {"policy": "auto", "threshold": 0})
        self.api.call("PUT", "/autonomy", {"budget": 0.05, "categories": ["warranty"], "enabled": False})
        self.api.call("PUT", "/auto-send", {"stopped": False})
        self.api.call("PUT", "/sending/shadow", {"on": False})
        self.shop.hold_sending()
        self.api.call("POST", "/sending/release")
