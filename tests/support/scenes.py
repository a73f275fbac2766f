"""For each API operation, the state that it needs and the real values that no generator could guess.

A scene gives them under `path`, `query` and `body`. A tuple is a choice, and a function gets the generated value.
"""

import hmac
import time
from itertools import cycle
from uuid import uuid4

from tests.support.mails import ANA, BEN, GENUINE, mail
from tests.support.shop import ARTICLES, EXAMPLES, REFUND, SHIPPING, load_articles
from ticket_agent.base.settings import QUEUES
from ticket_agent.operations.dispatch.presence import report_alive

MAILGUN_KEY = "mailgun-key"
CATEGORY, ARTICLE = tuple(EXAMPLES), tuple(ARTICLES)
WRONG_VERSION = {"article": "delivery-time", "version": 1}
TICKET = "/api/v1/tickets/{ticket_id}"
SCENES = {}
# An order is refunded once.
_orders = cycle(range(10_000))


def scene(*operations, used_up=False):
    """A scene that is used up is set again after each 2xx."""

    def register(function):
        SCENES.update(dict.fromkeys(operations, (function, used_up)))
        return function

    return register


def scene_for(operation):
    return SCENES.get(operation, (in_review if TICKET in operation else lambda desk: {}, False))


def in_review(desk):
    receipt = {"receipt.txt": ("text/plain", b"40")}
    ticket = desk.mail(mail(REFUND, id=f"<{uuid4()}@example.com>", attach=receipt, authentication_results=GENUINE))
    desk.run()
    return {"path": {"ticket_id": ticket}}


def at_revision(desk, ticket, **body):
    return {"path": {"ticket_id": ticket}, "body": {"revision": desk.ticket(ticket)["revision"], **body}}


def new_customers(desk):
    ticket = desk.write(REFUND, customer={"id": uuid4().hex})
    desk.run()
    return ticket


def refund(call):
    """A tool's arguments are declared by the installation, so the API's schema cannot give them."""
    return call | {"tool": "refund", "arguments": {"order": f"A-{next(_orders):04}", "amount": 40}}


def around(text):
    """A mail with the generated text in its headers and its body."""
    return f"From: {text} <{ANA}>\r\nSubject: {text}\r\nMessage-ID: <{uuid4()}@example.com>\r\n\r\n{REFUND}\r\n{text}"


@scene("POST /webhooks/tickets", "POST /api/v1/tickets")
def message(desk):
    return {"body": {"conversation": (str, "c-17"), "customer": {"email": (str, ANA)}}}


@scene("POST /webhooks/email")
def raw_mail(desk):
    return {"body": around}


@scene("POST /webhooks/email/{provider}")
def wrapped_mail(desk):
    return {"body": {"RawEmail": (around, ""), "email": around, "Attachments": [{"Content": "NDA="}]}}


@scene("POST /webhooks/email/mailgun/mime", used_up=True)
def signed_mail(desk):
    timestamp, token = str(int(time.time())), uuid4().hex
    signature = hmac.new(MAILGUN_KEY.encode(), (timestamp + token).encode(), "sha256").hexdigest()
    signed = {"timestamp": timestamp, "token": token, "signature": signature}
    return {"body": lambda form: form | signed | {"body-mime": around(form.get("body-mime"))}}


@scene("POST /webhooks/chatwoot")
def conversation(desk):
    thread = {"account": {"id": 1}, "conversation": {"id": 42}, "messages": [{"account_id": 1}]}
    said = {"id": (int, 42), "message_type": ("incoming", "outgoing"), "sender": {"type": "user"}, "private": False}
    return {"body": thread | said}


@scene(f"POST {TICKET}/decision", used_up=True)
def decision(desk):
    return at_revision(desk, new_customers(desk), category=CATEGORY, articles=[ARTICLE], call=refund)


@scene(f"POST {TICKET}/replies", used_up=True)
def reply(desk):
    return at_revision(desk, desk.write(SHIPPING, customer={"id": uuid4().hex}), call=refund)


@scene(f"POST {TICKET}/withdrawal", used_up=True)
def withdrawal(desk):
    desk.decide(ticket := new_customers(desk))
    desk.run()
    return at_revision(desk, ticket)


@scene(f"POST {TICKET}/verification", used_up=True)
def verification(desk):
    return at_revision(desk, in_review(desk)["path"]["ticket_id"])


@scene(f"POST {TICKET}/recipients", used_up=True)
def recipients(desk):
    return at_revision(desk, in_review(desk)["path"]["ticket_id"], requester=(ANA, BEN), cc=[(ANA, BEN)])


@scene(f"GET {TICKET}/files/{{file_id}}", f"DELETE {TICKET}/memories/{{message_id}}")
def parts(desk):
    path = in_review(desk)["path"]
    (asked,) = desk.ticket(path["ticket_id"])["messages"]
    return {"path": path | {"message_id": asked["id"], "file_id": asked["attachments"][0]["id"]}}


