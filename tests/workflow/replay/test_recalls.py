import pytest

from tests.support.chat_model import Reply
from tests.support.cli import run_cli
from tests.support.console import Console
from tests.support.mails import mail, sending_through
from tests.support.shop import ARTICLES, REFUND, SHIPPING, UNANSWERABLE, load_articles
from tests.support.smtp_server import SmtpServer
from tests.workflow.replay.test_backtests import decided
from tests.workflow.replay.test_one_verdict import answer_by_mail
from ticket_agent.knowledge.saving import withdraw_articles
from ticket_agent.workflow.replay.recalls.corrections import PREFACE, RETRACTION

WRONG = ARTICLES["delivery-time"][1]
CORRECTED = WRONG.replace("3 to 5", "8 to 10")


def correct(desk, text=CORRECTED):
    load_articles(desk.database, desk.settings, desk.encoder, ARTICLES | {"delivery-time": (SHIPPING, text)})


def review_shipping(desk):
    desk.call("PUT", "/categories/shipping/policy", {"policy": "review"})


def findings(desk, version=1):
    found = desk.read(f"/recalls/replies?article=delivery-time&version={version}")
    return [{one["ticket_id"]: one["finding"] for one in found[part]} for part in ("items", "others")]


def recall(desk, version=1, **choices):
    started = desk.call("POST", "/recalls", {"article": "delivery-time", "version": version, **choices})
    assert started.status_code == 202, started.text
    desk.work()
    return {item["ticket_id"]: item["correction"] for item in desk.read(f"/recalls/{started.json()['id']}")["items"]}


def test_a_recall_puts_corrections_in_review_once(desk, receiver):
    answered, open_again = desk.ask(SHIPPING), desk.ask(SHIPPING, "c")
    desk.ask(REFUND, "c")
    desk.call("PUT", "/categories/shipping/policy", {"policy": "review"})
    waiting = desk.ask(SHIPPING)
    desk.call("PUT", "/categories/shipping/policy", {"policy": "auto"})
    assert desk.call("POST", "/recalls", {"article": "delivery-time", "version": 1}).status_code == 422
    correct(desk)
    admin = Console(desk)
    assert "2 replies relied" in admin.get("/recalls/new?article=delivery-time&version=1").text
    assert len(desk.read("/recalls/replies?article=delivery-time&version=1")["items"]) == 2

    assert recall(desk) == {answered: "in_review", open_again: "ticket_open"}
    assert admin.get("/recalls/1").text.count("What was sent") == 2
    drafts = [desk.ticket(ticket)["draft"]["text"] for ticket in (answered, waiting, open_again)]
    assert drafts == [f"{PREFACE}\n\n{CORRECTED}", CORRECTED, ARTICLES["refunds"][1]]
    assert (len(receiver.posts), recall(desk)) == (2, {})
    desk.decide(answered)
    desk.work()
    assert receiver.texts()[2:] == drafts[:1]


def test_the_replies_of_an_article_can_be_listed_before_it_is_corrected(desk):
    ticket = desk.ask(SHIPPING)
    assert findings(desk) == [{ticket: "unclear"}, {}]


def test_a_lost_negation_is_recalled_only_from_those_who_were_told_it(desk):
    review_shipping(desk)
    sentence = "Parcels {} be redirected after dispatch, but you can choose a pickup point."
    tickets = {}
    for verb in ("can't", "can"):
        correct(desk, f"{WRONG} {sentence.format(verb)}")
        tickets[verb] = decided(desk, SHIPPING)
    mended = decided(desk, SHIPPING, text="Sorry, a parcel can't be redirected after dispatch.")
    shortened = decided(desk, SHIPPING, text="You can choose a pickup point.")
    correct(desk, f"{WRONG} {sentence.format('cannot')}")
    assert recall(desk, 3) == {tickets["can"]: "in_review", mended: "unchanged", shortened: "unchanged"}


def test_a_reply_that_rests_on_unchanged_sentences_is_skipped(desk_with, model):
    desk = desk_with(model=model)
    answers = {"tracking": "You get a tracking link when the parcel leaves our warehouse. [1]"}
    model.default = lambda request: Reply() if request.is_triage or "Sam" not in request.prompt else answers["tracking"]
    about_time, about_tracking = desk.ask(SHIPPING), desk.ask(f"{SHIPPING}\n\nSam")
    correct(desk)
    answers["tracking"] = "When the parcel leaves our warehouse, you get a tracking link. [1]"
    assert recall(desk) == {about_time: "in_review", about_tracking: "unchanged"}
    assert desk.status(about_tracking) == "answered"


