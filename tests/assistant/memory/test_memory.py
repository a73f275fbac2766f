import pytest

from tests.support.chat_model import Reply
from tests.support.console import Console
from tests.support.mails import GENUINE, mail
from tests.support.shop import REFUND, SHIPPING
from tests.support.stores import tables_holding
from ticket_agent.assistant.memory.summary import MOST_FACTS, best_first, with_facts_of

BEN = {"email": "ben@example.com"}
CRACKED = "The teapot arrived cracked and I want a refund for it. My order is ZX-48213."


def converse(desk, turns):
    """Each draft is approved, or answered by hand where there is none."""
    for text in turns:
        ticket = desk.ask(text, "long")
        if desk.status(ticket) == "review":
            assert desk.decide(ticket, text=f"That is noted: {len(text)}.").status_code == 202
            desk.work()
    return ticket


def drafts(model):
    return [request.prompt for request in model.requests if not (request.is_triage or request.is_summary)]


def chatter(turn):
    return f"How long does delivery take to depot number {turn}? I ask because of invoice IV-{7000 + turn}."


def test_facts_of_turn_1_are_in_the_prompt_at_turn_40_and_a_200_turn_ticket_stays_bounded(desk_with, model):
    def answer(request):
        if request.is_summary:
            return "Wants it left at the greenhouse." if "greenhouse" in request.prompt else "Nothing yet."
        return Reply() if request.is_triage else "NO_ANSWER"

    model.default = answer
    desk = desk_with(model=model)
    ticket = desk.ask(CRACKED, "long")
    desk.decide(ticket, text="We will refund the postage too.")
    desk.work()
    converse(desk, ["When will my parcel arrive? Leave it at the greenhouse.", *map(chatter, range(3, 41))])
    at_40 = drafts(model)[-1]
    assert "depot number 40" in at_40 and "depot number 20?" not in at_40
    assert all(fact in at_40 for fact in ("ZX-48213", "refund the postage", "left at the greenhouse"))
    assert 2 <= sum(request.is_summary for request in model.requests) <= 15

    def stored():
        parts = [("checkpoints", "checkpoint::text"), ("checkpoint_blobs", "blob"), ("checkpoint_writes", "blob")]
        return sum(desk.value(f"SELECT sum(octet_length({column})) FROM {table}") for table, column in parts)

    sizes = [stored()]
    for first in (41, 121):
        for turn in range(first, first + 80):
            desk.write(chatter(turn), "long")
            desk.pass_time()
            desk.run()
            desk.sql("UPDATE tickets SET settled_revision = revision")
        sizes.append(stored())
    assert sizes[2] - sizes[1] < 1.1 * (sizes[1] - sizes[0])
    assert "ZX-48213" in drafts(model)[-1]
    assert max(len(request.prompt.encode()) for request in model.requests) < 8000


def test_with_no_model_the_reviewer_sees_facts_that_passed_between_two_runs(desk, console):
    ticket = converse(desk, [REFUND])
    desk.sql(
        "INSERT INTO messages (ticket_id, revision, author, kind, text, has_original) SELECT :ticket, 1, 'customer', "
        "'message', CASE n WHEN 1 THEN :first ELSE 'Hello?' END, false FROM generate_series(1, 30) n ORDER BY n",
        ticket=ticket,
        first=CRACKED,
    )
    desk.ask(REFUND, "long")
    assert "ZX-48213" not in str(desk.checkpoints(ticket)[-1]["values"]["messages"])
    assert "ZX-48213" in console.get(f"/tickets/{ticket}").text.partition("Earlier in this ticket")[2]


def test_facts_keep_the_first_and_the_latest_and_no_card_number():
    facts = with_facts_of([], [("customer", "My card is 4242 4242 4242 4242 and I paid $40.")])
    for number in range(100):
        facts = with_facts_of(facts, [("customer", f"Order AB-{1000 + number} for teapot {number}. Again, AB-1000.")])
    references = [fact["key"] for fact in facts if fact["kind"] == "reference"]
    assert (len(references), references[0], references[-1]) == (MOST_FACTS["reference"], "ab1000", "ab1099")
    assert "$40" in str(facts) and "4242" not in str(facts)
    assert [fact["key"] for fact in best_first(facts, "And teapot 95?") if fact["kind"] == "reference"][1] == "ab1095"


@pytest.fixture
def returning(desk_with, model):
    desk = desk_with(model=model)
    desk.earlier = desk.ask(CRACKED)
    desk.ask("How do I reset my password? My login is quokka77.")
    return desk


