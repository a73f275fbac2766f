"""Extensions, as their authors and the admins who install them meet them."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import threading
from datetime import date
from decimal import Decimal
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from itertools import count, repeat
from types import ModuleType

import pytest
from typer.testing import CliRunner

import ticket_agent
from tests.support.chat_model import Reply
from tests.support.console import Console
from tests.support.live import live_installation
from tests.support.mails import mail
from tests.support.orders import ANNOUNCED, ASKS_FOR_REFUND, REFUND_40, cite, refunding_model
from tests.support.paths import CHECKOUT
from tests.support.shop import ARTICLES, SHIPPING, load_shop
from tests.support.waiting import wait_for
from ticket_agent import (
    Check,
    CheckFinding,
    CitedSource,
    DraftToCheck,
    KnowledgeSource,
    PythonTool,
    Refusal,
    SkippedPage,
    SourcePage,
    ToolCall,
)
from ticket_agent.assistant.autonomy.certificate import setup_of
from ticket_agent.assistant.checks.extensions import check_extensions
from ticket_agent.assistant.tools.declarations import load_tools
from ticket_agent.assistant.tools.extensions import tool_extensions
from ticket_agent.base.extensions import load_extensions
from ticket_agent.base.settings import SETTINGS_FILE, Settings
from ticket_agent.cli.main import app
from ticket_agent.knowledge.articles import current_articles
from ticket_agent.knowledge.importing import extensions as knowledge_sources
from ticket_agent.operations.health.extensions import extension_warnings
from ticket_agent.operations.stack.environment import settings_variables

SECRET = "s3cret-in-an-error"
DELIVERY = ARTICLES["delivery-time"][1]


def write_package(folder, name, group, entry_points):
    """Write the metadata that an installer leaves for a package."""
    metadata = folder / f"{name}-1.0.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    lines = [f"[ticket_agent.{group}]", *(f"{name} = {target}" for name, target in entry_points.items())]
    (metadata / "entry_points.txt").write_text("\n".join(lines))


def forget_extensions():
    for cached in (check_extensions, tool_extensions, knowledge_sources.source_extensions):
        cached.cache_clear()


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Install a package in this process. Each keyword is an entry point: an object, or else the path to one."""
    numbers = count(1)

    def installed(group, **objects):
        name = f"acme{next(numbers)}"
        monkeypatch.setitem(sys.modules, name, module := ModuleType(name))
        vars(module).update(objects)
        targets = {key: value if isinstance(value, str) else f"{name}:{key}" for key, value in objects.items()}
        write_package(tmp_path / name, name, group, targets)
        monkeypatch.syspath_prepend(tmp_path / name)
        forget_extensions()

    yield installed
    forget_extensions()


@pytest.fixture
def hang():
    """A function that returns only once the test is over."""
    over = threading.Event()
    yield lambda _: over.wait() and None
    over.set()


def fail(_):
    raise ValueError(SECRET)


# The API and loading


def test_every_exported_name_resolves_and_is_documented():
    docs = (CHECKOUT / "docs/extensions.md").read_text()
    assert {"Channel", "Check", "KnowledgeSource", "PythonTool"} < set(ticket_agent.__all__)
    for name in ticket_agent.__all__:
        assert getattr(ticket_agent, name).__name__ == name
        assert f"`{name}" in docs, name
    assert not hasattr(ticket_agent, "Checks")


def test_importing_the_package_imports_nothing_else():
    code = "import sys, ticket_agent; print([name for name in sys.modules if name.startswith('ticket_agent.')])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_each_failure_to_load_names_its_extension_its_package_and_its_cause(install, tmp_path, monkeypatch):
    (tmp_path / "leaky.py").write_text(f"raise ValueError({SECRET!r})")
    (tmp_path / "quitter.py").write_text("raise SystemExit(1)")
    monkeypatch.syspath_prepend(tmp_path)
    fine = Check(lambda _: None)
    install("checks", fine=fine, absent="nowhere:X", leaky="leaky:X", quits="quitter:X", bare=fail, twin=fine, own=fine)
    install("checks", twin=fine)
    found = load_extensions("ticket_agent.checks", Check, built_in=["own"])
    assert (found.loaded, found.packages) == ({"fine": fine}, {"fine": "acme1 1.0"})
    assert {(one.name, one.package): one.cause for one in found.failures} == {
        ("absent", "acme1 1.0"): "ModuleNotFoundError: No module named 'nowhere'.",
        ("leaky", "acme1 1.0"): f"ValueError at {tmp_path / 'leaky.py'}, line 1.",
        ("quits", "acme1 1.0"): f"SystemExit at {tmp_path / 'quitter.py'}, line 1.",
        ("bare", "acme1 1.0"): "acme1:bare is a function, and must be a ticket_agent.Check.",
        ("own", "acme1 1.0"): "a built-in has the same name.",
        ("twin", "acme1 1.0"): "another extension has the same name.",
        ("twin", "acme2 1.0"): "another extension has the same name.",
    }


