import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.chat_model import Reply
from tests.support.console import Console
from tests.support.live import live_installation
from tests.support.orders import ANNOUNCED, ASKS_FOR_REFUND, REFUND_40, refunding_model
from tests.support.shop import SHIPPING, load_shop
from tests.support.waiting import wait_for
from ticket_agent.assistant.policy import set_policy
from ticket_agent.storage.accounts.roles import COMMAND_LINE

pytestmark = pytest.mark.actions


@pytest.fixture
def desk(orders, desk_with, model):
    model.default = refunding_model
    return desk_with(model=model)


def action_history(desk, ticket):
    return desk.read(f"/tickets/{ticket}/actions")["items"]


def outcomes(desk, ticket):
    return [entry["outcome"] for entry in action_history(desk, ticket)]


def form(amount=40, order="A-1001", text=ANNOUNCED):
    return {"tool": "refund", "refund.order": order, "refund.amount": str(amount), "text": text}


def send(console, ticket, **fields):
    return console.post(f"/tickets/{ticket}/send", revision=console.desk.ticket(ticket)["revision"], **fields)


def test_an_action_is_only_proposed_and_its_reply_leaves_after_it_succeeded(desk, orders, receiver):
    with desk.database.transaction() as session:
        set_policy(session, COMMAND_LINE, "refunds", "auto", 0)
    ticket = desk.ask(ASKS_FOR_REFUND)
    waiting = desk.ticket(ticket)
    assert (waiting["review_reason"], orders.requests) == ("The action refund needs approval", [])
    assert (waiting["draft"]["action"], waiting["draft"]["findings"]) == (REFUND_40, [])

    assert "announces the action" in desk.decide(ticket).json()["detail"]
    assert desk.decide(ticket, call=REFUND_40).status_code == 202
    desk.run()
    [action] = desk.claim_deliveries()
    assert (action.kind, desk.claim_deliveries()) == ("action", [])
    desk.deliver([action])
    assert receiver.posts == []
    desk.work()
    [refund], [entry] = orders.refunds, action_history(desk, ticket)
    assert (refund.path, refund.body) == ("/customers/ana%40example.com/orders/A-1001/refunds", {"amount": 40})
    assert (entry["outcome"], entry["detail"]) == ("done", "refund: R-77")
    assert refund.headers["idempotency-key"] == entry["idempotency_key"]
    assert (receiver.texts(), desk.status(ticket)) == ([ANNOUNCED], "answered")


def test_a_double_click_makes_one_refund(desk, orders, receiver):
    ticket = desk.ask(ASKS_FOR_REFUND)
    body = {"revision": desk.ticket(ticket)["revision"], **REFUND_40}
    decision = {"revision": body["revision"], "action": "approve", "call": REFUND_40}
    clicks = [("decision", decision), ("actions", body)] * 3
    with ThreadPoolExecutor(6) as pool:
        answers = pool.map(lambda click: desk.call("POST", f"/tickets/{ticket}/{click[0]}", click[1]), clicks)
    assert sorted(answer.status_code for answer in answers) == [202] + [409] * 5
    desk.work()
    assert len(orders.refunds) == 1


def test_a_kill_during_the_call_makes_one_refund_and_a_question_for_staff(
    settings, database, encoder, receiver, model, orders
):
    load_shop(database, settings, encoder)
    model.default = refunding_model
    with live_installation(settings, database, receiver, model, lease_seconds=1, workers=1) as live:
        ticket = live.write(ASKS_FOR_REFUND)
        wait_for(lambda: live.status(ticket) == "review")
        orders.open.clear()
        live.decide(ticket, call=REFUND_40)
        wait_for(lambda: orders.refunds)
        os.kill(*live.up.pids("worker"), signal.SIGKILL)
        orders.open.set()
        wait_for(lambda: live.status(ticket) == "review")
        assert "may or may not have happened" in live.ticket(ticket)["review_reason"]
        assert (outcomes(live, ticket), receiver.posts) == (["unknown"], [])
        assert [live.decide(ticket, call=REFUND_40).status_code, live.decide(ticket).status_code] == [409, 422]

        found = live.call("POST", f"/actions/{action_history(live, ticket)[0]['id']}/outcome", {"happened": True})
        assert (found.status_code, live.decide(ticket).status_code) == (204, 202)
        wait_for(lambda: receiver.texts() == [ANNOUNCED])
    assert len(orders.refunds) == 1


