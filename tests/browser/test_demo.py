import re

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.api import Api
from tests.support.installation import running_installation
from tests.support.waiting import wait_for

pytestmark = pytest.mark.browser

ENV = {"TICKET_AGENT_UNDO_SECONDS": "0", "TICKET_AGENT_WORKERS": "1"}


def settled_shop(up):
    shop = Api(httpx.Client(base_url=up.url), re.search(r"Bearer (\S+?)\"", up.output)[1], None)
    wait_for(lambda: {ticket["status"] for ticket in shop.tickets()} == {"review", "answered"})
    return shop


def enter(browser, up):
    page = browser.new_page()
    page.goto(re.search(r"http\S+/welcome/\S+", up.output)[0])
    page.get_by_role("button", name="Open the queue").click()
    return page


def test_a_paused_demo_ticket_survives_a_full_restart_and_is_approved(browser, tmp_path):
    with running_installation(tmp_path / "home", ENV, demo=True) as up:
        tickets = settled_shop(up).tickets()
        up.kill()
    assert len(tickets) == 30
    assert {(ticket["status"], bool(ticket["draft"])) for ticket in tickets} >= {("review", True), ("review", False)}
    damaged = tickets[0]

    with running_installation(tmp_path / "home", ENV, demo=True) as up:
        shop, page = settled_shop(up), enter(browser, up)
        assert shop.tickets() == tickets
        page.get_by_text(damaged["subject"]).click()
        expect(page.get_by_role("textbox", name="Reply")).to_have_value(damaged["draft"]["text"])
        page.get_by_role("button", name="Approve and send").click()
        wait_for(lambda: shop.status(damaged["id"]) == "answered")
        assert shop.ticket(damaged["id"])["messages"][-1]["text"] == damaged["draft"]["text"]


def test_the_demos_wrong_article_is_corrected_and_recalled(browser, tmp_path):
    with running_installation(tmp_path / "home", ENV, demo=True) as up:
        shop = settled_shop(up)
        (misled,) = [
            ticket
            for ticket in shop.tickets("answered")
            if "US$12.95" in ticket["messages"][-1]["text"] and ticket["language"] == "en"
        ]
        page = enter(browser, up)
        page.get_by_role("link", name="Articles").click()
        page.get_by_role("link", name="Shipping to Canada").click()
        page.wait_for_load_state()  # the script that keeps typed text
        text = page.get_by_label("Text, as a customer")
        text.fill(text.input_value().replace("12.95", "9.95"))

        page.get_by_role("button", name="Backtest first").click()
        page.get_by_role("button", name="Start").click()
        page.get_by_role("link", name="1 would get a different answer").click()
        expect(page.locator("ins")).to_have_text("9.95")
        page.goto(f"{up.url}/articles/edit?id=shipping-to-canada")
        page.get_by_role("button", name="Save").click()

        page.get_by_role("link", name="Recall", exact=True).click()
        expect(page.locator("#main")).to_contain_text(misled["customer"]["name"])
        page.get_by_role("button", name="Start the recall").click()
        expect(page.locator("#result")).to_contain_text("In review")
        page.get_by_role("link", name="Review the corrections").click()
        assert len(shop.ticket(misled["id"])["messages"]) == 2
        page.get_by_role("button", name="Approve and send").click()
        wait_for(lambda: "US$9.95" in shop.ticket(misled["id"])["messages"][-1]["text"])

        page.goto(f"{up.url}/tickets/{misled['id']}/history")
        page.get_by_role("link", name="Fork from here").first.click()
        page.get_by_label("Articles").first.select_option("today")
        page.get_by_role("button", name="Run the fork").click()
        expect(page.locator(".beside del").first).to_be_visible()
        assert up.cli("fork", misled["number"], "--articles", "then").stdout.count("9.95") == 0
        assert "0 more would be sent" in up.cli("backtest", "run").stdout
        assert "No replies." in up.cli("recall", "shipping-to-canada", "1", "--yes").stdout


@pytest.mark.actions
def test_an_order_is_looked_up_and_refunded_with_no_chat_model(browser, tmp_path):
    with running_installation(tmp_path / "home", ENV, demo=True) as up:
        shop, page, asked = settled_shop(up), enter(browser, up), []
        page.on("dialog", lambda dialog: (asked.append(dialog.message), dialog.accept()))
        damaged = shop.tickets()[0]["id"]
        page.goto(f"{up.url}/tickets/{damaged}")
        page.get_by_role("button", name="Look something up").click()
        page.get_by_role("button", name="Look up: Order").click()
        expect(page.locator("#thread")).to_contain_text("total: 72.00 USD")

        page.get_by_role("textbox", name="Reply").fill("I have refunded the four plates.")
        page.get_by_role("button", name="Add an action").click()
        for amount, status in (("80", "review"), ("48", "answered")):
            revision = shop.ticket(damaged)["revision"]
            page.get_by_label("Amount").fill(amount)
            page.reload()
            expect(page.get_by_label("Amount")).to_have_value(amount)
            page.wait_for_timeout(400)  # a click right after arriving counts as half of a double click
            page.get_by_role("button", name="Refund, then send").click()
            wait_for(lambda: (now := shop.ticket(damaged))["status"] == status and now["revision"] > revision)  # noqa: B023
            page.goto(f"{up.url}/tickets/{damaged}")
        assert asked[-1].endswith("order: WH-31042\namount: 48")
        expect(page.locator("#thread")).to_contain_text("Only 72.00 USD of this order is left to refund")
        expect(page.locator("#side")).to_contain_text("refund: RF-101")
        expect(page.locator("[data-action]")).to_have_value("")
        assert [said["text"] for said in shop.ticket(damaged)["messages"][1:]] == ["I have refunded the four plates."]
