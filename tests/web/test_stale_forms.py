"""A form changes only what its user changed, and is refused if someone else has changed that since."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.console import Console
from ticket_agent.assistant.autonomy.certificate import Autonomy, Certificate
from ticket_agent.tickets.sla import load_sla

CATEGORIES = "/settings/categories"
DEADLINES = "/settings/deadlines"
GUIDANCE = "/settings/guidance"
REPLIES = "/settings/saved-replies"
ARTICLE = "/articles/edit?id=gift-cards"


@pytest.fixture
def desk(desk_with):
    return desk_with(shop=False)


def choose(form, refusal, whose):
    """The form as the page sends it after a choice between "mine" and "theirs"."""
    changed = json.loads(refusal.headers["x-changed"])
    choice = changed if whose == "mine" else dict.fromkeys(changed)
    return form | {"shown": json.dumps(json.loads(form["shown"]) | choice if changed else {})}


def category(desk):
    (only,) = desk.http.get("/api/v1/categories", headers=desk.auth).json()["items"]
    return only


@pytest.fixture
def gifts(console):
    """The form of a category on auto-send, as a page showed it."""
    console.do(CATEGORIES, name="gifts", description="Gift\ncards", policy="auto", percent=57)
    return console.form(CATEGORIES, 'value="gifts"')


def test_saving_a_description_leaves_auto_send_off(desk, console, gifts):
    console.do(CATEGORIES, **gifts | {"policy": "review"})
    console.do(CATEGORIES, **gifts | {"description": "Vouchers"})
    assert [category(desk)[name] for name in ("policy", "description", "threshold")] == ["review", "Vouchers", 0.57]


def test_an_untouched_form_changes_and_logs_nothing(desk, console, gifts):
    logged = desk.count("events")
    console.do(CATEGORIES, **gifts)
    assert desk.count("events") == logged


@pytest.mark.parametrize(("whose", "description"), [("mine", "Mine"), ("theirs", "Theirs")])
def test_a_disputed_field_is_named_and_either_value_can_be_chosen(desk, console, gifts, whose, description):
    console.do(CATEGORIES, **gifts | {"description": "Theirs"})
    console.do(CATEGORIES, **gifts | {"description": "Theirs"})
    mine = gifts | {"description": "Mine", "priority": "high"}
    refusal = console.post(CATEGORIES, **mine)
    assert (refusal.status_code, category(desk)["priority"]) == (409, "normal")
    assert "Their description: Theirs" in refusal.text
    console.do(CATEGORIES, **choose(mine, refusal, whose))
    assert (category(desk)["description"], category(desk)["priority"]) == (description, "high")


def test_auto_send_is_not_turned_on_at_a_confidence_that_was_not_shown(desk, console, gifts):
    console.do(CATEGORIES, **gifts | {"policy": "review"})
    stale = console.form(CATEGORIES, 'value="gifts"')
    console.do(CATEGORIES, **stale | {"percent": 5})
    assert "confidence for auto-send: 5" in console.post(CATEGORIES, **stale | {"policy": "auto"}).text
    assert category(desk)["policy"] == "review"


def test_a_removed_category_comes_back_only_when_asked_for(desk, console, gifts):
    console.do(f"{CATEGORIES}/remove", **gifts)
    refusal = console.post(CATEGORIES, **gifts)
    assert (refusal.status_code, desk.count("categories")) == (409, 0)
    console.do(CATEGORIES, **choose(gifts, refusal, "mine"))
    assert category(desk)["description"] == "Gift cards"


def test_of_admins_who_save_at_the_same_instant_one_wins(desk, gifts):
    def save(admin):
        return admin.post(CATEGORIES, **gifts | {"description": admin.user.name, "csrf_token": admin.staff.csrf_token})

    admins = [Console(desk, name) for name in ("Ada", "Bo", "Cy", "Di")]
    with ThreadPoolExecutor() as pool:
        statuses = [answer.status_code for answer in pool.map(save, admins)]
    assert sorted(statuses) == [303, 409, 409, 409]
    assert category(desk)["description"] == admins[statuses.index(303)].user.name


@pytest.mark.parametrize("shown", ["[", "[]", '{"policy": 1}', "[" * 5000])
def test_damaged_digests_are_refused(console, gifts, shown):
    assert console.post(CATEGORIES, **gifts | {"shown": shown}).status_code == 422


def test_what_a_colleague_has_changed_is_not_removed_unseen(desk, console, gifts):
    console.do(CATEGORIES, **gifts | {"priority": "high"})
    assert (console.post(f"{CATEGORIES}/remove", **gifts).status_code, desk.count("categories")) == (409, 1)


def test_the_page_and_the_api_say_what_is_in_force(desk, console, gifts):
    def said():
        page = console.get(CATEGORIES).text
        return category(desk)["in_force"], category(desk)["paused_by"], page.split('class="badge')[1].split("<")[0]

    assert said() == ("auto", None, ' answered">Auto-send from 57%')
    console.do(CATEGORIES, **gifts | {"policy": "review"})
    assert said() == ("review", None, '">Review each reply')
    proof = Certificate(0.5, 0.1, False, frozenset(), 200, 0)
    trust = Autonomy(enabled=True, categories=["gifts"], certificate=proof)
    desk.sql("UPDATE installation SET trust = CAST(:trust AS jsonb)", trust=trust.model_dump_json())
    assert said() == ("earned", None, ' answered">Earned autonomy')
    console.do("/settings/incidents", text="Cards are late.", categories=["gifts"], hours=1)
    assert said()[:2] == ("review", "incident")
    console.do(f"{CATEGORIES}/stop", stopped=True)
    assert said() == ("review", "stop_switch", ' ">Paused')
    assert "Earned autonomy is paused by the stop switch" in console.get(CATEGORIES).text


def test_setting_a_role_does_not_reactivate_and_deactivating_keeps_the_role(desk, console):
    ben = f"/settings/people/{Console(desk, 'Ben', 'reviewer').user.id}"
    role, switch = console.form("/settings/people", "Role of Ben"), console.form("/settings/people", f"{ben}/link")
    console.do(ben, **role | {"role": "viewer"})
    assert "Their role: viewer" in console.post(ben, **role | {"role": "admin"}).text
    console.do(ben, **switch, active=False)
    console.do(ben, **role)
    assert desk.count("users WHERE name = 'Ben' AND role = 'viewer' AND NOT active") == 1

    stale = console.form("/settings/people", "Reactivate")
    console.do(ben, role="admin")
    assert "another role" in console.post(ben, **stale, active=True).text
    assert desk.count("users WHERE active") == 1


def test_two_admins_change_different_hours_and_both_changes_stay(desk, console):
    stale = console.form(DEADLINES, "Reply targets")
    closed_on_sunday = {name: value for name, value in stale.items() if name != "open_6"}
    console.do(DEADLINES, **closed_on_sunday | {"notice": "on", "escalate_to": console.user.email})
    console.do(DEADLINES, **stale | {"urgent": "0.5", "holidays": "2030-1-1"})
    with desk.database.reading() as session:
        saved = load_sla(session)
    assert (saved.targets.urgent, len(saved.hours.holidays), sorted(saved.hours.week)) == (0.5, 1, [0, 1, 2, 3, 4, 5])
    assert (saved.notice.after_minutes, saved.escalate_to) == (10, console.user.id)
    assert "tick for Sunday: off" in console.post(DEADLINES, **stale | {"opens_6": "10:00"}).text


def test_stale_guidance_replaces_nothing(desk, console):
    stale = console.form(GUIDANCE, "textarea")
    console.do(GUIDANCE, **stale | {"guidance": "Be brief.\r\nBe warm."})
    console.do(GUIDANCE, **stale)
    assert console.post(GUIDANCE, **stale | {"guidance": "Be long."}).status_code == 409
    assert desk.value("SELECT guidance FROM installation") == "Be brief.\nBe warm."


def test_a_saved_reply_is_merged_and_a_removed_one_stays_removed(desk, console):
    console.do(REPLIES, name="Thanks", text="Thank you.\r\nGoodbye.")
    stale = console.form(REPLIES, 'value="Thanks"')
    console.do(REPLIES, **stale | {"text": "Many thanks."})
    console.do(REPLIES, **stale | {"name": "Thank you", "text": "Thank you.\r\nGoodbye."})
    assert desk.value("SELECT name || ': ' || text FROM saved_replies") == "Thank you: Many thanks."
    assert console.post(f"{REPLIES}/{stale['id']}/remove", **stale).status_code == 409
    console.do(f"{REPLIES}/{stale['id']}/remove")
    assert (console.post(REPLIES, **stale).status_code, desk.count("saved_replies")) == (409, 0)


def test_a_stale_editor_never_publishes_what_was_made_internal(desk, console):
    def latest():
        return desk.value("SELECT concat_ws(' ', status, section, text) FROM article_versions ORDER BY version DESC")

    console.do("/articles/edit", title="Gift cards", text="We sell them.", status="published")
    stale = console.form(ARTICLE, "textarea")
    console.do("/articles/edit", **stale | {"status": "internal"})
    console.do("/articles/edit", **stale | {"section": "Shop"})
    assert latest() == "internal Shop We sell them."
    mine = stale | {"text": "We post them."}
    refusal = console.post("/articles/edit", **mine)
    assert "Their status: internal" in refusal.text
    console.do("/articles/edit", **choose(mine, refusal, "theirs"))
    assert latest() == "internal Shop We post them."


def test_a_ticket_that_the_page_did_not_count_is_not_erased(desk, console):
    desk.write("Hello")
    stale = console.form("/settings/data?email=ana@example.com", "Erase for good")
    desk.write("Hello again")
    assert (console.post("/settings/data/erase", **stale).status_code, desk.count("tickets")) == (409, 2)
    console.do("/settings/data/erase", **console.form("/settings/data?email=ana@example.com", "Erase for good"))
    assert desk.count("tickets") == 0


def test_a_stale_page_does_not_lift_a_later_stop(desk, console):
    desk.call("PUT", "/auto-send", {"stopped": True})
    stale = console.form("/settings/categories", "Allow automatic sending")
    for stopped in (False, True):
        desk.call("PUT", "/auto-send", {"stopped": stopped})
    assert console.post("/settings/categories/stop", **stale, stopped=False).status_code == 409
    console.do("/settings/categories/stop", **console.form("/settings/categories", "Allow automatic"), stopped=False)
    assert not desk.value("SELECT auto_send_stopped FROM installation")
