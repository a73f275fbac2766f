import base64

import pytest

from tests.support.chat_model import Reply
from tests.support.console import Console
from tests.support.shop import ARTICLES, REFUND, SHIPPING, UNANSWERABLE, load_articles
from ticket_agent.tickets.attachments import LARGEST_TOTAL


@pytest.mark.parametrize("worker_was_quicker", [False, True])
def test_sending_can_be_undone_while_the_reply_waits(desk, console, receiver, worker_was_quicker):
    ticket = desk.ask(REFUND)
    console.act(ticket, "send", text="Oops")
    if worker_was_quicker:
        desk.run()
        assert desk.count("outbox WHERE due_at > now() + interval '9 s'") == 1
    console.act(ticket, "undo")
    desk.work()
    assert (desk.status(ticket), desk.ticket(ticket)["draft"]["text"], receiver.posts) == ("review", "Oops", [])


def test_a_reply_that_was_attempted_cannot_be_undone(desk, console):
    ticket = desk.ask(REFUND)
    console.act(ticket, "send", text="Gone")
    desk.run()
    desk.pass_time()
    desk.claim_deliveries()
    assert "Too late" in console.post(f"/tickets/{ticket}/undo", revision=desk.ticket(ticket)["revision"]).text


def test_an_untouched_draft_is_not_counted_as_edited(desk, console):
    load_articles(desk.database, desk.settings, desk.encoder, {"refunds": (REFUND, "Send it back.\n\nWe refund you.")})
    ticket = desk.ask(REFUND)
    console.act(ticket, "send", text=desk.ticket(ticket)["draft"]["text"].replace("\n", "\r\n"), category="refunds")
    assert [(event["edited"], event["category"]) for event in desk.events(ticket, "decision")] == [(False, None)]


def test_spam_stays_closed_until_it_is_reopened(desk, console, receiver):
    ticket = desk.ask(REFUND, "c")
    draft = desk.ticket(ticket)["draft"]
    console.act(ticket, "spam")
    desk.work()
    desk.ask(SHIPPING, "c")
    assert (desk.status(ticket), console.listed(view="all", status="spam")) == ("closed", [ticket])
    console.act(ticket, "undo")
    desk.work()
    found = desk.ticket(ticket)
    assert (found["status"], found["spam"], found["draft"], receiver.posts) == ("review", False, draft, [])


def test_rules_close_and_assign_before_anything_is_drafted(desk, console, receiver):
    console.do("/settings/rules", field="sender", pattern="@Junk.example", action="spam")
    console.do("/settings/rules", field="subject", pattern="invoice", action="assign", assignee=console.user.id)
    junk = desk.ask(SHIPPING, customer={"email": "x@JUNK.example"})
    lookalike = desk.ask(REFUND, customer={"email": "x@notjunk.example"}, subject="My INVOICE")
    assert (desk.status(junk), desk.ticket(junk)["spam"], receiver.posts) == ("closed", True, [])
    assert console.listed(view="mine") == [lookalike]
    Console(desk, "Ben", "reviewer").act(lookalike, "spam", block="true")
    assert desk.status(desk.ask(SHIPPING, customer={"email": "x@notjunk.example"})) == "closed"
    console.act(lookalike, "undo")
    assert desk.status(desk.ask(SHIPPING, customer={"email": "x@notjunk.example"})) == "answered"


def test_a_note_stays_out_of_prompts_and_replies(desk_with, model, receiver):
    desk = desk_with(model=model)
    ticket = desk.ask(REFUND, "c")
    Console(desk).act(ticket, "notes", note="Known fraudster")
    assert desk.decide(ticket).status_code == 202
    desk.work()
    desk.ask(REFUND, "c")
    for query, notes in (("", 0), ("?notes=true", 1)):
        for shown in (desk.read(f"/tickets/{ticket}{query}"), desk.read(f"/tickets{query}")["items"][0]):
            assert str(shown).count("fraudster") == notes
    assert "fraudster" not in str([request.prompt for request in model.requests] + receiver.texts())


def test_after_a_take_over_the_assistant_is_silent(desk, console, receiver):
    ticket = desk.write(SHIPPING, "c")
    in_flight = desk.claim()
    console.act(ticket, "take-over", taken="true")
    desk.run(in_flight)
    desk.work()
    assert (desk.status(ticket), receiver.posts) == ("review", [])
    desk.decide(ticket, text="By hand.")
    desk.work()
    desk.ask(SHIPPING, "c")
    assert (desk.ticket(ticket)["draft"], console.listed(view="mine")) == (None, [ticket])
    desk.decide(ticket, "close")
    desk.work()
    console.act(ticket, "take-over", taken="false")
    assert desk.status(desk.ask(SHIPPING, "c")) == "answered"