# Checks


def test_a_check_sees_a_quoted_draft_and_a_draft_that_passes_is_sent(install, desk_with, receiver):
    seen = []
    install("checks", watch=Check(seen.append), empty=Check(lambda _: []))
    desk_with().ask(SHIPPING)
    source = CitedSource(*ARTICLES["delivery-time"], "delivery-time")
    assert seen == [DraftToCheck(DELIVERY, SHIPPING, "en", "shipping", (source,))]
    assert receiver.texts() == [DELIVERY]


def test_a_finding_holds_a_written_draft_in_live_runs_forks_and_backtests(install, desk_with, model, receiver):
    finding = CheckFinding("We never\0 name\nthe warehouse.", "warehouse")
    install("checks", tone=Check(lambda _: [finding, CheckFinding("Too long.", "not in the draft")]))
    model.default = f"{DELIVERY} [1]"
    desk = desk_with(model=model)
    ticket = desk.ask(SHIPPING)
    held = desk.ticket(ticket)
    first, second = held["draft"]["findings"]
    assert (held["status"], held["review_reason"], receiver.posts) == ("review", first["message"], [])
    assert first["message"].endswith("name the warehouse.")
    assert (first["check"], first["words"], second["words"]) == ("extension:tone", "warehouse", "")
    assert "Too long." in Console(desk).get(f"/tickets/{ticket}").text

    start = next(one["id"] for one in desk.checkpoints(ticket) if one["next"] == ["classify"])
    fork = desk.call("POST", f"/tickets/{ticket}/forks", {"checkpoint": start, "values": {}}).json()["id"]
    desk.work()
    assert desk.read(f"/tickets/{ticket}/forks/{fork}")["draft"]["findings"] == [first, second]

    desk.decide(ticket)
    desk.work()
    assert receiver.texts() == [DELIVERY]
    desk.start_backtest()
    desk.work()
    assert (desk.count("backtest_cases"), desk.count("backtest_cases WHERE NOT would_send")) == (1, 1)


def test_a_check_that_raises_hangs_returns_nonsense_or_failed_to_load_holds_the_draft(
    install, desk_with, receiver, hang, caplog
):
    def fails_late(draft):
        yield CheckFinding("Fine so far.")
        fail(draft)

    nonsense = {"false": False, "true": True, "text": "", "strings": ["no"], "blank": [CheckFinding(" ")]}
    install(
        "checks",
        raises=Check(fail),
        late=Check(fails_late),
        exits=Check(sys.exit),
        hangs=Check(hang, timeout=0.2),
        endless=Check(lambda _: repeat(CheckFinding("Again."))),
        unloadable="nowhere:X",
        **{name: Check(lambda _, result=result: result) for name, result in nonsense.items()},
    )
    desk = desk_with()
    held = desk.ticket(desk.ask(SHIPPING))
    causes = {
        "raises": "failed with ValueError",
        "late": "failed with ValueError",
        "exits": "failed with SystemExit",
        "hangs": "did not answer within 0.2 s",
        "unloadable": "failed to load",
    } | dict.fromkeys(nonsense, "failed with TypeError")
    assert {one["message"] for one in held["draft"]["findings"]} == {
        "Again.",
        *(f"The check {name} {cause}, so a person must read this draft." for name, cause in causes.items()),
    }
    assert (held["status"], held["draft"]["text"], receiver.posts) == ("review", DELIVERY, [])
    assert held["review_reason"].startswith("The check blank failed")
    assert SECRET not in str(held) + caplog.text
    assert "Every draft is held for review" in extension_warnings()[0]