@scene(f"GET {TICKET}/events")
def stream(desk):
    return {"path": {"ticket_id": desk.ask(SHIPPING)}, "query": {"key": ""}}


@scene(f"POST {TICKET}/lookups")
def lookup(desk):
    def search(call):
        return call | {"tool": "search", "arguments": {"q": call.get("tool")}}

    order = {"tool": "order", "arguments": {"order": "A-1001"}}
    return in_review(desk) | {"body": (search, lambda call: call | order)}


@scene(f"POST {TICKET}/actions", used_up=True)
def action(desk):
    real = at_revision(desk, new_customers(desk))
    return real | {"body": lambda run: refund(run) | real["body"]}


@scene("POST /api/v1/actions/{action_id}/outcome", used_up=True)
def action_in_doubt(desk):
    ticket = new_customers(desk)
    run = desk.call("POST", f"/tickets/{ticket}/actions", refund(at_revision(desk, ticket)["body"]))
    assert run.status_code == 202, run.text
    number = desk.read(f"/tickets/{ticket}/actions")["items"][0]["id"]
    desk.sql("UPDATE outbox SET state = 'failed', in_doubt = true WHERE id = :number", number=number)
    return {"path": {"action_id": number}}


@scene(f"POST {TICKET}/forks")
def checkpoints(desk):
    real = in_review(desk)
    ids = tuple(checkpoint["id"] for checkpoint in desk.checkpoints(real["path"]["ticket_id"]))
    return real | {"body": {"checkpoint": ids, "values": {"category": CATEGORY, "sources": [ARTICLE]}}}


@scene(f"GET {TICKET}/forks", f"GET {TICKET}/forks/{{fork_id}}")
@scene(f"POST {TICKET}/forks/{{fork_id}}/adopt", used_up=True)
def fork(desk):
    ticket = new_customers(desk)
    made = desk.call("POST", f"/tickets/{ticket}/forks", {"checkpoint": desk.checkpoints(ticket)[-1]["id"]})
    desk.run_dry_runs()
    return {"path": {"ticket_id": ticket, "fork_id": made.json()["id"]}}


@scene("PUT /api/v1/categories/{name}/policy")
def category(desk):
    return {"path": {"name": "complaints"}}


@scene("PUT /api/v1/autonomy")
def reviewed_categories(desk):
    return {"body": {"categories": ["refunds"]}}


@scene("POST /api/v1/backtests")
def candidate(desk):
    def policies(generated):
        return dict(zip(CATEGORY, generated.values(), strict=False))

    return {"body": {"tickets": 2, "candidate": {"policies": policies, "articles": [{"id": (str, *ARTICLE)}]}}}


@scene("POST /api/v1/backtests/{number}/start", "POST /api/v1/backtests/{number}/cancel", used_up=True)
def planned_backtest(desk):
    return {"path": {"number": desk.call("POST", "/backtests", {"tickets": 2}).json()["id"]}}


@scene(*(f"GET /api/v1/backtests/{{number}}{part}" for part in ("", "/tickets", "/csv")))
def finished_backtest(desk):
    real = planned_backtest(desk)
    desk.call("POST", f"/backtests/{real['path']['number']}/start")
    desk.run_dry_runs()
    return real


@scene("GET /api/v1/recalls/replies", "POST /api/v1/recalls")
def corrected_article(desk):
    corrected = {"delivery-time": (SHIPPING, "Delivery takes 8 to 10 working days.")}
    load_articles(desk.database, desk.settings, desk.encoder, ARTICLES | corrected)
    return {"query": WRONG_VERSION, "body": WRONG_VERSION | {"leave_out": [], "include": []}}


@scene("GET /api/v1/recalls/{number}")
def recall(desk):
    corrected_article(desk)
    return {"path": {"number": desk.call("POST", "/recalls", WRONG_VERSION).json()["id"]}}


@scene(f"POST {TICKET}/forks/{{fork_id}}/dismiss", used_up=True)
def correction(desk):
    article, told = uuid4().hex, f"The voucher {uuid4().int} is valid."
    for text in (told, "It has expired."):
        load_articles(desk.database, desk.settings, desk.encoder, ARTICLES | {article: ("Vouchers", text)})
    ticket = new_customers(desk)
    desk.decide(ticket, text=told)
    desk.work()
    [item] = desk.call("POST", "/recalls", {"article": article, "version": 1}).json()["items"]
    return {"path": {"ticket_id": ticket, "fork_id": item["id"]}}


@scene("POST /api/v1/customers/export", "POST /api/v1/customers/erase", used_up=True)
def customer(desk):
    known = {"id": uuid4().hex, "email": f"{uuid4().hex}@example.com"}
    for name, value in known.items():
        desk.write(REFUND, customer={name: value})
    return {"body": known}


@scene("POST /api/v1/sending/release", used_up=True)
def restored(desk):
    desk.sql("UPDATE installation SET held = true")
    return {}


@scene("GET /readyz")
def worker(desk):
    with desk.database.transaction() as session:
        report_alive(session, uuid4(), "fuzzing", QUEUES)
    return {}
