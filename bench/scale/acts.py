"""The console's forms that `routes` leaves. Each setting is put back, so later rounds find the same shop."""

import re
import uuid
from urllib.parse import unquote

from bench import catalogue
from bench.scale.routes import Round
from bench.scale.shop import COPIES, REVIEWED
from tests.support.mail_accounts import USER
from tests.support.mails import mail
from tests.support.waiting import wait_for
from ticket_agent.review.queue import PAGE_SIZE
from web.base.console_auth import Staff
from web.base.rendering import TOAST_COOKIE

# Timed like the others, and shown apart: their time is by design that of something else, or they are no daily work.
APART = {
    "POST /sign-in": "a password hash",
    "POST /welcome/{secret}": "a password hash",
    "POST /settings/data/release": "once after a restore",
    "POST /api/v1/sending/release": "once after a restore",
    "POST /settings/channels/shadow/off": "once, when going live",
    "POST /setup/articles": "an upload",
    "POST /setup/past-mail": "an upload",
    "POST /setup/connect/{name} model": "a call to the model",
    "POST /setup/connect/{name} webhook": "a call to another server",
}
PASSWORD = "only for the benchmark"


class Acts(Round):
    def parts(self):
        return (
            self._one_ticket,
            self._customer,
            self._colleague,
            self._administration,
            self._deadlines,
            self._backtests,
            self._set_up,
            self._repairs,
        )

    def post(self, path, variant="", uploads=None, cookie=None, **form):
        return self.watch.post(path, data=form, files=uploads, headers=cookie or self.cookie, variant=variant)

    def act(self, ticket, act, **form):
        """On the ticket as it now is, and waits for the worker's part."""
        answer = self.post(f"/tickets/{ticket}/{act}", revision=self._revision(ticket), **form)
        self.shop.wait_until_idle()
        return answer

    def _revision(self, ticket):
        return self.shop.value("SELECT revision FROM tickets WHERE id = CAST(:id AS uuid)", id=ticket)

    def _newest(self, table):
        return self.shop.value(f"SELECT max(id) FROM {table}")

    def _one_ticket(self):
        ticket = self.shop.waiting_ticket()
        self.page(f"/tickets/{ticket}")
        for act, form in (
            ("leave", {}),
            ("assign", {"to": self.staff.user.id}),
            ("snooze", {"until": "tomorrow"}),
            ("snooze", {}),
            ("take-over", {"taken": True}),
            ("take-over", {}),
            ("files", {"uploads": {"uploads": ("label.pdf", bytes(100_000), "application/pdf")}}),
        ):
            self.act(ticket, act, **form)
        self.act(ticket, f"files/{self._newest('attachments')}/remove")
        fork = self.act(ticket, f"history/{self.api.checkpoints(ticket)[1]['id']}/fork", instruction="Be brief.")
        self.act(ticket, f"forks/{fork.headers['location'].rpartition('/')[2]}/adopt")
        self.act(ticket, "spam", block=True)
        self._reopen([ticket])

        edited = self.shop.waiting_ticket()
        self.api.decide(edited, text="Please ask in one of our shops.")
        self.act(edited, "verdict", reworded=False)

    def _customer(self):
        address = f"{uuid.uuid4().hex}@{uuid.uuid4().hex}.example"
        mailed = self.api.mail(mail(f"{self.question} I want to talk to a person.", address))
        ticket = self.api.write(self.question, customer={"email": address})
        self.shop.wait_until_idle()
        self.act(mailed, "verify")
        self.act(mailed, "recipients", requester=address, cc="ben@example.com")
        self.act(ticket, "lookups", tool="order", **{"order.order": "A-1001"})
        self.act(ticket, f"memories/{self.api.ticket(ticket)['messages'][0]['id']}/forget")
        self.orders.script.append((500, {}))
        self.act(ticket, "actions", tool="refund", **{"refund.order": "A-1001", "refund.amount": 5})
        self.act(ticket, f"actions/{self.unknown_action(ticket)}", happened=False)
        self.post("/settings/data/export", email=address)
        self.post("/settings/data/erase", email=address)

    def _colleague(self):
        """Joins, is given a page of tickets, and leaves."""
        person = {"email": f"{uuid.uuid4().hex}@example.org", "name": "Sam"}
        self.post("/settings/people", role="reviewer", **person)
        user = self._newest("users")
        link = re.search(r"/welcome/[\w-]+", self.post(f"/settings/people/{user}/link").text)[0]
        self.post(link, password=PASSWORD, **person)
        secret = self.post("/sign-in", password=PASSWORD, **person).cookies[self.cookie_name]
        self.post("/sign-out", cookie=self.headers_of(Staff(None, secret)))

        # The same few in every round, since the others need untouched ones.
        most_worn = f"SELECT id FROM tickets WHERE status = 'review' AND {COPIES} ORDER BY revision DESC, number"
        tickets = self.shop.value(f"SELECT array_agg(id::text) FROM ({most_worn} LIMIT {PAGE_SIZE}) page")
        for act in ("close", "spam", "assign"):
            picked = [f"{ticket}:{self._revision(ticket)}" for ticket in tickets]
            answer = self.post(f"/bulk/{act}", f"{act}, {PAGE_SIZE} tickets", picked=picked, assign_to=user)
            toast = unquote(answer.cookies[TOAST_COOKIE])
            assert f'"{PAGE_SIZE} tickets' in toast, toast
            self.shop.wait_until_idle()
            if act != "assign":
                self._reopen(tickets)
        self.post(f"/settings/people/{user}", role="reviewer", active=False)

    def _reopen(self, tickets):
        for ticket in tickets:
            self.post(f"/tickets/{ticket}/undo", "reopen", revision=self._revision(ticket))
        self.shop.wait_until_idle()

    def _administration(self):
        name = uuid.uuid4().hex
        for path, form in (
            ("categories", {"name": "origin", "policy": "auto", "percent": 1}),
            ("categories", {"name": "origin", "policy": "auto", "percent": 0}),
            ("categories/stop", {"stopped": True}),
            ("categories/stop", {"stopped": False}),
            ("guidance", {"guidance": "Be brief."}),
            ("guidance", {}),
            ("autonomy", {"percent": 5, "categories": REVIEWED}),
            ("tokens", {"name": name, "role": "viewer"}),
            ("channels/test", {"channel": "webhook"}),
        ):
            self.post(f"/settings/{path}", **form)
        self.post("/settings/tokens/take-over", token=self._newest("api_tokens"))
        self.post("/settings/tokens/revoke", name=name)
        with_id = self.cookie | {"x-post-id": name}
        self.post("/settings/channels/shadow/on", cookie=with_id)
        self.post("/posts/outcome", cookie=with_id)
        self.page("/settings/channels/shadow")
        self.post("/settings/channels/shadow/off")
        # Going live has marked every ticket in review, and later rounds expect them as they were.
        self.shop.forget_going_live()
        for path, form, ending in (
            ("rules", {"field": "subject", "pattern": name, "action": "spam"}, "remove"),
            ("saved-replies", {"name": name, "text": "Thank you."}, "remove"),
            ("incidents", {"categories": ["origin"], "hours": 1, "text": "Parcels are late."}, "end"),
        ):
            self.post(f"/settings/{path}", **form)
            self.post(f"/settings/{path}/{self._newest(path.replace('-', '_'))}/{ending}")
        self.shop.hold_sending()
        self.post("/settings/data/release")

    def _deadlines(self):
        """To a week of office hours, and back to one day. Each moves the deadline of every ticket in review."""
        latest = "SELECT max(due_at - waiting_since) FROM tickets WHERE status = 'review' AND NOT escalated"
        soonest = latest.replace("max", "min")
        for days, opens, closes, target in ((5, "09:00", "17:00", 40), (7, "00:00", "00:00", 24)):
            form = dict.fromkeys(["urgent", "high", "normal", "low"], target)
            for day in range(days):
                form |= {f"open_{day}": "on", f"opens_{day}": opens, f"closes_{day}": closes}
            self.post("/settings/deadlines", zone="UTC", **form)
            moved = f"({soonest}) > '2 days'" if days == 5 else f"({latest}) = '1 day'"
            wait_for(lambda: self.shop.value(f"SELECT {moved}"), 120)  # noqa: B023

    def _backtests(self):
        for path, form in (
            ("/policy", {"name": REVIEWED[0], "policy": "auto", "percent": 90}),
            ("/guidance", {"guidance": "Be brief."}),
            ("/article", {"title": "Gift cards", "text": "We sell them.", "status": "published"}),
            ("", {"categories": REVIEWED}),
        ):
            planned = self.post(f"/backtests{path}", **form).headers["location"]
        for act in ("start", "cancel"):
            self.post(f"{planned}/{act}")

    def _set_up(self):
        name = uuid.uuid4().hex
        rows = "".join(f"voucher-{n},Voucher {n},It lasts {n} months. Quote {name}.,Vouchers\n" for n in range(20))
        self.post("/setup/articles", uploads={"uploads": ("articles.csv", f"id,title,body,section\n{rows}")})
        self.post("/setup/categories", accepted=0, section0="Vouchers", name0="Vouchers", description0="Vouchers")
        assert self.shop.value("SELECT count(*) FROM categories WHERE name = 'Vouchers'")
        self.post("/settings/categories/remove", name="Vouchers")
        # The environment fixes both, so they are tried, and the workers are not restarted.
        for connection in ("model", "webhook"):
            self.post(f"/setup/connect/{connection}", connection)

        (question, category), mails = catalogue.examples()[0], []
        for customer in (f"{name}-{n}@example.com" for n in range(10)):
            mails.append(mail(question, customer, id=f"<{customer}>", date="1 Jan 2020 10:00 +0000"))
            answer = {"to": customer, "in_reply_to": f"<{customer}>", "date": "1 Jan 2020 11:00 +0000"}
            mails.append(mail("Yes.", USER, id=f"<answer-{customer}>", **answer))
        files = [("uploads", (f"{n}.eml", raw)) for n, raw in enumerate(mails)]
        self.post("/setup/past-mail", uploads=files, staff=USER)
        self.post("/setup/sample")
        wait_for(lambda: not self.shop.value("SELECT count(*) FROM backtest_cases WHERE status = 'running'"), 300)
        self.post(
            re.search(r"/setup/labels/[\w-]{36}", self.page("/setup/labels", "sample").text)[0], category=category
        )
        self.post("/setup/past-mail/take-back", number=self._newest("mail_imports"))
        self.post("/setup/start", shadow=False, question=self.question)

    def _repairs(self):
        self.post("/recalls", preface="We were wrong.", **self.withdraw_article())
        self.shop.wait_until_idle()
        self.fail_tickets()
        self.post("/recalls/rerun")