def test_a_check_that_failed_to_load_holds_drafts_when_it_is_the_only_one(install, desk_with, receiver):
    install("checks", tone="nowhere:X")
    desk = desk_with()
    reason = desk.ticket(desk.ask(SHIPPING))["review_reason"]
    assert (reason, receiver.posts) == ("The check tone failed to load, so a person must read this draft.", [])


def test_a_worker_that_lacks_a_check_holds_drafts_until_an_admin_forgets_the_check(
    install, desk_with, settings, receiver, tmp_path
):
    def forget(name):
        return CliRunner().invoke(app, ["forget-check", name], env=settings_variables(settings)).exception

    install("checks", tone=Check(lambda _: None))
    desk_with()
    assert "still installed" in str(forget("tone"))
    shutil.rmtree(tmp_path / "acme1")
    forget_extensions()
    lacking = desk_with(shop=False)
    reason = lacking.ticket(lacking.ask(SHIPPING))["review_reason"]
    assert reason.startswith("The check tone is not installed for this worker") and receiver.posts == []
    assert "Required: tone" in str(forget("typo"))
    assert forget("tone") is None
    lacking.ask(SHIPPING, customer={"id": "another"})
    assert receiver.texts() == [DELIVERY]


def test_autonomy_is_earned_for_the_installed_checks_and_their_versions(install, tmp_path):
    def fingerprint():
        return setup_of(Settings(home=tmp_path), "encoder", "", 1, "")

    assert fingerprint() == hashlib.sha256(b"('encoder',)").hexdigest()[:16]
    seen = {fingerprint()}
    install("checks", tone=Check(fail))
    seen.add(fingerprint())
    sys.modules["acme1"].tone = Check(fail, version="2")
    forget_extensions()
    assert len({*seen, fingerprint()}) == 3


# Tools

ORDER = {"required": ["order"], "properties": {"order": {"type": "string"}}}
REFUND = {"required": ["order", "amount"], "properties": ORDER["properties"] | {"amount": {"type": "number"}}}
LOOK_UP = {"tool": "order", "arguments": {"order": "A-1001"}}
WHERE, SHIPPED = "When will my parcel arrive? It is order A-1001.", "Your order A-1001 has been shipped."
TOOLS = """
[lookups.order]
extension = "find"
currency = "USD"
timeout = 0.5

[actions.refund]
extension = "pay"
currency = "USD"
once_per = "order"
timeout = 0.5
"""


class Function:
    """A tool's function that records its calls, and does what the test last told it to."""

    def __init__(self):
        self.calls, self.behaviour = [], lambda _: None

    def __call__(self, call):
        self.calls.append(call)
        return self.behaviour(call)


def answer_from_lookup(request):
    if "Look-up:" in request.prompt:
        return f"{SHIPPED} {cite(request, 'Look-up')}"
    return Reply(calls=[tuple(LOOK_UP.values())])


def refuse(_):
    raise Refusal("The order is locked")


@pytest.fixture
def tool(install, settings):
    """One function behind both the look-up `order` and the action `refund`."""
    run = Function()
    install(
        "tools", find=PythonTool("lookup", run, "An order.", ORDER), pay=PythonTool("action", run, "Refund.", REFUND)
    )
    (settings.home / "tools.toml").write_text(TOOLS)
    return run


@pytest.mark.actions
def test_a_lookup_is_bound_to_the_customer_cited_checked_and_not_repeated_in_replay(
    tool, install, desk_with, model, receiver
):
    seen = []
    install("checks", watch=Check(seen.append))
    tool.behaviour = lambda _: {"status": "shipped", "total": Decimal("40"), "expected": date(2027, 1, 5)}
    model.default = answer_from_lookup
    desk = desk_with(model=model)
    ticket = desk.ask(WHERE, customer={"id": "7", "email": "x@example.com"})
    assert receiver.texts() == [SHIPPED]
    assert seen[0].sources[0].text == "status: shipped\ntotal: 40.00 USD\nexpected: 5 January 2027"

    start = next(one["id"] for one in desk.checkpoints(ticket) if one["next"] == ["classify"])
    desk.call("POST", f"/tickets/{ticket}/forks", {"checkpoint": start, "values": {}})
    desk.start_backtest()
    desk.work()
    assert tool.calls == [ToolCall("7", "7", None, {"order": "A-1001"})]