def test_a_withdrawn_article_gives_the_opening_alone_and_promises_nothing(desk_with, model):
    desk = desk_with(model=model)
    ticket = desk.ask(SHIPPING)
    near_miss = {"gift-cards": ("How long does a gift card take?", "Delivery of a gift card takes a minute.")}
    load_articles(desk.database, desk.settings, desk.encoder, ARTICLES | near_miss)
    withdraw_articles(desk.database, ["delivery-time"])
    model.requests.clear()
    assert recall(desk) == {ticket: "in_review"}
    draft = desk.ticket(ticket)["draft"]
    assert (draft["text"], draft["sources"], model.requests) == (RETRACTION, [], [])


def test_a_reply_is_judged_by_what_was_sent_and_the_lead_has_the_last_word(desk, console):
    review_shipping(desk)
    as_drafted, spared = decided(desk, SHIPPING), decided(desk, SHIPPING)
    reworded = decided(desk, SHIPPING, text="Hi Ana, it will reach you in 3-5 days.")
    mended = decided(desk, SHIPPING, text=CORRECTED)
    from_scratch, paraphrased = (
        decided(desk, SHIPPING, text=text) for text in ("I will ask and call you.", "Under a week!")
    )
    followed_up = decided(desk, SHIPPING)
    desk.reply(followed_up, "Sorry, delivery is really 8 to 10 days.")
    desk.work()
    correct(desk)
    assert findings(desk) == [
        dict.fromkeys((as_drafted, spared, reworded), "repeats"),
        {mended: "corrected", from_scratch: "clear", paraphrased: "clear", followed_up: "corrected"},
    ]
    assert "Replies on 7 tickets were drafted from" in console.get("/articles/edit?id=delivery-time").text
    page = "/recalls/new?article=delivery-time&version=1"
    assert "it will reach you in 3-5 days" in console.get(page).text

    form = console.form(page, "Start the recall") | {"leave_out": spared, "include": paraphrased}
    assert [console.post("/recalls", post_id="1", **form).headers["location"] for _ in range(2)] == ["/recalls/1"] * 2
    desk.work()
    assert {ticket["id"] for ticket in desk.tickets("review")} == {as_drafted, reworded, paraphrased}
    assert desk.read("/recalls/1")["counts"] == {"in_review": 3, "left_out": 1, "unchanged": 3}
    assert (findings(desk), "were drafted from" in console.get("/articles/edit?id=delivery-time").text) == (
        [{}, {}],
        False,
    )

    console.do(f"/tickets/{spared}/forks/{desk.read(f'/tickets/{spared}/forks')['items'][0]['id']}/adopt")
    desk.work()
    assert desk.ticket(spared)["draft"]["text"] == f"{PREFACE}\n\n{CORRECTED}"


def test_the_command_line_lists_the_replies_and_leaves_one_out(desk, settings):
    ticket, stranger = desk.ask(SHIPPING), desk.ask(REFUND)
    correct(desk)
    for choices in ({"leave_out": [stranger]}, {"leave_out": [ticket], "include": [ticket]}):
        assert desk.call("POST", "/recalls", {"article": "delivery-time", "version": 1, **choices}).status_code == 422
    printed = run_cli(settings, "recall", "delivery-time", "1", "--leave-out", "1", "--yes").stdout.splitlines()
    assert printed[0].startswith("skip     #1") and printed[0].endswith("Says it: Delivery takes 3 to 5 working days.")
    assert printed[1:] == ["Corrections: 1 left out"]


def test_a_recall_is_refused_if_the_article_has_changed_since_its_page(desk, console):
    desk.ask(SHIPPING)
    correct(desk)
    form = console.form("/recalls/new?article=delivery-time&version=1", "Start the recall")
    correct(desk, WRONG)
    assert (console.post("/recalls", **form).status_code, desk.count("recalls")) == (409, 0)


def test_a_recall_is_refused_if_a_colleague_has_started_it_since_its_page(desk, console):
    desk.ask(SHIPPING)
    correct(desk)
    form = console.form("/recalls/new?article=delivery-time&version=1", "Start the recall")
    recall(desk)
    answer = console.post("/recalls", **form)
    assert (answer.status_code, "Another recall" in answer.text, desk.count("recalls")) == (409, True, 1)


@pytest.mark.parametrize("recalled", [2, 3])
def test_every_version_that_holds_the_wrong_sentence_is_recalled(desk, recalled):
    wrong, right, tickets = WRONG.replace("3 to 5", "1 to 2"), WRONG, {}
    tickets[1] = desk.ask(SHIPPING)
    for version, text in ((2, wrong.replace("working", "workng")), (3, f"{wrong} We ship worldwide.")):
        correct(desk, text)
        tickets[version] = desk.ask(SHIPPING)
    correct(desk, f"{right} We ship worldwide.")
    assert recall(desk, recalled) == {tickets[2]: "in_review", tickets[3]: "in_review"}
    assert findings(desk, 2) == findings(desk, 3) == [{}, {}]


