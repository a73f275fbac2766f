import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect
from sqlalchemy import text

from tests.support.chat_model import Reply
from tests.support.shop import REFUND, SHIPPING, UNANSWERABLE
from tests.support.waiting import wait_for
from ticket_agent.assistant.rules import add_rule
from ticket_agent.storage.accounts.credentials import passwords

pytestmark = pytest.mark.browser

SETTINGS = (
    "categories",
    "autonomy",
    "guidance",
    "saved-replies",
    "rules",
    "deadlines",
    "incidents",
    "channels",
    "people",
    "tokens",
    "audit",
)


def waiting(live, message=REFUND, *more, **fields):
    ticket = live.write(message, *more, **fields)
    wait_for(lambda: live.status(ticket) == "review")
    return ticket


def on_ticket(page, ticket):
    page.goto(f"/tickets/{ticket}")
    return page.get_by_role("textbox", name="Reply")


def decide_by(page, key):
    """After the moment that it takes to read a ticket."""
    page.wait_for_timeout(450)
    page.keyboard.press(key)


def delivered(live, ticket):
    wait_for(lambda: live.status(ticket) == "answered")
    return live.receiver.texts(ticket)


def test_twenty_tickets_by_keyboard_alone(live, signed_in):
    tickets = [live.write(REFUND, subject=f"Refund {number}") for number in range(20)]
    wait_for(lambda: len(live.tickets("review")) == 20)
    page = signed_in()
    page.goto("/")
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_contain_text("Start reviewing")
    page.keyboard.press("Escape")
    page.keyboard.press("r")
    for number, ticket in enumerate(tickets):
        expect(page.locator("#ticket")).to_have_attribute("data-id", ticket)
        if number % 5 == 1:
            page.keyboard.press("w")
            page.keyboard.type("a cat and a spade!")
            decide_by(page, "Control+Enter")
        elif number == 17:
            page.keyboard.press("s")
            page.keyboard.press("3")
        else:
            decide_by(page, {2: "c", 3: "!"}.get(number, "a"))
    expect(page.get_by_role("heading", name="Nothing to review")).to_be_visible()
    wait_for(lambda: len(live.tickets("answered")) == 17)
    assert live.receiver.texts().count("a cat and a spade!") == 4
    assert [ticket["spam"] for ticket in live.tickets("closed")] == [False, True]


def test_keys_stay_quiet_while_composing_or_held_down(live, signed_in):
    page, ticket = signed_in(), waiting(live)
    reply = on_ticket(page, ticket)
    page.dispatch_event("#main", "keydown", {"key": "a", "isComposing": True})
    page.dispatch_event("#main", "keydown", {"key": "a", "repeat": True})
    page.keyboard.press("w")
    devtools = page.context.new_cdp_session(page)
    devtools.send("Input.imeSetComposition", {"text": "ni", "selectionStart": 2, "selectionEnd": 2})
    devtools.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter", "modifiers": 2})
    devtools.send("Input.insertText", {"text": "你好"})
    expect(reply).to_have_value("你好")
    page.keyboard.press("Control+Enter")
    assert delivered(live, ticket) == ["你好"]


def test_slips_of_the_hand_send_nothing(live, signed_in):
    first, second, long = waiting(live), waiting(live), waiting(live, REFUND + "\nThanks." * 80)
    page = signed_in()
    on_ticket(page, f"{first}?reviewing=1")
    page.keyboard.press("d")
    page.get_by_role("dialog").get_by_role("checkbox").first.press("Enter")
    page.keyboard.press("Escape")
    page.locator("#main").press("Control+Enter")
    page.keyboard.type("ba")
    page.wait_for_timeout(450)
    assert live.status(first) == "review"
    page.keyboard.press("a")
    expect(page.locator("#ticket")).to_have_attribute("data-id", second)
    page.dispatch_event("#main", "keydown", {"key": "b"})
    page.keyboard.press("a")
    reply = on_ticket(page, long)
    page.keyboard.press("a")
    expect(reply).to_be_in_viewport()
    delivered(live, first)
    assert (live.status(second), live.status(long)) == ("review", "review")


def test_of_two_reviewers_one_wins_and_the_other_is_told_why(live, signed_in):
    ticket, rita, ben = waiting(live), signed_in("Rita"), signed_in("Ben", "reviewer")
    on_ticket(rita, ticket).fill("From Rita")
    his = on_ticket(ben, ticket)
    expect(ben.locator("#draft-state")).to_contain_text("Rita has this ticket open")
    his.fill("From Ben")
    # His page hears of nothing in time, as in a true race.
    ben.route("**/pulse*", lambda route: route.abort())
    rita.get_by_role("button", name="Approve and send").click()
    expect(rita.locator("#toasts")).to_contain_text("on its way")
    ben.get_by_role("button", name="Approve and send").click()
    expect(ben.locator("#toasts")).to_contain_text("rita@example.org decided first")
    ben.reload()
    expect(his).to_have_value("From Ben")
    expect(ben.locator("#stale")).to_contain_text("Someone else has acted")
    assert delivered(live, ticket) == ["From Rita"]


