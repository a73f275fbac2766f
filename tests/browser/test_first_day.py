import mailbox
import re
from datetime import UTC, datetime

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.dovecot import Dovecot
from tests.support.installation import running_installation
from tests.support.mail_accounts import USER
from tests.support.mails import ANA, mail
from tests.support.shop import ARTICLES, REFUND, SHIPPING, write_csv
from tests.support.smtp_server import SmtpServer
from tests.support.waiting import wait_for

pytestmark = pytest.mark.browser

SECTIONS = ["Delivery", "Money", "Account"]


def write_exports(folder):
    rows = [(*article, section) for article, section in zip(ARTICLES.values(), SECTIONS, strict=True)]
    past = mailbox.mbox(folder / "past.mbox")
    for number, question in enumerate([SHIPPING, REFUND]):
        asked, day = f"<{number}@example.com>", datetime(2026, 1, 1 + number, tzinfo=UTC)
        past.add(mail(question, id=asked, date=day))
        past.add(mail(f"Our real answer {number}", USER, to=ANA, in_reply_to=asked, date=day.replace(hour=9)))
    past.close()
    return write_csv(folder / "export.csv", ["Title", "Body", "Section"], rows), folder / "past.mbox"


def test_from_an_empty_home_to_a_first_approved_reply_through_the_guided_set_up(browser, tmp_path, model):
    articles, past_mail = write_exports(tmp_path)
    with SmtpServer() as smtp, Dovecot() as imap:
        hurry = {"WORKERS": "1", "UNDO_SECONDS": "0", "MAIL_POLL_SECONDS": "0.3", "MAIL_CA_FILE": str(smtp.ca_file)}
        with running_installation(
            tmp_path / "home", {f"TICKET_AGENT_{name}": one for name, one in hurry.items()}
        ) as up:
            page = browser.new_page()
            press = lambda name, role="button": page.get_by_role(role, name=name, exact=True).click()  # noqa: E731

            def go_on():
                assert Axe().run(page).response["violations"] == []
                press("Continue", "link")
                page.wait_for_load_state()

            page.goto(re.search(r"http\S+/welcome/\S+", up.output)[0])
            page.get_by_label("E-mail address").fill("lead@example.org")
            page.get_by_label("Password").fill("a long enough password")
            page.get_by_role("button").click()
            page.wait_for_url("**/setup/articles")

            page.get_by_label("Files").set_input_files(articles)
            press("Import")
            expect(page.locator("#main")).to_contain_text("3 published")
            go_on()
            page.get_by_label("Name for Money").fill("Refunds")
            press("Use these categories")

            page.get_by_role("textbox", name="Model").fill("scripted")
            page.get_by_label("Base URL").fill(model.url)
            press("Test and save")
            expect(page.get_by_text("The model answered")).to_be_visible()
            go_on()

            form = page.get_by_role("form", name="A mailbox")
            typed = {"Replies come from": f"Shop <{USER}>", "IMAP address": imap.url(), "SMTP address": smtp.url}
            for label, value in (typed | {"IMAP password": imap.password, "SMTP password": "wrong"}).items():
                form.get_by_label(label).fill(value)
            form.get_by_role("button").click()
            expect(page.get_by_text("refused to sign in")).to_be_visible()
            form.get_by_label("SMTP password").fill(smtp.password)
            form.get_by_role("button").click()
            expect(page.get_by_text("Signed in to the mail servers")).to_be_visible()
            go_on()

            page.get_by_label("An mbox").set_input_files(past_mail)
            press("Import")
            press("Draft a sample")
            for labelled in range(2):
                expect(page.locator("#progress")).to_contain_text(f"{labelled} of 2 labelled")
                expect(page.locator(".pair")).to_contain_text("Our real answer")
                is_shipping = SHIPPING in page.locator(".message").inner_text()
                expect(page.locator(".pair")).to_contain_text("3 to 5 working days" if is_shipping else "30 days")
                page.keyboard.press("2" if is_shipping else "3")
            press("Continue", "link")
            go_on()

            page.get_by_label("E-mail address").fill("rita@example.org")
            press("Invite")
            expect(page.get_by_label("Pass this link on")).to_have_value(re.compile("/welcome/"))
            go_on()
            press("Start")

            page.goto(f"{up.url}/settings/channels")
            expect(page.locator("#health-imap-in")).to_contain_text("Working")
            imap.append(mail(REFUND, "ben@example.net", subject="My refund"))
            page.goto(up.url)
            page.get_by_text("My refund").click()
            expect(page.get_by_text("Written by the model")).to_be_visible()
            expect(page.get_by_label("Category").first).to_have_value("Refunds")
            assert smtp.received == []
            page.wait_for_timeout(400)  # a click right after arriving counts as half of a double click
            page.get_by_role("button", name="Approve and send").click()
            [reply] = wait_for(lambda: smtp.received)
            assert (reply.message["To"], "within 30 days" in reply.text) == ("ben@example.net", True)
            assert up.cli("doctor").returncode == 0
        assert smtp.password not in up.output + "".join(log.read_text() for log in (up.home / "logs").iterdir())