def test_a_relevant_earlier_ticket_is_remembered_shown_and_removable(returning, model):
    desk, rita = returning, Console(returning, role="reviewer")
    ticket = desk.ask("Where is the refund for my cracked teapot?")
    assert "ZX-48213" in drafts(model)[-1] and "quokka77" not in drafts(model)[-1]
    assert "ZX-48213" in rita.get(f"/tickets/{ticket}").text.partition("Remembered from")[2].partition("</section>")[0]
    assert "ZX-48213" not in str(desk.checkpoints(ticket))

    message = desk.ticket(desk.earlier)["messages"][0]["id"]
    bens = desk.ask(SHIPPING, customer=BEN)
    assert desk.call("DELETE", f"/tickets/{bens}/memories/{message}").status_code == 404
    rita.act(ticket, f"memories/{message}/forget")
    desk.decide(ticket, "redraft")
    desk.work()
    assert "ZX-48213" not in drafts(model)[-1]
    assert "memories" not in tables_holding(desk.database, "ZX-48213")


def test_a_backtest_remembers_what_the_ticket_did(returning, model):
    desk = returning
    desk.decide(desk.ask("Where is the refund for my cracked teapot?"), text="We are on it.")
    desk.work()
    del model.requests[:]
    desk.start_backtest()
    desk.work()
    assert ["ZX-48213" in prompt for prompt in drafts(model)] == [True]


def test_customers_whose_pasts_are_read_together_each_get_their_own(desk_with, model):
    desk, customers = desk_with(model=model), {f"ZX-4821{n}": {"id": f"customer {n}"} for n in range(6)}
    for order, customer in customers.items():
        desk.write(CRACKED.replace("ZX-48213", order), customer=customer)
    desk.work()
    del model.requests[:]
    for number, customer in enumerate(customers.values()):
        desk.write(f"Where is the refund for my cracked teapot, model T{number}?", customer=customer)
    desk.work()
    named = [
        ([n for n in range(6) if f"T{n}?" in one], [order for order in customers if order in one])
        for one in drafts(model)
    ]
    assert sorted(named) == [([number], [order]) for number, order in enumerate(customers)]


def test_pointing_back_brings_up_the_latest_ticket_whatever_it_was_about(returning, model):
    returning.ask("As I told you last week: how long does delivery take?")
    assert "quokka77" in drafts(model)[-1] and "ZX-48213" not in drafts(model)[-1]


def test_of_two_equally_fitting_messages_the_newer_are_remembered(desk_with, model):
    desk = desk_with(model=model)
    for number in range(4):
        desk.ask(f"I want a refund for the cracked teapot of order ZX-4821{number}.")
    desk.sql("UPDATE messages SET created_at = now() - interval '1 year' WHERE text LIKE '%ZX-48212%'")
    desk.ask("Where is the refund for my cracked teapot?")
    assert [f"ZX-4821{number}" in drafts(model)[-1] for number in range(4)] == [True, True, False, True]


@pytest.mark.parametrize("other", [BEN, {"id": "ana@example.com"}, {"id": "7", "email": "ana@example.com"}])
def test_nothing_of_one_customer_is_in_anothers_prompt_however_alike_their_tickets(returning, model, other):
    del model.requests[:]
    for text in (CRACKED.replace("ZX-48213", "QQ-11111"), "As I told you, where is the refund for my cracked teapot?"):
        returning.ask(text, customer=other)
    assert "QQ-11111" in drafts(model)[-1]
    assert not any("ZX-48213" in request.prompt or "quokka77" in request.prompt for request in model.requests)


def test_internal_notes_enter_no_prompt(returning, model):
    desk, rita = returning, Console(returning)
    ticket = desk.ask("Where is the refund for my cracked teapot?", "c")
    for noted in (desk.earlier, ticket):
        rita.act(noted, "notes", note="The refund for the cracked teapot looks like fraud, case FR-99887.")
    desk.decide(ticket, text="We are on it.")
    desk.work()
    desk.ask("As I told you, I want the refund for my cracked teapot.", "c")
    assert "ZX-48213" in drafts(model)[-1]
    assert not any("fraud" in request.prompt for request in model.requests)


def test_forged_mail_is_not_remembered_as_the_customers_own(desk_with, model):
    desk = desk_with(model=model)
    desk.mail(mail(CRACKED, authentication_results="mx.example.org; dmarc=fail header.from=example.com"))
    desk.mail(mail(CRACKED.replace("ZX-48213", "QQ-11111"), authentication_results=GENUINE))
    desk.work()
    desk.ask("Where is the refund for my cracked teapot?")
    assert "QQ-11111" in drafts(model)[-1] and "ZX-48213" not in drafts(model)[-1]


def test_a_reply_that_arrived_after_the_next_message_is_not_taken_for_the_customers(desk_with, model):
    desk = desk_with(model=model)
    desk.write(SHIPPING, "c")
    desk.run()
    desk.pass_time()
    on_its_way = desk.claim_deliveries()
    desk.write(REFUND, "c")
    desk.deliver(on_its_way)
    desk.work()
    assert f'warehouse.\n</message>\n<message from="customer">\n{REFUND}\n</message>' in drafts(model)[-1]
