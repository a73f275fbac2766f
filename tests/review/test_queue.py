from urllib.parse import unquote

from tests.support.console import Console
from tests.support.shop import REFUND, SHIPPING


def test_the_queue_is_ordered_by_deadline(desk, console):
    old, recent, urgent = desk.write(REFUND), desk.write(REFUND), desk.write(f"URGENT! {REFUND}")
    desk.sql("UPDATE tickets SET waiting_since = now() - interval '9 h' WHERE id = :id", id=old)
    desk.work()
    assert console.listed() == [old, urgent, recent]
    assert "1 h overdue" in console.get("/").text


def test_views_and_filters(desk, console, receiver):
    mine, snoozed, free = (desk.ask(REFUND, str(n)) for n in range(3))
    answered = desk.ask(SHIPPING)
    receiver.status = 410
    failed = desk.ask(SHIPPING)
    console.act(mine, "assign", to=console.user.id)
    console.act(snoozed, "snooze", until="hour")
    assert console.listed() == [mine, free, failed]
    assert console.listed(view="mine") == console.listed(assignee=console.user.id) == [mine]
    assert console.listed(view="unassigned", category="refunds") == [free]
    assert (console.listed(view="snoozed"), console.listed(view="failed")) == ([snoozed], [failed])
    assert console.listed(view="all") == [failed, answered, free, snoozed, mine]
    assert console.listed(view="all", status="answered") == [answered]
    desk.ask("Any news on my refund?", "1")
    assert console.listed(view="snoozed") == []


def test_search_finds_words_in_any_script_anywhere_in_a_ticket(desk, console):
    chinese = desk.write("我的包裹破损了，想申请退款")
    french = desk.write("Ma théière est cassée", "c", {"email": "zoe@example.com", "name": "Zoë"}, subject="WH-31042")
    desk.ask("Здравствуйте", "c", {"email": "zoe@example.com"})
    console.act(chinese, "notes", note="Called the courier")
    for search, found in [
        ("退款", [chinese]),
        ("包裹破损", [chinese]),
        ("损", [chinese]),
        ("退货", []),
        ("cour", [chinese]),
        ("THEIERE здравствуйте", [french]),
        ("zoe@example.com wh-31042", [french]),
        ("#2", [french]),
        ("théière 退款", []),
        ("' | !(:* \\ %", []),
    ]:
        assert console.listed(view="all", search=search) == found, search


def served(console, **query):
    return console.get("/review", **query).headers["location"].removeprefix("/tickets/")[:36]


def test_each_reviewer_is_served_a_ticket_that_nobody_holds(desk, console):
    first, second, third, assigned = (desk.ask(REFUND) for _ in range(4))
    ben = Console(desk, "Ben")
    console.act(assigned, "assign", to=console.user.id)
    assert (served(console), served(ben), served(ben, after=second)) == (first, second, third)
    assert served(ben, after=third) == second
    assert "<strong>Rita</strong> has this ticket open" in ben.get(f"/tickets/{first}").text
    assert served(Console(desk, "Cem")) == "/"


def test_a_reservation_ends_when_its_holder_leaves_or_stops_renewing_it(desk, console):
    ticket, ben = desk.ask(REFUND), Console(desk, "Ben")
    Console(desk, "Vic", "viewer").get(f"/tickets/{ticket}")
    console.get(f"/tickets/{ticket}")
    assert served(ben) == "/"
    desk.sql("UPDATE reservations SET expires_at = now()")
    assert served(ben) == ticket
    ben.act(ticket, "leave")
    assert served(console) == ticket


def test_a_bulk_act_skips_tickets_that_changed(desk, console):
    junk, changed = desk.ask(REFUND), desk.ask(REFUND, "c")
    picked = [f"{ticket}:{desk.ticket(ticket)['revision']}" for ticket in (junk, changed)]
    desk.ask("This is real, please refund me", "c")
    console.do("/bulk/close", picked=picked)
    console.do("/bulk/assign", picked=picked[1:], assign_to=console.user.id)
    desk.work()
    assert (desk.status(junk), console.listed(view="mine")) == ("closed", [changed])


def test_bulk_spam_counts_a_ticket_once_and_skips_one_that_is_gone(desk, console):
    gone, *junk = (desk.ask(REFUND) for _ in range(3))
    picked = [f"{ticket}:{desk.ticket(ticket)['revision']}" for ticket in (gone, *junk, *junk)]
    desk.sql("DELETE FROM tickets WHERE id = :id", id=gone)
    assert "2 tickets marked as spam. 1 had changed" in unquote(
        console.do("/bulk/spam", picked=picked).headers["set-cookie"]
    )
    desk.work()
    assert [(desk.status(ticket), len(desk.events(ticket, "spam"))) for ticket in junk] == [("closed", 1)] * 2
