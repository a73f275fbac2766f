"""Schemathesis sends each API route what its schema allows, and what it does not."""

import os
from contextlib import suppress
from unittest import SkipTest

import httpx
import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given
from hypothesis import settings as tuned
from hypothesis.errors import Unsatisfiable

from tests.support.mails import mail
from tests.support.shop import REFUND, SHIPPING
from ticket_agent.channels.signing import signed_headers

SEEDED = tuned(
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", 15)),
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)


schemathesis.serializer.alias("message/rfc822", "text/plain")


def as_an_admin_would(desk, case):
    """With credentials that pass, so that the content is reached."""
    options = {
        name: value
        for name, value in case.as_transport_kwargs(base_url="http://testserver").items()
        if name != "cookies"
    }
    request = requests.Request(**options).prepare()
    body = request.body.encode() if isinstance(request.body, str) else request.body or b""
    headers = {name.lower(): value for name, value in request.headers.items()} | desk.auth
    if case.path == "/webhooks/tickets":
        headers |= signed_headers(desk.webhook_secret, case.id, body)
    url = httpx.URL(request.url)
    url = url.copy_set_param("seconds", 0) if case.path.endswith("/events") else url
    return desk.http.request(
        request.method,
        str(url),
        content=body,
        headers={name: value.encode("latin-1") for name, value in headers.items()},
    )


def statuses_from(desk, operation, mode):
    statuses, ticket = set(), None
    # Most routes would otherwise get no further than "no such ticket".
    if "{ticket_id}" in operation.path:
        ticket = desk.mail(mail(REFUND, id=f"<{desk.count('tickets')}@example.com>"))
        desk.work()

    @SEEDED
    @given(case=operation.as_strategy(generation_mode=mode))
    def send(case):
        if ticket:
            case.path_parameters["ticket_id"] = ticket
            if isinstance(case.body, dict) and isinstance(case.body.get("revision"), int):
                case.body["revision"] = desk.ticket(ticket)["revision"]
        answer = as_an_admin_would(desk, case)
        assert answer.status_code < 500 or case.path == "/readyz", (case.method, answer.url, case.body)
        statuses.add(answer.status_code)

    # Some routes take nothing that could be wrong.
    with suppress(Unsatisfiable, SkipTest):
        send()
    return statuses


@pytest.mark.parametrize("mode", list(schemathesis.GenerationMode), ids=lambda mode: mode.value)
def test_no_route_answers_500(orders, desk, mode):
    schema = schemathesis.openapi.from_dict(desk.http.get("/openapi.json").json())
    desk.ask(SHIPPING)
    desk.start_backtest()
    seen = [statuses_from(desk, operation.ok(), mode) for operation in schema.get_all_operations()]
    assert sum(map(bool, seen)) > 25
    assert set().union(*seen) >= {202, 404, 422}