def test_a_message_in_mid_edit_shows_and_blocks_the_stale_approval(live, signed_in):
    page, ticket = signed_in(), waiting(live, REFUND, "c")
    reply = on_ticket(page, ticket)
    reply.fill("Half a sen")
    live.write("Please refund to my other card", "c")
    expect(page.locator("#thread")).to_contain_text("my other card")
    expect(page.locator("#ticket")).to_have_attribute("data-status", "review")
    page.keyboard.type("tence")
    page.keyboard.press("Control+Enter")
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("The customer wrote again")
    expect(page.get_by_role("button", name="Approve and send")).to_be_disabled()
    assert live.status(ticket) == "review"
    page.keyboard.press("y")
    page.keyboard.press("a")
    assert delivered(live, ticket) == ["Half a sentence"]


def test_undo_brings_the_text_back_and_sends_nothing(live, signed_in):
    page, ticket = signed_in(), waiting(live)
    waiting(live)
    on_ticket(page, f"{ticket}?reviewing=1").fill("Too hasty")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#toasts")).to_contain_text("on its way")
    page.keyboard.press("z")
    expect(page.locator("#draft-state")).to_contain_text("Sending was undone")
    expect(page.get_by_role("textbox", name="Reply")).to_have_value("Too hasty")
    page.get_by_role("textbox", name="Reply").fill("Better")
    decide_by(page, "Control+Enter")
    page.get_by_role("button", name="Only reworded").wait_for()
    page.keyboard.press("1")
    assert delivered(live, ticket) == ["Better"]
    page.goto(f"/tickets/{ticket}")
    expect(page.locator("#thread")).to_contain_text("only reworded")


def test_a_late_update_of_one_ticket_never_lands_on_the_next(live, signed_in):
    page, first, second = signed_in(), waiting(live), waiting(live)
    on_ticket(page, f"{first}?reviewing=1")
    shown = page.evaluate("""async () => {
        const { refresh } = await import(new URL("pages.js", document.querySelector("script[type=module]").src));
        const [send, next] = [fetch, new Promise((done) => document.addEventListener("arrived", done))];
        window.fetch = async (url, options) =>
            (await Promise.all([send(url, options), options.headers["x-live"] && next]))[0];
        document.querySelector("[data-key=a]").click();
        await refresh();
        return document.querySelector("#ticket").dataset.id;
    }""")
    assert shown == second


def test_typed_text_survives_an_expired_sign_in(live, signed_in):
    page, ticket = signed_in(), waiting(live)
    reply = on_ticket(page, ticket)
    reply.fill("Long and careful")
    with live.database.transaction() as session:
        session.execute(text("DELETE FROM sign_ins"))
        session.execute(text("UPDATE users SET password_hash = :hash"), {"hash": passwords.hash("a long password")})
    page.keyboard.press("Control+Enter")
    page.get_by_role("link", name="Sign in").click()
    page.get_by_label("E-mail address").fill("rita@example.org")
    page.get_by_label("Password").fill("a long password")
    page.keyboard.press("Enter")
    expect(reply).to_have_value("Long and careful")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    assert page.evaluate("localStorage.length") == 0


def test_a_redraft_streams_in_and_keeps_what_was_typed_at_hand(live, signed_in):
    page, ticket = signed_in(), waiting(live)
    reply = on_ticket(page, ticket)
    reply.fill("My own words")
    page.keyboard.press("Escape")
    page.keyboard.press("d")
    page.keyboard.type("Talk about delivery")
    page.get_by_label("Find an article").fill("deliv")
    page.get_by_label(SHIPPING).check()
    draft = "Delivery takes 3 to 5 working days. You get a tracking link when the parcel leaves our warehouse."
    live.model.default = Reply(f"{draft} [1]", word_delay=0.1)
    page.keyboard.press("Control+Enter")
    expect(page.locator(".steps")).to_contain_text(f"Drafting from “{SHIPPING}”")
    expect(page.locator(".streaming .mirror")).to_contain_text("Delivery takes")
    expect(reply).to_have_value(draft)
    expect(page.get_by_role("button", name="Approve and send")).to_be_enabled()
    page.get_by_role("button", name="Bring back what I typed").click()
    expect(reply).to_have_value("My own words")


def test_the_queue_updates_without_losing_the_cursor_or_the_selection(live, signed_in):
    first, second = waiting(live), waiting(live)
    page = signed_in()
    page.goto("/")
    for key in "jxj":
        page.keyboard.press(key)
    live.write(f"URGENT! {REFUND}")
    expect(page.locator("[data-row]")).to_have_count(3)
    expect(page.locator(f"[data-row='{second}'] a")).to_be_focused()
    page.once("dialog", lambda question: question.accept())
    page.keyboard.press("c")
    expect(page.locator("#toasts")).to_contain_text("1 ticket closed")
    wait_for(lambda: live.status(first) == "closed")


