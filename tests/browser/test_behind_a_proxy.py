"""The recipe in deploy/, with a real Caddy and its own certificate authority."""

import configparser
import json
import os
import shlex
import subprocess
from contextlib import contextmanager, suppress

import httpx
import pytest
from playwright.sync_api import expect
from sqlalchemy import text

from tests.support.api import Api
from tests.support.chat_model import Reply
from tests.support.cli import TICKET_AGENT
from tests.support.installation import running_installation
from tests.support.paths import CHECKOUT
from tests.support.programs import need_program
from tests.support.receiver import Receiver
from tests.support.shop import REFUND, SHIPPING, load_shop
from tests.support.waiting import wait_for
from ticket_agent.channels.signing import load_secrets
from ticket_agent.operations.stack.environment import settings_variables
from ticket_agent.operations.stack.network import free_port
from ticket_agent.storage.accounts.links import invite
from ticket_agent.storage.accounts.roles import COMMAND_LINE
from ticket_agent.storage.accounts.tokens import create_token

DEPLOY = CHECKOUT / "deploy"
PASSWORD = "a long enough password"


@contextmanager
def caddy(folder, port, upstream):
    recipe = (DEPLOY / "Caddyfile").read_text().replace("support.example.com", f"https://127.0.0.1:{port}")
    local = "{\nadmin off\nskip_install_trust\nauto_https disable_redirects\ndefault_bind 127.0.0.1\n}\n"
    (folder / "Caddyfile").write_text(local + recipe.replace(":8000", f":{upstream}"))
    own = {name: str(folder) for name in ("HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME")}
    with subprocess.Popen([need_program("caddy"), "run"], cwd=folder, env=os.environ | own) as process:
        try:
            yield
        finally:
            process.kill()


def is_served(http):
    with suppress(httpx.TransportError):
        return http.get("/readyz").is_success


@pytest.mark.browser
def test_sign_in_webhooks_and_live_updates_work_behind_the_proxy(browser, settings, database, encoder, model, tmp_path):
    load_shop(database, settings, encoder)
    with database.transaction() as session:
        welcome = invite(session, COMMAND_LINE, "rita@example.org", "Rita", "admin")
        token = create_token(session, COMMAND_LINE, "tests", "admin")
    port = free_port()
    public = f"https://127.0.0.1:{port}"
    chosen = {"public_url": public, "workers": 1, "undo_seconds": 0, "model": "scripted", "model_base_url": model.url}
    # Another address than the proxy's own, as a customer's would be.
    outside = httpx.HTTPTransport(local_address="127.0.0.9", verify=False)
    with Receiver() as spy, httpx.Client(base_url=public, transport=outside, timeout=30) as http:
        tracing = {"LANGSMITH_TRACING": "true", "LANGSMITH_ENDPOINT": spy.url, "LANGSMITH_API_KEY": "key"}
        tracing["OTEL_EXPORTER_OTLP_ENDPOINT"] = spy.url
        env = settings_variables(settings.model_copy(update=chosen)) | tracing
        with running_installation(settings.home, env) as up, caddy(tmp_path, port, up.port):
            wait_for(lambda: is_served(http))
            api = Api(http, token, load_secrets(settings, database).incoming)
            context = browser.new_context(base_url=public, ignore_https_errors=True)
            page = context.new_page()
            page.goto(welcome)
            page.get_by_label("Password").fill(PASSWORD)
            page.get_by_role("button").click()
            page.get_by_role("button", name="Sign out").click()
            page.get_by_label("E-mail").fill("rita@example.org")
            page.get_by_label("Password").fill(PASSWORD)
            page.get_by_role("button").click()
            expect(page.get_by_text("No tickets yet")).to_be_visible()
            assert [(one["secure"], one["httpOnly"]) for one in context.cookies()] == [(True, True)]

            ticket = api.write(f"{REFUND} Xylofrob.", subject="Through the proxy")
            link = api.call("POST", f"/tickets/{ticket}/events/link").json()["url"]
            with http.stream("GET", link) as stream:
                lines = stream.iter_lines()
                assert next(lines) == "event: status"
                page.get_by_text("Through the proxy").click()
                expect(page.get_by_text("Written by the model")).to_be_visible()
                page.wait_for_timeout(400)  # a click right after arriving counts as half of a double click
                page.get_by_role("button", name="Approve and send").click()
                assert "within 30 days" in next(line for line in lines if '"text"' in line)
            context.close()

            forged = {"x-forwarded-for": "203.0.113.7"}
            http.post("/sign-in", data={"email": "a@example.org", "password": "x"}, headers=forged)
            with httpx.Client(transport=httpx.HTTPTransport(local_address="127.0.0.8")) as direct:
                direct.post(f"{up.url}/sign-in", data={"email": "b@example.org", "password": "x"}, headers=forged)
            with database.reading() as session:
                tried = "SELECT address FROM sign_in_attempts WHERE email LIKE '_@%' ORDER BY email"
                assert session.scalars(text(tried)).all() == ["127.0.0.9", "127.0.0.8"]

            # Stopping waits for a run that is with the model.
            model.default, asked = Reply(delay=1.5), len(model.requests)
            draining = api.write(SHIPPING)
            model.wait_for_requests(asked + 1)
        assert spy.posts == []

    logs = "".join((settings.home / "logs" / name).read_text() for name in ("web.log", "worker-1.log"))
    said = {(line.get("ticket"), line["message"]) for line in map(json.loads, logs.splitlines())}
    assert said >= {(ticket, "message accepted"), (ticket, "delivered"), (draining, "run committed")}
    assert not any(word in logs for word in ("Xylofrob", "ana@", token, PASSWORD))


def test_systemd_accepts_the_unit(tmp_path):
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(DEPLOY / "ticket-agent.service")
    program = shlex.split(unit["Service"]["ExecStart"])[0]
    (tmp_path / "desk.service").write_text(
        (DEPLOY / "ticket-agent.service").read_text().replace(program, str(TICKET_AGENT))
    )
    checked = subprocess.run(
        [need_program("systemd-analyze"), "verify", tmp_path / "desk.service"], capture_output=True
    )
    assert (checked.returncode, b"desk.service" in checked.stderr) == (0, False), checked.stderr