def test_a_message_between_the_refund_and_its_reply_makes_no_second_refund(desk, model, orders, receiver):
    ticket, rita = desk.ask(ASKS_FOR_REFUND, "c"), Console(desk, role="reviewer")
    desk.decide(ticket, call=REFUND_40)
    desk.run()
    desk.deliver()
    desk.ask("Hello? Please refund my purchase.", "c")
    assert (desk.status(ticket), receiver.posts) == ("review", [])
    assert "Already done for this customer" in model.requests[-1].prompt
    assert "action history already" in rita.get(f"/tickets/{ticket}").text
    assert send(rita, ticket, **form(), repeat="on").status_code == 403
    assert desk.decide(ticket, call=REFUND_40).status_code == 409
    assert send(rita, ticket, text=ANNOUNCED).status_code == 303
    desk.work()
    assert (len(orders.refunds), receiver.texts()) == (1, [ANNOUNCED])


def test_replays_forks_and_backtests_make_no_second_refund(desk, orders, receiver):
    ticket = desk.ask(ASKS_FOR_REFUND)
    desk.decide(ticket, call=REFUND_40)
    desk.work()
    forks = [
        desk.call("POST", f"/tickets/{ticket}/forks", {"checkpoint": one["id"], "values": values}).json()["id"]
        for one in desk.checkpoints(ticket)
        for values in ({}, {"instruction": "Refund it"})
    ]
    desk.start_backtest()
    desk.work()
    assert {desk.read(f"/tickets/{ticket}/forks/{fork}")["status"] for fork in forks} == {"done"}
    assert desk.call("POST", f"/tickets/{ticket}/forks/{forks[-1]}/adopt").status_code == 202
    desk.work()
    assert desk.decide(ticket, call=REFUND_40).status_code == 409
    desk.work()
    assert (len(orders.refunds), len(receiver.posts), desk.count("backtest_cases WHERE status = 'done'")) == (1, 1, 1)


@pytest.mark.parametrize("overtaken", ["before the run", "before the call", "undo"])
def test_an_action_that_has_not_started_is_voided(desk, orders, receiver, overtaken):
    ticket, rita = desk.ask(ASKS_FOR_REFUND, "c"), Console(desk)
    send(rita, ticket, **form())
    if overtaken != "before the run":
        desk.run()
        assert desk.claim_deliveries() == []
    rita.act(ticket, "undo") if overtaken == "undo" else desk.write("Wait, I will keep it. No refund.", "c")
    desk.work()
    assert (desk.status(ticket), orders.requests, receiver.posts, action_history(desk, ticket)) == (
        "review",
        [],
        [],
        [],
    )
    assert desk.ticket(ticket)["draft"]["action"] == REFUND_40


def test_undo_comes_too_late_once_the_action_has_started(desk):
    ticket, rita = desk.ask(ASKS_FOR_REFUND), Console(desk)
    revision = desk.decide(ticket, call=REFUND_40).json()["revision"]
    desk.run()
    desk.deliver()
    assert "has started" in rita.post(f"/tickets/{ticket}/undo", revision=revision).text


@pytest.mark.parametrize(
    ("answers", "cause", "entries"),
    [
        ([(422, {"error": "Too old"})], "not carried out: the service answered 422 (error: Too old)", []),
        ([(429, {})] * 3, "not carried out: the service answered 429", []),
        ([(503, {})], "may or may not have happened", ["unknown"]),
        ([(None, None)], "may or may not have happened", ["unknown"]),
    ],
)
def test_a_failure_or_an_unknown_outcome_returns_the_ticket_to_review(desk, orders, receiver, answers, cause, entries):
    ticket = desk.ask(ASKS_FOR_REFUND)
    orders.script.extend(answers)
    desk.decide(ticket, call=REFUND_40)
    desk.work()
    desk.call("POST", "/reruns")
    desk.work()
    back = desk.ticket(ticket)
    assert cause in back["review_reason"]
    assert (back["draft"]["text"], back["draft"]["action"], outcomes(desk, ticket)) == (ANNOUNCED, REFUND_40, entries)
    assert (len(orders.refunds), receiver.posts) == (len(answers), [])


