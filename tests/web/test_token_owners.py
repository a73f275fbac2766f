"""Tokens and links end with whoever made them."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.console import Console
from tests.support.waiting import wait_for
from ticket_agent.base.errors import NotAllowed
from ticket_agent.storage.accounts.tokens import create_token

PEOPLE, TOKENS = "/settings/people", "/settings/tokens"


@pytest.fixture
def desk(desk_with):
    return desk_with(shop=False)


@pytest.fixture
def ada(desk):
    admin = Console(desk, "Ada")
    admin.path = f"{PEOPLE}/{admin.user.id}"
    return admin


def make_token(console, name, role="viewer"):
    secret = re.search(r'value="(ta_[\w-]+)', console.do(TOKENS, name=name, role=role).text)[1]
    return {"authorization": f"Bearer {secret}"}


def works(desk, token):
    return desk.http.get("/api/v1/tickets", headers=token).status_code == 200


def test_a_token_ends_with_its_maker_unless_it_was_taken_over(desk, console, ada):
    crm, shop = make_token(ada, "crm"), make_token(ada, "shop")
    assert re.findall("Belongs to ([^<]+)", console.get(TOKENS).text) == ["Ada", "Ada", "the installation"]
    assert "unless an admin takes them over first: crm, shop" in console.get(PEOPLE).text
    console.do(f"{TOKENS}/take-over", token=desk.value("SELECT id FROM api_tokens WHERE name = 'shop'"))
    console.do(ada.path, **console.form(PEOPLE, f"{ada.path}/link"), active=False)
    console.do(ada.path, active=True)
    assert [works(desk, token) for token in (crm, shop, desk.auth)] == [False, True, True]
    assert "took over the token “shop”" in console.get("/settings/audit").text


def test_a_demoted_maker_keeps_only_the_tokens_that_their_role_allows(desk, console, ada):
    tokens = [make_token(ada, role, role) for role in ("viewer", "admin")]
    console.do(ada.path, role="reviewer")
    assert [works(desk, token) for token in tokens] == [True, False]


def test_a_token_that_the_page_did_not_show_is_not_revoked(desk, console, ada):
    deactivate = console.form(PEOPLE, f"{ada.path}/link")
    make_token(ada, "crm")
    revoke = console.form(TOKENS, 'value="crm"')
    ada.do(f"{TOKENS}/revoke", name="crm")
    second = make_token(ada, "crm")
    assert console.post(f"{TOKENS}/revoke", **revoke, name="crm").status_code == 409
    assert console.post(ada.path, **deactivate, active=False).status_code == 409
    assert (works(desk, second), ada.get("/").status_code) == (True, 200)


def test_a_request_under_way_makes_no_token_for_someone_just_deactivated(desk, console, ada):
    console.do(ada.path, active=False)
    with pytest.raises(NotAllowed), desk.database.transaction() as session:
        create_token(session, ada.staff.actor, "late", "admin")


def test_a_repeat_makes_no_second_token_and_the_secret_is_not_stored(desk, console):
    answers = [console.post(TOKENS, name="crm", role="viewer", post_id="1") for _ in range(2)]
    assert "lost%20on%20the%20way" in answers[1].headers["set-cookie"]
    assert (desk.count("api_tokens WHERE name = 'crm'"), desk.count("receipts r WHERE r::text ~ 'ta_'")) == (1, 0)


@pytest.mark.parametrize("change", [{"active": False}, {"role": "reviewer"}])
def test_invitations_and_password_links_end_with_their_maker(desk, console, ada, change):
    pages = [
        ada.do(PEOPLE, email="eve@example.org", role="admin"),
        ada.do(f"{PEOPLE}/{console.user.id}/link"),
        console.do(PEOPLE, email="ben@example.org", role="viewer"),
    ]
    console.do(ada.path, **change)
    assert [desk.http.get(re.search(r"/welcome/[\w-]+", page.text)[0]).status_code for page in pages] == [404, 404, 200]


def test_an_event_link_and_its_open_stream_end_with_the_token(desk, console):
    ticket, token = desk.write("Hello"), make_token(console, "widget")
    url = desk.http.post(f"/api/v1/tickets/{ticket}/events/link", headers=token).json()["url"]
    with ThreadPoolExecutor() as pool:
        streams = [pool.submit(desk.http.get, url), pool.submit(desk.http.get, url.split("?")[0], headers=token)]
        wait_for(lambda: desk.http.app.state.services.open_streams == 2)
        console.do(f"{TOKENS}/revoke", name="widget")
        assert [stream.result(30).status_code for stream in streams] == [200, 200]
    assert desk.http.get(url).status_code == 401
    installations = desk.value("SELECT id FROM api_tokens WHERE name = 'tests'")
    assert desk.http.get(re.sub(r"(key=\d+)\.\d+", rf"\1.{installations}", url)).status_code == 401