def test_staffs_own_replies_that_repeat_it_are_found_without_a_citation(desk):
    from_memory = decided(desk, UNANSWERABLE, text="Saturn. And delivery takes 3 to 5 days.")
    about_refunds = decided(desk, UNANSWERABLE, text="A refund needs 3 to 5 working days.")
    decided(desk, UNANSWERABLE, text="Saturn has 5 large ones, and 3 more are being named.")
    by_mail = desk.mail(mail(UNANSWERABLE, id="<1@example.com>"))
    desk.work()
    answer_by_mail(desk, 1, "Delivery takes 3 to 5 working days.")
    desk.work()
    correct(desk)
    assert findings(desk) == [{from_memory: "repeats", by_mail: "repeats"}, {about_refunds: "similar"}]
    assert recall(desk) == {from_memory: "in_review", by_mail: "in_review", about_refunds: "unchanged"}
    assert "8 to 10" in desk.ticket(by_mail)["draft"]["text"]


def test_a_reply_that_certainly_never_left_is_not_recalled(desk_with):
    with SmtpServer() as smtp:
        desk = desk_with(**sending_through(smtp))
        review_shipping(desk)
        smtp.script("rcpt", "550 5.1.1 No such user")
        ticket = desk.mail(mail(SHIPPING))
        desk.work()
        desk.decide(ticket)
        desk.work()
    correct(desk)
    assert (desk.count("outbox WHERE attempts > 0"), findings(desk)) == (1, [{}, {}])


def test_a_customer_who_was_told_twice_gets_one_correction(desk):
    ticket = desk.ask(SHIPPING, "c")
    desk.reply(ticket, "As I said, delivery takes 3 to 5 working days.")
    desk.work()
    correct(desk)
    assert (recall(desk), desk.count("forks"), desk.count("outbox")) == ({ticket: "in_review"}, 1, 2)


def test_a_correction_from_a_long_article_holds_the_sentence_that_was_wrong(desk):
    filler = "\n\n".join(
        f"Parcels for zone {zone} are packed in recycled boxes and sealed with paper tape." for zone in range(60)
    )
    correct(desk, f"{WRONG}\n\n{filler}\n\nA missed courier visit costs $14.50.")
    review_shipping(desk)
    ticket = decided(desk, SHIPPING, text="Soon. Be at home, since a missed courier visit costs $14.50.")
    correct(desk, f"{WRONG}\n\n{filler}\n\nA missed courier visit costs $4.")
    recall(desk, 2)
    assert desk.ticket(ticket)["draft"]["text"] == f"{PREFACE}\n\nA missed courier visit costs $4."


def test_an_omission_is_recalled_where_the_new_answer_has_what_was_missing(desk):
    ticket = desk.ask(SHIPPING)
    correct(desk, f"{WRONG} We do not deliver to islands.")
    assert recall(desk) == {ticket: "in_review"}


def test_after_an_outage_one_act_reruns_what_failed(desk_with, model, receiver):
    desk = desk_with(model=model)
    already_sent, edited, held_back = desk.ask(SHIPPING), desk.ask(REFUND), desk.write(SHIPPING)
    receiver.status = 503
    desk.run()
    desk.deliver()
    desk.call("PUT", "/auto-send", {"stopped": True})
    receiver.status, model.default = 410, Reply(status=401)
    desk.decide(edited, text="My own words")
    undrafted = desk.ask(REFUND)
    assert desk.ticket(undrafted)["draft"]["kind"] == "quoted"

    receiver.status, model.default = 200, Reply()
    assert desk.call("POST", "/reruns").json() == {"redrafted": 1, "sent_again": 1, "kept": 0}
    desk.work()
    found = desk.ticket(undrafted)
    assert (found["status"], found["draft"]["kind"], found["failure"]) == ("review", "written", None)
    assert [len(receiver.texts(ticket)) for ticket in (already_sent, held_back)] == [1, 0]
    assert receiver.texts(edited) == ["My own words"]
    assert len({post.id for post in receiver.posts if post.data["ticket"] == edited}) == 1


def test_a_rerun_respects_the_stop_switch(desk, receiver):
    receiver.script.append(410)
    ticket = desk.ask(SHIPPING)
    desk.call("PUT", "/auto-send", {"stopped": True})
    assert desk.call("POST", "/reruns").json()["sent_again"] == 0
    desk.work()
    assert (desk.status(ticket), receiver.texts()) == ("review", [])


def test_a_change_of_a_few_characters_is_recalled(desk):
    def price(amount):
        text = f"{ARTICLES['delivery-time'][1]}\nUK: £{amount}"
        load_articles(desk.database, desk.settings, desk.encoder, ARTICLES | {"delivery-time": (SHIPPING, text)})

    price(5)
    ticket = desk.ask(SHIPPING)
    price(50)
    desk.call("POST", "/recalls", {"article": "delivery-time", "version": 2})
    desk.work()
    assert desk.ticket(ticket)["draft"]["text"].endswith("£50")
