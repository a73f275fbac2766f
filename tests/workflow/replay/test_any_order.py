"""Random acts in random order, with the worker's steps among them."""

import random

import pytest

from tests.support.shop import COMPLAINT, REFUND, SHIPPING

STEPS = 80


class Walk:
    def __init__(self, desk, receiver, seed):
        self.desk, self.receiver, self.chance = desk, receiver, random.Random(seed)
        self.conversations, self.forks, self.claims, self.history = {}, [], [], {}
        # The texts that were approved and that no customer message has overtaken, by ticket.
        self.approved = {}
        self.checked = self.adopted = 0

    def write(self, _):
        conversation = self.chance.choice("ab")
        ticket = self.desk.write(self.chance.choice([SHIPPING, REFUND, COMPLAINT]), conversation)
        self.conversations[ticket], self.approved[ticket] = conversation, []

    def decide(self, ticket):
        seen = self.desk.ticket(ticket)
        action, text = self.chance.choice(["approve"] * 3 + ["redraft", "close"]), self.chance.choice([None, "By hand"])
        stale = self.chance.random() < 0.2
        answer = self.desk.decide(ticket, action, text=text, revision=seen["revision"] - stale)
        assert not (stale and answer.is_success)
        if answer.is_success and action == "approve":
            self.approved[ticket].append(text or seen["draft"]["text"])

    def fork(self, ticket):
        if checkpoints := self.desk.checkpoints(ticket):
            values = self.chance.choice(
                [{}, {}, {"category": "shipping"}, {"sources": ["password"]}, {"text": SHIPPING}]
            )
            body = {"checkpoint": self.chance.choice(checkpoints[-6:])["id"], "values": values}
            self.forks.append(
                f"/tickets/{ticket}/forks/{self.desk.call('POST', f'/tickets/{ticket}/forks', body).json()['id']}"
            )
            self.desk.run_dry_runs()

    def adopt(self, _):
        if self.forks:
            self.adopted += self.desk.call("POST", f"{self.chance.choice(self.forks[-2:])}/adopt").is_success

    def stall(self, _):
        self.desk.pass_time()
        self.claims += self.desk.claim()

    def work(self, _):
        self.desk.pass_time()
        self.desk.run(self.claims + self.desk.claim())
        self.claims = self.claims[-1:]

    def deliver(self, _):
        self.desk.pass_time()
        self.desk.deliver()

    def check(self):
        for post in self.receiver.posts[self.checked :]:
            assert post.data["text"] in self.approved[post.data["ticket"]], "A reply left without a fresh decision."
            self.approved[post.data["ticket"]].remove(post.data["text"])
        self.checked = len(self.receiver.posts)
        for ticket in self.conversations:
            before, self.history[ticket] = self.history.get(ticket, []), self.desk.checkpoints(ticket)
            assert self.history[ticket][: len(before)] == before, "Stored history changed."


@pytest.mark.parametrize("seed", range(3))
def test_nothing_leaves_without_a_fresh_decision_and_history_only_grows(desk, receiver, seed):
    desk.call("PUT", "/categories/shipping/policy", {"policy": "review"})
    walk = Walk(desk, receiver, seed)
    walk.write(None)
    acts = {walk.write: 2, walk.decide: 4, walk.fork: 3, walk.adopt: 3, walk.stall: 1, walk.work: 1, walk.deliver: 1}
    for act in walk.chance.choices(list(acts), list(acts.values()), k=STEPS):
        act(walk.chance.choice(list(walk.conversations)))
        if walk.chance.random() < 0.5:
            walk.work(None)
            walk.deliver(None)
        walk.check()
    assert min(len(receiver.posts), walk.adopted) > 0
