"""Roles, sign-ins and tokens."""

import re
from uuid import uuid4

import pytest
from fastapi.routing import iter_route_contexts

from tests.support.cli import run_cli
from tests.support.console import Console
from ticket_agent.storage.accounts.roles import ACTS_AS, COMMAND_LINE
from ticket_agent.storage.accounts.sign_in import ATTEMPTS_PER_ACCOUNT
from ticket_agent.storage.accounts.tokens import create_token

PASSWORD = "correct horse battery"
# The first line that matches gives a route's role. None is for routes that anyone may call, or that check a signature.
NEEDS = [
    (r"GET /(healthz|readyz|docs.*|openapi.json|sign-in|welcome/.*)|POST /(sign-in|welcome/.*|webhooks/.*)", None),
    (r"OPTIONS .*/events", None),
    (r"POST /api/v1/tickets", "submitter"),
    (r"\w+ /setup/labels.*", "reviewer"),
    (r"\w+ /setup.*|POST /api/v1/(customers|sending|actions)/.*|POST /tickets/.*/actions/.*", "admin"),
    (r"\w+ (/api/v1)?/(settings|backtests|recalls|reruns).*|POST /articles/.*|PUT .*", "admin"),
    (r"GET /review", "reviewer"),
    (r"GET .*|POST /(sign-out|posts/outcome)|POST .*/(pulse|events/link)", "viewer"),
    (r"(POST|DELETE) .*", "reviewer"),
]


@pytest.fixture
def desk(desk_with):
    return desk_with(shop=False)


def all_routes(desk):
    for route in iter_route_contexts(desk.http.app.routes):
        for method in (route.methods or set()) - {"HEAD"}:
            role = next(role for pattern, role in NEEDS if re.fullmatch(pattern, f"{method} {route.path}"))
            yield method, re.sub(r"\{.*?\}", "1", route.path.replace("{ticket_id}", str(uuid4()))), role


def test_every_route_enforces_its_role(desk):
    callers = {None: {}}
    for role in ACTS_AS:
        with desk.database.transaction() as session:
            callers[role] = {"authorization": f"Bearer {create_token(session, COMMAND_LINE, role, role)}"}
        if role != "submitter":
            console = Console(desk, role, role)
            callers[role] |= console.cookie | {"x-csrf-token": console.staff.csrf_token}
    routes = sorted((route for route in all_routes(desk) if route[2]), key=lambda route: route[1] == "/sign-out")
    assert len(routes) > 50
    for method, path, needed in routes:
        for role, headers in callers.items():
            status = desk.http.request(method, path, headers={"x-csrf-token": ""} | headers).status_code
            allowed = role is not None and needed in ACTS_AS[role]
            assert (status not in (401, 403), status < 500) == (allowed, True), (method, path, role, status)


def test_every_console_form_needs_its_token(desk):
    console, other = Console(desk), Console(desk, "Other")
    posts = [path for method, path, role in all_routes(desk) if method == "POST" and role and "/api/" not in path]
    for path in posts:
        assert console.post(path, csrf_token=other.staff.csrf_token).status_code == 403, path


@pytest.mark.parametrize(
    "header", [{"sec-fetch-site": "cross-site"}, {"origin": "http://example.org"}, {"origin": "null"}]
)
def test_another_site_cannot_sign_someone_in(desk, header):
    assert desk.http.post("/sign-in", data={"email": "a@example.org"}, headers=header).status_code == 403


def sign_in(desk, email, password, **more):
    desk.http.cookies.clear()
    return desk.http.post("/sign-in", data={"email": email, "password": password, **more})


def link_from(text):
    return re.search(r"/welcome/[\w-]+", text)[0]