def fill_in(page, path, button, fields, tick=None):
    page.goto(path)
    form = page.locator("form", has=page.get_by_role("button", name=button, exact=True)).last
    for name, value in fields.items():
        form.locator(f"[name={name}]").fill(value)
    if tick:
        form.get_by_label(tick).check()
    form.get_by_role("button", name=button, exact=True).click()
    expect(page.locator(".toast:not(.bad), .made")).to_be_visible()


def test_markup_stays_text_in_every_field(live, signed_in):
    markup = """"'></textarea></title><img id=injected src=x><script>alert(1)</script>{{7*7}}"""
    page = signed_in(markup.replace(" ", "/"))
    fill_in(page, "/settings/categories", "Add", {"name": markup, "description": markup})
    fill_in(page, "/settings/guidance", "Save", {"guidance": markup})
    fill_in(page, "/settings/saved-replies", "Add", {"name": markup, "text": markup})
    with live.database.transaction() as session:
        add_rule(session, page.staff.actor, "subject", f"{markup} never", "spam")
    fill_in(page, "/settings/deadlines", "Save", {"notice_text": markup})
    fill_in(page, "/settings/incidents", "Post notice", {"text": markup}, tick="injected")
    fill_in(page, "/settings/people", "Invite", {"email": "ben@example.org", "name": markup})
    fill_in(page, "/settings/tokens", "Create token", {"name": markup})
    article = dict.fromkeys(["section", "category"], markup) | {"title": f"{UNANSWERABLE} {markup}"}
    fill_in(page, "/articles/edit", "Save", article | {"text": f"Saturn has the most moons. {markup}"})
    article_page = page.url
    live.model.default = lambda request: Reply() if request.is_triage else f"{markup} [1]"
    customer = {"id": markup, "name": markup, "email": f"{markup}@example.org"}
    waiting(live, markup, None, customer, subject=markup)
    ticket = waiting(live, UNANSWERABLE, markup, customer)

    reply = on_ticket(page, ticket)
    assert "<img id=injected" in reply.input_value()
    page.set_input_files(
        "#upload [type=file]", {"name": "<img id=injected>.txt", "mimeType": "text/html", "buffer": b"x"}
    )
    expect(page.locator("#files")).to_contain_text("<img id=injected>")
    page.keyboard.press("n")
    page.keyboard.type(markup)
    page.keyboard.press("Control+Enter")
    expect(page.locator(".internal")).to_contain_text(markup)
    expect(page.locator("dialog[open]")).to_have_count(0)
    page.keyboard.press("w")
    page.get_by_role("button", name="Insert a saved reply").click()
    page.keyboard.press("Enter")
    expect(page.locator(".mirror")).to_have_text(markup)
    page.keyboard.press("Control+Enter")
    assert delivered(live, ticket) == [markup]

    paths = ["/", "/?view=all", f"/?search={markup}", f"/tickets/{ticket}", f"/articles?ask={markup}", article_page]
    for path in paths + [f"/settings/{name}" for name in SETTINGS if name != "channels"]:
        policy = page.goto(path).headers["content-security-policy"]
        assert ("default-src 'none'" in policy, "unsafe" in policy) == (True, False)
        assert "<img id=injected" in page.locator("#main").inner_text()
        assert page.locator("#injected, body script").count() == 0, path


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 390)])
def test_axe_finds_nothing_serious_and_nothing_overflows(live, signed_in, scheme, width):
    live.model.default = lambda request: Reply() if request.is_triage else "You get $500 within 3 days. [1]"
    ticket = waiting(live, f"{REFUND} {'x' * 300} {'我想申请退款' * 20}", subject="Refund " * 60)
    page = signed_in(color_scheme=scheme, viewport={"width": width, "height": 800})
    pages = [
        "/",
        "/insights",
        "/backtests",
        f"/tickets/{ticket}/history",
        "/?view=failed",
        "/articles?ask=refund",
        "/articles/edit?id=refunds",
        "/sign-in",
        "/tickets/lost",
    ]
    visits = [(path, None) for path in pages + [f"/settings/{name}" for name in SETTINGS]]
    for path, key in visits + [(f"/tickets/{ticket}", key) for key in (None, "?", "d", "s", "n")]:
        page.goto(path)
        if key:
            page.keyboard.press(key)
        found = Axe().run(page).response["violations"]
        serious = [(one["id"], one["nodes"][0]["html"]) for one in found if one["impact"] in ("serious", "critical")]
        assert serious == [], (path, key)
        assert page.evaluate("document.documentElement.scrollWidth") <= width, path
