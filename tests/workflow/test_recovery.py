"""Guarantees 2 and 3: nothing is stranded, and stale work cannot commit."""

from sqlalchemy import text

from tests.support.shop import REFUND, SHIPPING
from ticket_agent.workflow.runs import commit
from ticket_agent.workflow.runs.runner import ATTEMPTS


def test_a_claim_is_exclusive_until_its_lease_ends(desk):
    ticket = desk.write(SHIPPING)
    assert len(desk.claim()) == 1
    assert desk.claim() == []
    desk.work()
    assert desk.status(ticket) == "answered"


def test_a_worker_that_lost_its_lease_commits_nothing(desk):
    ticket = desk.write(SHIPPING)
    frozen = desk.claim()
    desk.pass_time()
    successor = desk.claim()
    desk.run(frozen)
    assert (desk.status(ticket), desk.count("checkpoints"), desk.count("outbox")) == ("queued", 0, 0)
    desk.run(successor)
    assert (desk.status(ticket), desk.count("outbox")) == ("sending", 1)


def test_a_run_overtaken_by_a_message_commits_nothing(desk):
    ticket = desk.write(SHIPPING, "c")
    (overtaken,) = desk.claim()
    desk.write(REFUND, "c")
    # Give the run its lease back, so that only the revision can stop its commit.
    with desk.database.transaction() as session:
        session.execute(text("UPDATE runs SET lease = :lease"), {"lease": overtaken.lease})
    desk.run([overtaken])
    assert (desk.status(ticket), desk.count("checkpoints"), desk.count("outbox")) == ("queued", 0, 0)


def test_a_commit_that_fails_late_leaves_no_trace_and_spares_its_neighbours(desk, monkeypatch):
    doomed, neighbour = desk.write(SHIPPING), desk.write(SHIPPING)
    queue_reply = commit.queue_reply

    def fail_for_one(session, ticket, *rest):
        item = queue_reply(session, ticket, *rest)
        session.flush()
        if str(ticket.id) == doomed:
            raise RuntimeError
        return item

    with monkeypatch.context() as patch:
        patch.setattr(commit, "queue_reply", fail_for_one)
        desk.run()
    assert (desk.status(doomed), desk.checkpoints(doomed), desk.events(doomed, "auto_approved")) == ("queued", [], [])
    assert (desk.status(neighbour), desk.count("outbox")) == ("sending", 1)
    desk.work()
    assert desk.status(doomed) == "answered"


def test_a_run_that_keeps_failing_goes_to_review_with_its_cause(desk, receiver, monkeypatch, caplog):
    def fail(snapshot, ranked, query, degraded):
        raise ZeroDivisionError(query.question.text)

    monkeypatch.setattr("ticket_agent.knowledge.search.retrieval.select_hits", fail)
    ticket = desk.ask(SHIPPING)
    assert desk.ticket(ticket)["review_reason"] == f"Handling this ticket failed {ATTEMPTS} times: ZeroDivisionError"
    assert str(caplog.records[-1].fields["ticket"]) == ticket
    assert SHIPPING not in caplog.text
    desk.decide(ticket, text="By hand.")
    desk.work()
    assert receiver.texts() == ["By hand."]


def test_a_ticket_that_kills_its_workers_goes_to_review_with_the_reviewers_text(desk, receiver):
    ticket = desk.ask(REFUND)
    desk.decide(ticket, text="Typed with care.")
    for _ in range(ATTEMPTS):
        assert desk.claim()
        desk.pass_time()
    desk.work()
    found = desk.ticket(ticket)
    assert (found["status"], found["draft"]["text"], receiver.posts) == ("review", "Typed with care.", [])
    assert "its worker stopped" in found["review_reason"]


def test_an_unreadable_checkpoint_does_not_strand_its_ticket(desk, receiver):
    ticket = desk.ask(REFUND)
    with desk.database.transaction() as session:
        session.execute(text("UPDATE checkpoint_blobs SET type = 'damaged'"))
    desk.decide(ticket)
    desk.work()
    assert desk.status(ticket) == "review"
    desk.decide(ticket)
    desk.work()
    assert len(receiver.texts()) == 1


def test_a_run_has_a_step_limit(desk, receiver, monkeypatch):
    monkeypatch.setattr("ticket_agent.workflow.graph.build.STEP_LIMIT", 2)
    found = desk.ticket(desk.ask(SHIPPING))
    assert (found["status"], receiver.posts) == ("review", [])
    assert "steps" in found["review_reason"]


def test_the_head_is_the_one_on_the_ticket_whatever_the_clocks_say(desk, receiver):
    ticket = desk.ask(REFUND)
    with desk.database.transaction() as session:
        session.execute(
            text("UPDATE checkpoints SET checkpoint_id = 'f' || checkpoint_id WHERE metadata->>'step' = '-1'")
        )
    assert desk.checkpoints(ticket)[-1]["next"] == ["human"]
    desk.decide(ticket)
    desk.work()
    assert desk.checkpoints(ticket)[-1]["values"]["triage"]["category"] == "refunds"
    assert len(receiver.texts()) == 1


def test_tickets_wait_for_the_model_together_and_hold_no_connection(desk_with, model):
    count = 60
    desk = desk_with(model=model)
    for _ in range(count):
        desk.write(SHIPPING)
    hold, seen = model.hold(), []

    def look(request):
        if len(model.requests) == count - 1:
            seen.append(desk.database.engine.pool.checkedout())
            hold.set()
        return "Delivery takes 3 to 5 working days. [1]"

    model.default = look
    desk.run()
    assert (model.most_in_flight, seen) == (count, [0])