@pytest.mark.actions
def test_a_lookup_gets_only_valid_calls_and_its_failures_are_named(tool, desk_with, hang):
    desk = desk_with()
    ticket, unverified = desk.ask(SHIPPING), desk.mail(mail(SHIPPING))
    for arguments in ({}, {"order": 1}, {"order": "A-1001", "customer": "ben@example.com"}):
        assert desk.call("POST", f"/tickets/{ticket}/lookups", LOOK_UP | {"arguments": arguments}).is_client_error
    assert desk.call("POST", f"/tickets/{unverified}/lookups", LOOK_UP).is_client_error
    assert tool.calls == []
    for tool.behaviour, error in (
        (lambda _: None, "found nothing for this customer"),
        (refuse, "refused (The order is locked)"),
        (fail, "failed with ValueError"),
        (hang, "did not answer within 0.5 s"),
        (lambda _: "x" * 300_000, "answered with more than 256 KiB"),
    ):
        assert error in desk.call("POST", f"/tickets/{ticket}/lookups", LOOK_UP).json()["error"]


@pytest.mark.actions
def test_an_action_runs_once_and_only_after_approval(tool, desk_with, model, receiver):
    model.default, tool.behaviour = refunding_model, lambda _: {"refund": "R-77"}
    desk = desk_with(model=model)
    ticket = desk.ask(ASKS_FOR_REFUND)
    assert (desk.ticket(ticket)["draft"]["action"], tool.calls) == (REFUND_40, [])
    desk.decide(ticket, call=REFUND_40)
    desk.work()
    desk.start_backtest()
    desk.work()
    [entry], ana = desk.read(f"/tickets/{ticket}/actions")["items"], "ana@example.com"
    assert tool.calls == [ToolCall(ana, None, ana, REFUND_40["arguments"], entry["idempotency_key"])]
    assert (entry["outcome"], entry["detail"], receiver.texts()) == ("done", "refund: R-77", [ANNOUNCED])


@pytest.mark.actions
@pytest.mark.filterwarnings("ignore:coroutine")
def test_an_action_that_fails_is_never_retried_and_its_reply_stays(tool, desk_with, model, receiver, hang):
    async def never_awaited(_):
        pass

    model.default = refunding_model
    desk = desk_with(model=model)
    unknown = "The action may or may not have happened"
    cases = (
        (refuse, "The action was not carried out: the service refused (The order is locked)"),
        (fail, f"{unknown}: the service failed with ValueError"),
        (hang, f"{unknown}: the service did not answer within 0.5 s"),
        (never_awaited, unknown),
    )
    for number, (tool.behaviour, reason) in enumerate(cases, 1):
        ticket = desk.ask(ASKS_FOR_REFUND, customer={"id": str(number)})
        call = REFUND_40 | {"arguments": {"order": f"A-{number}", "amount": 40}}
        assert desk.decide(ticket, call=call, text="I have refunded $40.").status_code == 202
        desk.work()
        held = desk.ticket(ticket)
        assert (len(tool.calls), held["status"]) == (number, "review")
        assert reason in held["review_reason"]
    assert receiver.posts == []


def test_a_tool_is_off_until_declared_and_one_that_failed_to_load_is_left_out(install, tmp_path):
    install("tools", find="nowhere:X", pay=PythonTool("action", fail, "Refund.", REFUND))
    assert load_tools(Settings(home=tmp_path)).actions == {}
    (tmp_path / "tools.toml").write_text(TOOLS + 'description = "Pay back."')
    tools = load_tools(Settings(home=tmp_path))
    assert (tools.lookups, tools.action("refund").description) == ({}, "Pay back.")


@pytest.mark.parametrize(
    ("declared", "refusal"),
    [
        ('[lookups.x]\nextension = "pay"', "no installed extension has a tool of the kind lookup called 'pay'"),
        ('[actions.x]\nextension = "typo"', "no installed extension has a tool of the kind action called 'typo'"),
        ('[actions.x]\nextension = "pay"\nurl = "https://shop.example"', "an extension's tool has no url"),
        ('[actions.x]\nextension = "pay"\nonce_per = "parcel"', "once_per must name a required argument"),
    ],
)
def test_a_wrong_declaration_stops_the_start(install, tmp_path, declared, refusal):
    install("tools", pay=PythonTool("action", fail, "Refund.", REFUND))
    (tmp_path / "tools.toml").write_text(declared)
    with pytest.raises(Refusal, match=refusal):
        load_tools(Settings(home=tmp_path))


