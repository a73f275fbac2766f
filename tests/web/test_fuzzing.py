"""Schemathesis sends each API route what its schema allows, and what it does not.

Real ids, revisions and signatures are put in, so that the rest reaches the code behind the route. FUZZ_EXAMPLES sets
the number of examples for each operation, and `-s` shows the statuses that each gave.
"""

import hmac
import json
import os
import time
import traceback
from collections import Counter
from contextlib import suppress
from random import Random
from unittest import SkipTest
from urllib.parse import quote

import httpx
import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given
from hypothesis import settings as tuned
from hypothesis.errors import Unsatisfiable
from pydantic import SecretStr
from schemathesis import GenerationMode

from tests.support.chatwoot import SECRET, Chatwoot
from tests.support.mails import sending_through
from tests.support.scenes import MAILGUN_KEY, SCENES, scene_for
from tests.support.shop import SHIPPING
from tests.support.smtp_server import SmtpServer
from ticket_agent.channels.signing import signed_headers

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 10))
SEEDED = tuned(
    max_examples=EXAMPLES,
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
# What JSON can carry and Postgres, UTF-8 or a float cannot. Schemathesis makes few of these, or none.
AWKWARD = {
    str: ["\0", "a\0b", "\ud83d", " ", "a\r\nb", "%_\\'\"", "İ" * 255, "".join(map(chr, range(0x4E00, 0x5E00)))],
    int: [-1, 2**31, 2**63 - 1, 2**63, 10**400],
    float: [float("nan"), float("inf"), 5e-324, 10**400],
}
AWKWARD_PER_CASE = 3

schemathesis.serializer.alias("message/rfc822", "text/plain")


def grafted(generated, real, random, share):
    """Replaces a share of the values for which there is a real one. A wrong type or a missing field stays so."""
    if isinstance(real, dict):
        if not isinstance(generated, dict):
            return generated
        return generated | {
            name: grafted(generated[name], real[name], random, share) for name in real if name in generated
        }
    if isinstance(real, list) and real:
        return [grafted(one, *real, random, share) for one in generated] if isinstance(generated, list) else generated
    real = random.choice(real) if isinstance(real, tuple) else real
    if callable(real):
        with suppress(TypeError, ValueError, AttributeError, OverflowError):
            real = real(generated)
    return real if type(real) is type(generated) and random.random() < share else generated


def awkward_variants(value, place=""):
    """Yield copies of the value, each with one part replaced or one name added, and a description of the change."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from ((what, value | {name: one}) for what, one in awkward_variants(inner, f"{place}/{name}"))
        yield from ((f"{place}/{name}", value | {name: "a"}) for name in ("\0", "\ud83d"))
    elif isinstance(value, list):
        yield from ((what, [one, *value[1:]]) for first in value[:1] for what, one in awkward_variants(first, place))
    else:
        yield from ((f"{place}={one}", one) for one in AWKWARD.get(type(value), []))


class Fuzzer:
    """Sends one operation its cases, as an admin."""

    def __init__(self, desk, operation):
        self.desk, self.operation, self.random = desk, operation, Random(operation.label)
        self.set_scene, self.used_up = scene_for(operation.label)
        self.real, self.tried = None, set()
        self.statuses, self.awkward_statuses, self.failures = Counter(), Counter(), {}

    def run(self, mode):
        cases = []

        @SEEDED
        @given(case=self.operation.as_strategy(generation_mode=mode))
        def collect(case):
            cases.append(case)

        # Some routes take nothing that could be wrong.
        with suppress(Unsatisfiable, SkipTest):
            collect()
        for case in cases:
            generated = {"path": case.path_parameters or {}, "query": case.query or {}, "body": case.body}
            if mode is GenerationMode.POSITIVE and case.media_type == "application/json":
                self.send_awkward(case, generated)
            # Once the operation has been reached, some ids stay as they were made up.
            self.statuses[self.send(case, self.made_real(generated, 0.8 if self.succeeded else 1))] += 1

    def send_awkward(self, case, generated):
        for _ in range(AWKWARD_PER_CASE):
            parts = self.made_real(generated, 1)
            variants = dict(awkward_variants(parts["body"]))
            if untried := sorted(variants.keys() - self.tried):
                self.tried.add(what := self.random.choice(untried))
                self.awkward_statuses[self.send(case, parts | {"body": variants[what]})] += 1

    @property
    def succeeded(self):
        return any(200 <= status < 300 for status in self.statuses)

    def made_real(self, generated, share):
        if self.real is None:
            self.real = self.set_scene(self.desk)
        # In a URL, every value is text.
        real = self.real | {"path": {name: quote(str(value)) for name, value in self.real.get("path", {}).items()}}
        path = {name: str(value) for name, value in generated["path"].items()}
        return grafted(generated | {"path": path}, real, self.random, share)

    def send(self, case, parts):
        request = self.request(case, parts)
        try:
            answer = self.desk.http.request(**request)
            status, cause = answer.status_code, answer.text
        except Exception as error:
            status, cause = 500, "".join(traceback.format_exception(error, limit=-4, chain=False))[-1500:]
        if status >= 500:
            self.failures.setdefault(cause[:200], f"{self.operation.label} {parts!a:.1000}\n{cause}")
        if status < 300 and self.used_up:
            self.real = None
        return status

    def request(self, case, parts):
        case.path_parameters, case.query, case.body = parts["path"], parts["query"], parts["body"]
        body = None
        if case.media_type == "application/json" and isinstance(case.body, dict):
            body, case.body = json.dumps(case.body).encode(), {}
        if case.path_parameters.get("provider") in ("postmark", "sendgrid"):
            case.path_parameters["provider"] = "postmark" if case.media_type == "application/json" else "sendgrid"
        options = case.as_transport_kwargs(base_url="http://testserver")
        request = requests.Request(**options | {"cookies": None}).prepare()
        body = body or (request.body.encode() if isinstance(request.body, str) else request.body or b"")
        headers = {name.lower(): value for name, value in request.headers.items() if name != "Content-Length"}
        headers |= self.credentials(case, body)
        url = httpx.URL(request.url)
        return {
            "method": request.method,
            "url": str(url.copy_set_param("seconds", 0) if case.path.endswith("/events") else url),
            "content": body,
            "headers": {name: value.encode("latin-1") for name, value in headers.items()},
        }

    def credentials(self, case, body):
        if case.path == "/webhooks/tickets":
            return signed_headers(self.desk.webhook_secret, self.random.randbytes(8).hex(), body)
        if case.path == "/webhooks/chatwoot":
            timestamp = str(int(time.time()))
            signature = hmac.new(SECRET.encode(), f"{timestamp}.".encode() + body, "sha256").hexdigest()
            return {"x-chatwoot-timestamp": timestamp, "x-chatwoot-signature": f"sha256={signature}"}
        return self.desk.auth


@pytest.fixture
def desk(desk_with, orders, model):
    with Chatwoot() as chatwoot, SmtpServer() as smtp:
        channels = chatwoot.settings | sending_through(smtp)
        yield desk_with(model=model, mailgun_signing_key=SecretStr(MAILGUN_KEY), **channels)


@pytest.mark.timeout(240 + 10 * EXAMPLES)
@pytest.mark.parametrize("mode", list(GenerationMode), ids=lambda mode: mode.value)
def test_every_operation_is_reached_and_none_answers_500(desk, mode):
    schema = schemathesis.openapi.from_dict(desk.http.get("/openapi.json").json())
    fuzzers = {one.ok().label: Fuzzer(desk, one.ok()) for one in schema.get_all_operations()}
    assert SCENES.keys() <= fuzzers.keys()
    desk.ask(SHIPPING)
    for label, fuzzer in fuzzers.items():
        fuzzer.run(mode)
        # A worker takes up what was accepted.
        desk.work()
        print(label, dict(fuzzer.statuses), dict(fuzzer.awkward_statuses) or "")
    print(sum(one.statuses.total() + one.awkward_statuses.total() for one in fuzzers.values()), "requests")

    if failures := [failure for fuzzer in fuzzers.values() for failure in fuzzer.failures.values()]:
        pytest.fail("\n\n".join(failures), pytrace=False)
    assert len(desk.tickets()) == desk.count("tickets")
    if mode is GenerationMode.POSITIVE:
        assert {label: fuzzer.statuses for label, fuzzer in fuzzers.items() if not fuzzer.succeeded} == {}
    else:
        with_body = {label: fuzzer for label, fuzzer in fuzzers.items() if fuzzer.operation.body}
        assert [label for label, fuzzer in with_body.items() if fuzzer.statuses.keys() <= {401, 403, 404}] == []
