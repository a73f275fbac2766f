import hmac
import json
import time
from concurrent.futures import ThreadPoolExecutor

from tests.support.shop import REFUND, SHIPPING
from tests.support.waiting import wait_for


def events(answer):
    assert answer.headers["content-type"].startswith("text/event-stream"), answer.text
    blocks = (dict(line.split(": ", 1) for line in block.split("\n")) for block in answer.text.strip().split("\n\n"))
    return [(block["event"], json.loads(block["data"]), block["id"]) for block in blocks]


def listen(desk, ticket, seconds=0, **headers):
    return desk.http.get(f"/api/v1/tickets/{ticket}/events?seconds={seconds}", headers=desk.auth | headers)


def test_the_stream_holds_delivered_replies_only_and_resumes(desk, console, receiver):
    ticket = desk.ask(REFUND, "c")
    console.act(ticket, "notes", note="Internal")
    assert events(listen(desk, ticket)) == [("status", {"status": "review"}, "0")]
    desk.decide(ticket, text="First\n\nevent: status")
    desk.run()
    receiver.script.append(500)
    desk.deliver()
    assert events(listen(desk, ticket)) == [("status", {"status": "sending"}, "0")]
    desk.work()
    [(_, first, position), _] = events(listen(desk, ticket))
    assert first["text"] == "First\n\nevent: status"

    desk.reply(ticket, "Second")
    desk.work()
    resumed = events(listen(desk, ticket, **{"last-event-id": position}))
    assert [data.get("text") or data["status"] for _, data, _ in resumed] == ["Second", "answered"]


def test_an_open_stream_follows_the_ticket(desk):
    ticket, services = desk.write(SHIPPING), desk.http.app.state.services
    with ThreadPoolExecutor(1) as pool:
        stream = pool.submit(listen, desk, ticket, seconds=600)
        wait_for(lambda: services.open_streams)
        desk.work()
        seen = services.read_updates = _Counted(services.read_updates)
        wait_for(lambda: seen.calls > 1)
        desk.sql("DELETE FROM tickets")
    kinds = [(kind, data.get("status")) for kind, data, _ in events(stream.result())]
    assert (kinds[-2:], services.open_streams) == ([("reply", None), ("status", "answered")], 0)


class _Counted:
    def __init__(self, function):
        self.function, self.calls = function, 0

    def __call__(self, wanted):
        self.calls += 1
        return self.function(wanted)


def test_a_link_opens_one_tickets_stream_from_any_origin(desk, monkeypatch):
    mine, other = desk.ask(SHIPPING), desk.ask(SHIPPING)
    url = desk.call("POST", f"/tickets/{mine}/events/link").json()["url"] + "&seconds=0"
    answer = desk.http.get(url)
    assert (len(events(answer)), answer.headers["access-control-allow-origin"]) == (2, "*")
    refused = [url.replace(mine, other), url.replace("key=", "key=9"), url.replace("key=", "key=é"), url.split("?")[0]]
    monkeypatch.setattr("ticket_agent.tickets.customer_feed.KEY_SECONDS", -1)
    refused.append(desk.call("POST", f"/tickets/{mine}/events/link").json()["url"])
    assert [desk.http.get(one).status_code for one in refused] == [401] * 5
    assert listen(desk, "00000000-0000-0000-0000-000000000000").status_code == 404


def test_a_link_from_before_links_named_their_token_lasts_until_it_expires(desk):
    ticket, secret = desk.ask(SHIPPING), desk.http.app.state.services.feed_secret

    def opened(expiry):
        signature = hmac.new(secret.encode(), f"feed {ticket} {expiry}".encode(), "sha256").hexdigest()
        return desk.http.get(f"/api/v1/tickets/{ticket}/events?seconds=0&key={expiry}.{signature}")

    assert len(events(opened(int(time.time()) + 3600))) == 2
    assert opened(int(time.time()) - 1).status_code == 401