def test_a_redraft_runs_only_the_later_steps_with_the_reviewers_choices(desk_with, model):
    desk = desk_with(model=model)
    ticket = desk.ask(REFUND)
    before = len(desk.checkpoints(ticket))
    Console(desk).act(ticket, "redraft", articles=["password"], instruction="Be very brief", category="shipping")
    desk.work()
    found = desk.ticket(ticket)
    assert (found["category"], found["draft"]["sources"]) == ("shipping", [{"article": "password", "version": 1}])
    assert "Be very brief" in model.requests[-1].prompt
    assert [step["next"] for step in desk.checkpoints(ticket)[before:]] == [["human"], ["rag"], ["human"]]


def test_a_file_goes_with_the_reply_and_is_never_shown_as_a_page(desk, console, receiver):
    ticket, page = desk.ask(REFUND), b"<script>alert(1)</script>"
    console.act(ticket, "files", uploads={"uploads": ('C:\\退款 "label".html', page, "text/html")})
    console.act(ticket, "send", text="See the label.", files=[1])
    console.act(ticket, "files/1/remove")
    desk.work()
    (sent,) = receiver.posts[0].data["attachments"]
    assert (sent["name"][:2], base64.b64decode(sent["content"])) == ("退款", page)
    assert desk.ticket(ticket)["messages"][-1]["attachments"][0]["size"] == len(page)
    for answer in (console.get(f"/tickets/{ticket}/files/1"), desk.call("GET", f"/tickets/{ticket}/files/1")):
        assert (answer.content, answer.headers["content-type"]) == (page, "application/octet-stream")
        assert answer.headers["content-disposition"].startswith("attachment")


def test_a_file_belongs_to_its_ticket_and_has_a_size_limit(desk, console):
    hers, his = desk.ask(REFUND), desk.ask(REFUND, customer={"id": "ben"})
    console.act(hers, "files", uploads={"uploads": ("a.pdf", b"x" * LARGEST_TOTAL)})
    assert console.post(f"/tickets/{hers}/files", uploads={"uploads": ("b.pdf", b"x")}).status_code == 413
    assert (
        console.post(f"/tickets/{his}/send", revision=desk.ticket(his)["revision"], text="Hi", files=[1]).status_code
        == 409
    )
    assert console.get(f"/tickets/{his}/files/1").status_code == 404


def test_an_incident_notice_enters_drafts_and_suspends_auto_send_until_it_expires(desk, console, receiver):
    on_its_way = desk.write(SHIPPING)
    desk.run()
    console.do("/settings/incidents", text="A storm delays parcels.", categories=["shipping"], hours=1)
    during, other = desk.ask(SHIPPING), desk.ask(REFUND)
    assert (desk.status(on_its_way), desk.status(during), receiver.posts) == ("review", "review", [])
    assert ["A storm" in desk.ticket(ticket)["draft"]["text"] for ticket in (during, other)] == [True, False]
    desk.sql("UPDATE incidents SET expires_at = now(); UPDATE installation SET generation = generation + 1")
    assert "A storm" not in receiver.texts(desk.ask(SHIPPING))[0]


def test_the_page_marks_supporting_sentences_failed_words_and_changed_sources(desk_with, model):
    desk = desk_with(model=model)
    console = Console(desk)
    desk.call("PUT", "/categories/shipping/policy", {"policy": "review"})
    model.default = lambda request: Reply() if request.is_triage else "Delivery takes 9 working days. [1]"
    ticket = desk.ask(SHIPPING)
    page = console.get(f"/tickets/{ticket}").text
    assert "<mark>Delivery takes 3 to 5 working days. </mark>You get" in page
    assert 'data-words="9 working days"' in page
    load_articles(desk.database, desk.settings, desk.encoder, ARTICLES | {"delivery-time": (SHIPPING, "A week.")})
    assert "has changed since this draft" in console.get(f"/tickets/{ticket}").text


def test_an_article_written_in_the_console_is_used_at_once_and_keeps_its_history(desk, console):
    form = {"title": UNANSWERABLE, "text": "Saturn has the most moons of any planet.", "status": "published"}
    console.do("/articles/edit", **form)
    article = desk.ticket(desk.ask(UNANSWERABLE))["draft"]["sources"][0]["article"]
    assert "Saturn has" in console.get("/articles", ask=UNANSWERABLE).text
    edit = form | {"id": article, "text": form["text"].replace("Saturn", "Jupiter")}
    console.do("/articles/edit", **edit)
    assert console.post("/articles/edit", **form).status_code == 409
    assert "<del>Saturn </del><ins>Jupiter </ins>" in console.get("/articles/edit", id=article).text
    assert "rita@example.org</strong> saved version 2" in console.get("/settings/audit", about="settings").text