# Knowledge sources


@pytest.fixture
def kb_import(settings, database):
    """Run `kb import` in this process, and return what it printed or the refusal's message."""

    def imported(*arguments):
        result = CliRunner().invoke(app, ["kb", "import", *arguments], env=settings_variables(settings))
        assert result.exception is None or isinstance(result.exception, Refusal), result.exception
        return str(result.exception or result.output)

    return imported


def wiki(read):
    return KnowledgeSource(lambda address: address.startswith("wiki://"), read)


def stored_articles(database):
    with database.reading() as session:
        return {id: (one.version, one.status, one.text) for id, one in current_articles(session).items()}


def test_a_sources_pages_get_versions_statuses_and_a_report(install, kb_import, database):
    pages = [SourcePage(id, id.title(), f"<p>About {id}.</p>") for id in ("mugs", "bowls", "plates", "cups", "jugs")]
    pages += [SourcePage("vat", "VAT", "Ask.", status="draft"), SourcePage("pay", "Pay", "Ask.", section="Internal")]
    install("sources", wiki=wiki(lambda _: pages))
    assert "7 new (1 draft, 1 internal)" in kb_import("wiki://shop")

    pages[:5] = [
        SourcePage("mugs", "Mugs", "Mugs are blue."),
        SourcePage("bowls", "Bowls", ""),
        SkippedPage("plates", "The wiki timed out."),
        SourcePage("cups", "Cups", "x" * 200_001),
    ]
    report = kb_import("wiki://shop", "--withdraw-missing")
    assert "0 new, 1 changed, 2 unchanged, 1 withdrawn, 3 skipped" in report
    assert "wiki, plates: The wiki timed out." in report
    assert stored_articles(database) == {
        "mugs": (2, "published", "Mugs are blue."),
        **{id: (1, "published", f"About {id}.") for id in ("bowls", "plates", "cups")},
        "jugs": (2, "withdrawn", "About jugs."),
        "vat": (1, "draft", "Ask."),
        "pay": (1, "internal", "Ask."),
    }


def test_a_source_that_fails_midway_or_finds_nothing_changes_nothing(install, kb_import, database, monkeypatch):
    changed = SourcePage("mugs", "Mugs", "Mugs are red.")

    def then(problem):
        yield changed
        yield problem(None)

    reads = {
        "first": lambda: [SourcePage("mugs", "Mugs", "Mugs are blue."), SourcePage("cups", "Cups", "Cups are small.")],
        "nothing was imported: ValueError": lambda: then(fail),
        "nothing was imported: The order is locked": lambda: then(refuse),
        "It gave a str": lambda: then(str),
        "more than 10 pages": lambda: repeat(changed),
        "found no articles": list,
        "wiki, mugs: Gone": lambda: [SkippedPage("mugs", "Gone")],
    }
    monkeypatch.setattr(knowledge_sources, "MOST_PAGES", 10)
    install("sources", wiki=wiki(lambda address: reads[address.removeprefix("wiki://")]()))
    kb_import("wiki://first")
    before = stored_articles(database)
    for message in list(reads)[1:]:
        assert message in kb_import(f"wiki://{message}", "--withdraw-missing").replace(f"wiki://{message}", "")
    assert stored_articles(database) == before and len(before) == 2


def test_an_address_needs_exactly_one_source(install, kb_import):
    assert kb_import("wiki://shop") == "There is no file or folder at wiki://shop."
    install("sources", one=wiki(fail), two=wiki(fail), broken="nowhere:X")
    assert "The sources one and two each recognise" in kb_import("wiki://shop")
    assert 'no knowledge source recognises it.\nThe extension "broken"' in kb_import("other://shop")


# The example package

FAQ = {
    "@type": "FAQPage",
    "mainEntity": [
        {
            "@type": "Question",
            "name": "Do you offer gift wrapping?",
            "acceptedAnswer": {"text": "<p>Gift wrapping is free, and guaranteed to please.</p>"},
        }
    ],
}


