"""The table of transitions holds for every caller."""

from uuid import UUID

import pytest

from tests.support.shop import REFUND, SHIPPING
from ticket_agent.base.errors import Conflict
from ticket_agent.storage.models.outbox import OutboxItem
from ticket_agent.storage.models.statuses import OutboxMove
from ticket_agent.tickets import transitions


def test_a_status_changes_only_through_a_move(desk):
    ticket = desk.ask(SHIPPING)
    with desk.database.transaction() as session:
        with pytest.raises(TypeError, match="table of transitions"):
            transitions.lock_ticket(session, UUID(ticket)).status = "closed"
        with pytest.raises(TypeError, match="table of transitions"):
            session.get(OutboxItem, 1).state = "void"
    assert desk.status(ticket) == "answered"


def test_an_illegal_move_is_refused_whoever_asks(desk):
    ticket = UUID(desk.ask(SHIPPING))
    with desk.database.transaction() as session:
        locked = transitions.lock_ticket(session, ticket)
        with pytest.raises(Conflict, match="is answered, so it cannot be sent"):
            transitions.start_sending(session, locked, automatic=True)
        with pytest.raises(Conflict, match="is answered, so it cannot be closed"):
            transitions.close(locked)
        with pytest.raises(Conflict, match="is delivered, so it cannot be withdrawn"):
            session.get(OutboxItem, 1).move(OutboxMove.WITHDRAW)


@pytest.mark.parametrize("act", ["close", "spam"])
def test_a_bulk_act_skips_what_a_single_act_would_refuse(desk, console, act):
    answered, waiting, changed = desk.ask(SHIPPING), desk.ask(REFUND), desk.ask(REFUND, "c")
    picked = [f"{one}:{desk.ticket(one)['revision']}" for one in (answered, waiting, changed)]
    desk.ask("One more thing", "c")
    console.do(f"/bulk/{act}", picked=picked)
    desk.work()
    assert [desk.status(one) for one in (answered, waiting, changed)] == ["answered", "closed", "review"]
    assert desk.count("tickets WHERE spam") == (act == "spam")