def test_the_first_admin_comes_from_a_link_that_works_once(desk, settings):
    assert desk.http.get("/").headers["location"] == "/sign-in"
    link = link_from(run_cli(settings, "user", "link").stdout)
    assert [desk.http.get(link).status_code for _ in range(2)] == [200, 200]
    form = {"email": "Ada@Example.org", "name": "Ada"}
    assert "at least 12" in desk.http.post(link, data=form | {"password": "short"}).text
    made = desk.http.post(link, data=form | {"password": PASSWORD})
    assert "HttpOnly" in made.headers["set-cookie"]
    assert "No tickets yet" in desk.http.get("/").text
    assert desk.http.post(link, data={"email": "eve@example.org", "password": PASSWORD}).status_code == 404
    assert sign_in(desk, "ada@example.org", "wrong").status_code == 401
    assert sign_in(desk, "ada@example.org", PASSWORD, next="/articles").headers["location"] == "/articles"
    for elsewhere in ("//example.org", "/\\example.org", "https://example.org", "/\t/example.org"):
        assert sign_in(desk, "ada@example.org", PASSWORD, next=elsewhere).headers["location"] == "/"


def test_an_invitation_a_reset_and_a_deactivation(desk, settings):
    admin = Console(desk)
    link = link_from(admin.do("/settings/people", email="ben@example.org", role="reviewer").text)
    desk.http.post(link, data={"password": PASSWORD})
    old_cookies = dict(desk.http.cookies)
    assert desk.http.get("/").status_code == 200

    reset = link_from(run_cli(settings, "user", "link", "ben@example.org").stdout)
    desk.http.post(reset, data={"password": PASSWORD[::-1]})
    desk.http.cookies = old_cookies
    assert desk.http.get("/").status_code == 303
    assert [sign_in(desk, "ben@example.org", word).status_code for word in (PASSWORD, PASSWORD[::-1])] == [401, 303]

    unused = link_from(admin.do("/settings/people/2/link").text)
    admin.do("/settings/people/2", role="reviewer", active="false")
    assert (desk.http.get("/").status_code, desk.http.get(unused).status_code) == (303, 404)
    assert sign_in(desk, "ben@example.org", PASSWORD[::-1]).status_code == 401
    admin.do("/settings/people/2", role="reviewer", active="true")
    assert desk.count("sign_ins WHERE user_id = 2") == 0
    assert "last admin" in admin.post(f"/settings/people/{admin.user.id}", role="viewer", active="true").text


def test_sign_ins_and_links_expire(desk):
    console = Console(desk)
    link = link_from(console.do(f"/settings/people/{console.user.id}/link").text)
    for table in ("sign_ins", "sign_in_links"):
        desk.sql(f"UPDATE {table} SET expires_at = now()")
    assert (console.get("/").status_code, desk.http.get(link).status_code) == (303, 404)


def test_guessing_is_limited_for_a_while(desk):
    admin = Console(desk)
    desk.http.post(
        link_from(admin.do("/settings/people", email="b@example.org", role="viewer").text), data={"password": PASSWORD}
    )
    assert {sign_in(desk, "b@example.org", "guess").status_code for _ in range(ATTEMPTS_PER_ACCOUNT)} == {401}
    assert sign_in(desk, "b@example.org", PASSWORD).status_code == 429
    desk.sql("UPDATE sign_in_attempts SET created_at = now() - interval '16 min'")
    assert sign_in(desk, "b@example.org", PASSWORD).status_code == 303


def test_a_token_is_printed_alone_stored_hashed_and_revocable(desk, settings):
    token = run_cli(settings, "token", "create", "crm", "--role", "viewer").stdout.removesuffix("\n")
    headers = {"authorization": f"Bearer {token}"}
    assert desk.http.get("/api/v1/tickets", headers=headers).status_code == 200
    assert desk.count(f"api_tokens t WHERE t::text LIKE '%{token}%'") == 0
    Console(desk).do("/settings/tokens/revoke", name="crm")
    assert desk.http.get("/api/v1/tickets", headers=headers).status_code == 401


def test_a_password_set_by_link_is_not_refused_for_earlier_guesses(desk):
    link = link_from(Console(desk).do("/settings/people", email="b@example.org", role="viewer").text)
    for _ in range(ATTEMPTS_PER_ACCOUNT):
        sign_in(desk, "b@example.org", "guess")
    desk.http.post(link, data={"password": PASSWORD})
    assert sign_in(desk, "b@example.org", PASSWORD).status_code == 303