@pytest.fixture
def faq_page(tmp_path):
    """The address of a shop's FAQ page on loopback."""
    (site := tmp_path / "site").mkdir()
    (site / "faq.html").write_text(f'<html><script type="application/ld+json">{json.dumps(FAQ)}</script></html>')
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/faq.html"
        server.shutdown()


def test_the_example_installs_outside_the_checkout_and_runs_beside_a_broken_package(
    settings, database, encoder, receiver, model, faq_page, tmp_path, monkeypatch
):
    example, packages = shutil.copytree(CHECKOUT / "examples/small_shop", tmp_path / "example"), tmp_path / "packages"
    uv_install = [sys.executable, "-m", "uv", "--quiet", "pip", "install", "--python", sys.executable, "--no-deps"]
    subprocess.run([*uv_install, "--target", packages, example], cwd=tmp_path, check=True)
    shutil.rmtree(example)
    write_package(packages, "acme", "channels", {"pigeon": "nowhere:X"})
    (tmp_path / "orders.csv").write_text("order,customer,status\nA-1001,ana@example.com telegram:42,shipped\n")
    (settings.home / "tools.toml").write_text('[lookups.order]\nextension = "csv_orders"\n')
    monkeypatch.setenv("PYTHONPATH", str(packages), prepend=os.pathsep)
    monkeypatch.setenv("SHOP_ORDERS_CSV", str(tmp_path / "orders.csv"))
    telegram = {"URL": receiver.url, "TOKEN": "1:bot-token", "SECRET": "webhook-secret"}
    (settings.home / SETTINGS_FILE).write_text("".join(f"TICKET_AGENT_TELEGRAM_{k}={v}\n" for k, v in telegram.items()))
    load_shop(database, settings, encoder)

    def write(chat, text, secret=telegram["SECRET"]):
        update = {"update_id": 1, "message": {"chat": {"id": chat, "type": "private"}, "text": text}}
        return live.http.post("/webhooks/telegram", json=update, headers={"X-Telegram-Bot-Api-Secret-Token": secret})

    def in_review():
        [ticket] = wait_for(lambda: live.tickets("review"), explain=lambda: live.up.output)
        return live.ticket(ticket["id"])

    def sent(how_many):
        wait_for(lambda: len(receiver.posts) == how_many, explain=lambda: (live.tickets(), live.up.output))
        assert receiver.posts[-1].path == "/replies/bot1:bot-token/sendMessage"
        return json.loads(receiver.posts[-1].body)

    with live_installation(settings, database, receiver, model, workers=1, undo_seconds=0) as live:
        assert "1 new" in live.up.cli("kb", "import", f"faq+{faq_page}").stdout

        # The look-up's result answers the first customer, and no review is needed.
        model.default = answer_from_lookup
        assert write(42, WHERE, secret="wrong").status_code == 401
        assert [write(42, WHERE).status_code for _ in range(2)] == [200, 200]
        assert sent(1) == {"chat_id": 42, "text": SHIPPED}

        # The imported article answers the second customer, but the check holds the draft until it is approved.
        model.default = Reply()
        write(43, "Do you offer gift wrapping?")
        held = in_review()
        assert {"check": "extension:banned_phrases", "words": "guaranteed"}.items() <= held["draft"]["findings"][
            -1
        ].items()
        others_order = live.call("POST", f"/tickets/{held['id']}/lookups", LOOK_UP).json()
        assert "found nothing" in others_order["error"]
        live.decide(held["id"])
        assert sent(2) == {"chat_id": 43, "text": held["draft"]["text"]}

        failure = 'The extension "pigeon" (ticket_agent.channels, from acme 1.0) failed to load'
        for prefix in ("\n", "web | ", "worker-1 | "):
            assert prefix + failure in live.up.output
        doctor = live.up.cli("doctor")
        assert (doctor.returncode, doctor.stdout.count("small-shop 0.1.0")) == (1, 4)
        assert failure in doctor.stdout


def test_the_example_imports_only_the_public_api():
    sources = "".join(file.read_text() for file in (CHECKOUT / "examples").rglob("*.py"))
    assert set(re.findall(r"(?:from|import) (ticket_agent\S*)", sources)) == {"ticket_agent"}