def test_an_admin_repeats_an_unknown_action_under_its_old_key_and_a_done_one_under_a_new(desk, model, orders):
    ticket, again = desk.ask(ASKS_FOR_REFUND), REFUND_40 | {"repeat": True}
    orders.script.append((None, None))
    desk.decide(ticket, call=REFUND_40)
    desk.work()
    model.script(Reply())
    assert desk.ticket(desk.ask(SHIPPING))["review_reason"] == "An action for this customer has no known outcome"
    desk.decide(ticket, call=again)
    desk.work()
    desk.reply(ticket, "And once more.", call=again)
    desk.work()
    first, second, third = (refund.headers["idempotency-key"] for refund in orders.refunds)
    assert first == second != third


def test_two_tickets_approved_at_once_make_one_refund_however_the_order_is_spelt(desk, orders, receiver):
    tickets = [desk.ask(ASKS_FOR_REFUND), desk.ask(ASKS_FOR_REFUND, customer={"id": "ana@example.com"})]
    assert desk.decide(tickets[0], call=REFUND_40).status_code == 202
    respelt = {"tool": "refund", "arguments": {"order": "a1001", "amount": 40}}
    assert desk.decide(tickets[1], call=respelt, text="Refunded.").status_code == 202
    orders.script.append((201, {}))
    desk.work()
    assert (len(orders.refunds), len(receiver.posts)) == (1, 1)
    assert sorted(map(desk.status, tickets)) == ["answered", "review"]


def test_a_reviewer_edits_the_arguments_within_the_limits(desk, orders):
    ticket, rita = desk.ask(ASKS_FOR_REFUND), Console(desk, role="reviewer")
    refusals = {
        "Only an admin": form(100.01, text="Refunded."),
        "maximum of 500": form(501),
        "minimum of 0": form(-5),
        "JSON object": form("NaN"),
        "a number": form("12,50"),
        "says $40, but": form(10, text=f"{ANNOUNCED} It takes 5-10 business days."),
        "still says A-1001": form(order="A-1002", text="已为订单A-1001退款。"),
    }
    for cause, fields in refusals.items():
        assert cause in send(rita, ticket, **fields).text
    assert send(rita, ticket, **form(25, text=ANNOUNCED.replace("40", "25.00"))).status_code == 303
    desk.work()
    assert [refund.body for refund in orders.refunds] == [{"amount": 25}]
    assert desk.count("reviews WHERE verdict = 'rewritten'") == 1


def test_a_proposal_outside_the_limits_is_dropped(desk, model):
    model.default = Reply()
    model.script(Reply(calls=[("refund", {"order": "A-1001", "amount": 9000})]))
    ticket = desk.ticket(desk.ask(ASKS_FOR_REFUND))
    assert "outside its limits" in ticket["review_reason"] and ticket["draft"]["action"] is None


def test_with_no_model_an_action_runs_by_hand_and_shows_on_all_the_customers_tickets(orders, desk_with, receiver):
    desk = desk_with()
    ticket, other, rita = desk.ask(ASKS_FOR_REFUND), desk.ask(SHIPPING), Console(desk, role="reviewer")
    bens = desk.ask(SHIPPING, customer={"email": "ben@example.com"})
    rita.act(ticket, "actions", **form())
    assert "no outcome yet" in send(rita, ticket, text="Refunded.").text
    assert desk.decide(ticket, "close").status_code == 409
    rita.do("/bulk/close", picked=[f"{ticket}:{desk.ticket(ticket)['revision']}"])
    desk.work()
    assert (len(orders.refunds), receiver.texts(ticket), desk.status(ticket)) == (1, [], "review")
    shown = ["amount 40.00 USD" in rita.get(f"/tickets/{one}").text for one in (ticket, other, bens)]
    assert shown == [True, True, False]


def test_the_announcement_of_a_failed_action_does_not_leave_on_a_plain_approval(desk, orders, receiver):
    first, second = desk.ask(ASKS_FOR_REFUND), desk.ask(ASKS_FOR_REFUND)
    desk.decide(first, call=REFUND_40)
    desk.work()
    orders.script.append((422, {}))
    desk.decide(second, call=REFUND_40 | {"repeat": True}, text=f"Hi Ana. {ANNOUNCED}")
    desk.work()
    for text in (None, f"Hello Ana,\n\n{ANNOUNCED} Have a good day."):
        assert "announces the action" in desk.decide(second, text=text).text
