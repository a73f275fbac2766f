import re

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.api import Api
from tests.support.installation import running_installation
from tests.support.waiting import wait_for

pytestmark = pytest.mark.browser


def test_a_paused_demo_ticket_survives_a_full_restart_and_is_approved(browser, tmp_path):
    env = {"TICKET_AGENT_UNDO_SECONDS": "0", "TICKET_AGENT_WORKERS": "1"}

    def api(up):
        return Api(httpx.Client(base_url=up.url), re.search(r"Bearer (\S+?)\"", up.output)[1], None)

    with running_installation(tmp_path / "home", env, demo=True) as up:
        shop = api(up)
        wait_for(lambda: {ticket["status"] for ticket in shop.tickets()} == {"review", "answered"})
        tickets = shop.tickets()
        up.kill()
    assert len(tickets) == 30
    assert {(ticket["status"], bool(ticket["draft"])) for ticket in tickets} >= {("review", True), ("review", False)}
    damaged = tickets[0]

    with running_installation(tmp_path / "home", env, demo=True) as up:
        shop, page = api(up), browser.new_page()
        assert shop.tickets() == tickets
        page.goto(re.search(r"http\S+/welcome/\S+", up.output)[0])
        page.get_by_role("button", name="Open the queue").click()
        page.get_by_text(damaged["subject"]).click()
        expect(page.get_by_role("textbox", name="Reply")).to_have_value(damaged["draft"]["text"])
        page.get_by_role("button", name="Approve and send").click()
        wait_for(lambda: shop.status(damaged["id"]) == "answered")
        assert shop.ticket(damaged["id"])["messages"][-1]["text"] == damaged["draft"]["text"]
