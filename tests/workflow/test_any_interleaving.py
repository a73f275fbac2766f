"""Customers, staff, admins, workers and a failing receiver act in a seeded order. Each status must stay true."""

import random
from collections import Counter, defaultdict
from dataclasses import dataclass
from html import unescape

import pytest
from sqlalchemy import select

from tests.support.console import Console
from tests.support.shop import ARTICLES, REFUND, SHIPPING
from ticket_agent.storage.models.outbox import OutboxItem

AUTOMATIC = ARTICLES["delivery-time"][1]
# With 500 the receiver has taken the reply and then failed. With the others it has refused it.
TAKEN = (200, 500)


@dataclass
class Approval:
    ticket: str
    revision: int
    text: str
    # What the page promised would happen to the reply: "posted", "readable" or "nothing".
    promise: str
    taken_back: bool = False


class Shop:
    def __init__(self, desks, receiver, chance):
        self.desks, self.receiver, self.chance = desks, receiver, chance
        self.console = Console(desks[True])
        self.has_receiver, self.shadow = True, False
        self.tickets, self.pages, self.approvals, self.claimed = {}, [], [], []
        self.happened = Counter()

    @property
    def desk(self):
        return self.desks[self.has_receiver]

    def customer_writes(self):
        name = f"c{max(len(self.tickets) - self.chance.randrange(3), 0)}"
        self.tickets[name] = self.desk.write(self.chance.choice([REFUND, REFUND, SHIPPING]), name, {"id": name})

    def staff_open_a_page(self):
        ticket = self.chance.choice([*self.tickets.values()][-3:])
        self.pages = [*self.pages[-2:], (ticket, self.console.form(f"/tickets/{ticket}", 'id="decision"'))]

    def staff_send(self):
        if not self.pages or self.chance.random() < 0.7:
            self.staff_open_a_page()
        ticket, form = self.pages[-1] if self.chance.random() < 0.8 else self.chance.choice(self.pages)
        # Staff often send a reply that has returned to review again, unchanged.
        came_back = form["text"].startswith("Reply") and self.chance.random() < 0.7
        text = form["text"] if came_back else f"Reply {len(self.approvals)}"
        shown = int(form["revision"]), form["shadow"] == "true"
        is_stale = shown != (self.desk.ticket(ticket)["revision"], self.shadow)
        is_stale |= "promised_receiver" in form and not self.has_receiver
        post = {"post_id": str(self.chance.random()), **form, "text": text}
        answer = self.console.post(f"/tickets/{ticket}/send", **post)
        assert answer.status_code in ((409,) if is_stale else (303, 409)), answer.text
        self.happened["stale page"] += is_stale
        if answer.status_code == 303:
            promise = "nothing" if self.shadow else "posted" if self.has_receiver else "readable"
            self.approvals.append(Approval(ticket, shown[0] + 1, text, promise))
            self.happened[promise] += 1
            # The browser repeats the post, as it would if the response were lost.
            assert self.console.post(f"/tickets/{ticket}/send", **post).status_code == 303
            assert self.desk.ticket(ticket)["revision"] == shown[0] + 1

    def staff_close(self):
        if self.pages:
            ticket, form = self.chance.choice(self.pages)
            assert self.console.post(f"/tickets/{ticket}/close", **form).status_code in (303, 409)

    def staff_take_back(self):
        for approval in self.approvals[-3:][:: self.chance.choice([1, -1])][:1]:
            act, though_left = self.chance.choice([("undo", False), ("withdraw", False), ("withdraw", True)])
            fields = {"revision": approval.revision, "though_left": though_left}
            answer = self.console.post(f"/tickets/{approval.ticket}/{act}", **fields)
            assert answer.status_code in (303, 409)
            if answer.status_code == 303 and not though_left:
                approval.taken_back = True
                self.happened["taken back"] += 1

    def admin_switches_shadow_mode(self):
        self.shadow = not self.shadow and self.chance.random() < 0.3
        assert self.desk.call("PUT", "/sending/shadow", {"on": self.shadow}).status_code == 204

    def admin_restarts_with_or_without_the_address(self):
        self.has_receiver = not self.has_receiver or self.chance.random() < 0.7
        self.console.desk = self.desk

    def worker_runs(self):
        self.desk.pass_time()
        self.desk.run()

    def worker_claims_deliveries(self):
        """Deliveries that the worker claimed earlier are still in flight, though their leases have run out."""
        self.desk.pass_time()
        claimed = self.desk.claim_deliveries()
        assert not (claimed and self.shadow)
        self.claimed.append((self.desk, claimed))

    def worker_delivers(self, status=None):
        self.receiver.status = status or self.chance.choice([200, 200, 500, 500, 503, 503, 410])
        if self.chance.random() < 0.8:
            self.worker_claims_deliveries()
        while self.claimed:
            desk, deliveries = self.claimed.pop(self.chance.choice([0, -1]))
            desk.deliver(deliveries)

    def check(self):
        with self.desk.database.reading() as session:
            items = session.scalars(select(OutboxItem).filter_by(kind="reply")).all()
        taken, confirmed = defaultdict(set), set()
        for post in self.receiver.posts:
            if post.status in TAKEN:
                taken[post.data["ticket"], post.data["text"]].add(post.id)
            if post.status == 200:
                confirmed.add(post.id)
        for (ticket, text), ids in taken.items():
            theirs = [one for one in self.approvals if (one.ticket, one.text) == (ticket, text)]
            standing = [one for one in theirs if one.promise != "nothing" and not one.taken_back]
            assert text == AUTOMATIC or 1 <= len(ids) <= len(standing), "sent without authority, or twice"
            mine = [item for item in items if (str(item.ticket_id), item.text) == (ticket, text)]
            assert any(item.may_have_left for item in mine), "the receiver has a reply that we say has not left"
        promises = {(one.ticket, one.revision): one for one in self.approvals}
        for item in (item for item in items if item.state == "delivered"):
            approval = promises.get((str(item.ticket_id), item.revision))
            assert item.actor is None or (approval.promise != "nothing" and not approval.taken_back)
            if item.channel != "polling" or (approval and approval.promise == "posted"):
                assert f"msg_{item.delivery_id.hex}" in confirmed, "delivered, but the receiver never said so"
        for ticket in [*self.tickets.values()][-3:]:
            self._check_status(self.desk.ticket(ticket), [item for item in items if str(item.ticket_id) == ticket])

    def _check_status(self, shown, items):
        delivered = [item for item in items if item.state == "delivered"]
        in_transcript = {message["text"] for message in shown["messages"] if message["author"] != "customer"}
        assert in_transcript == {item.text for item in delivered}
        asked = self.desk.value(f"SELECT asked_revision FROM tickets WHERE id = '{shown['id']}'")
        if shown["status"] == "answered":
            assert any(item.revision >= asked for item in delivered)
        if shown["status"] == "sending":
            assert any(item.state == "pending" for item in items)
        assert (shown["status"] == "queued") == bool(self.desk.count(f"runs WHERE ticket_id = '{shown['id']}'"))

    def settle(self):
        self.has_receiver = True
        self.worker_delivers(200)
        self.desk.work()
        self.check()
        assert {ticket["status"] for ticket in self.desk.tickets()} <= {"review", "answered", "closed"}
        # Whatever happened to a reply that staff approved, its text is on the ticket's page.
        for ticket in self.tickets.values():
            page = unescape(self.console.get(f"/tickets/{ticket}").text)
            for approval in self.approvals:
                assert approval.ticket != ticket or approval.text in page


STEPS = {
    Shop.customer_writes: 3,
    Shop.staff_open_a_page: 1,
    Shop.staff_send: 7,
    Shop.staff_close: 1,
    Shop.staff_take_back: 2,
    Shop.admin_switches_shadow_mode: 1.5,
    Shop.admin_restarts_with_or_without_the_address: 1.5,
    Shop.worker_runs: 10,
    Shop.worker_claims_deliveries: 1,
    Shop.worker_delivers: 6,
}


@pytest.mark.parametrize("seed", range(3))
def test_the_stated_status_is_what_the_receiver_got(desk_with, receiver, seed):
    chance = random.Random(seed)
    desks = {True: desk_with(), False: desk_with(shop=False, reply_url=None)}
    desks[True].auth = desks[False].auth
    shop = Shop(desks, receiver, chance)
    for step in [Shop.customer_writes, *chance.choices([*STEPS], [*STEPS.values()], k=250)]:
        print(step.__name__)
        step(shop)
        shop.check()
    shop.settle()
    assert all(shop.happened[kind] for kind in ("stale page", "posted", "taken back")), shop.happened
    assert {200, 500} <= {post.status for post in receiver.posts}
