import json
from urllib.parse import unquote

import pytest

from tests.operations.setup.test_setup import upload
from tests.support.console import Console
from ticket_agent.assistant.policy import describe_category, set_policy
from ticket_agent.knowledge.triage.examples import import_examples

EXPORT = "id,title,body,category\ncard,Cards,Visa.,Billing\ninvoice,Invoices,Monthly.,Invoicing\nvan,Vans,Daily.,Post\n"


@pytest.fixture
def admin(desk_with):
    admin = Console(desk_with(shop=False))
    upload(admin, ("kb.csv", EXPORT))
    return admin


def accept(admin, **names):
    form = {"accepted": list(range(len(names)))}
    for number, (section, name) in enumerate(names.items()):
        form |= {f"section{number}": section, f"name{number}": name, f"description{number}": f"About {section}"}
    return admin.post("/setup/categories", **form)


def toast(answer):
    return json.loads(unquote(answer.cookies["ticket_agent_toast"]))["text"]


def filed(admin):
    current = "article_versions v JOIN articles a ON (a.id, a.version) = (v.article_id, v.version)"
    return admin.desk.value(f"SELECT json_object_agg(id, category) FROM {current}")


def test_renamed_and_joined_categories_outlast_the_next_import(admin, encoder, tmp_path):
    accept(admin, Billing="payments", Invoicing="Payments", Post="Post")
    upload(admin, ("kb.csv", EXPORT.replace("Visa", "Any card") + "tax,Tax,Included.,billing\n"))
    assert filed(admin) == {"card": "payments", "invoice": "payments", "tax": "payments", "van": "Post"}
    assert 'name="name1"' not in admin.get("/setup/categories").text

    (examples := tmp_path / "past.csv").write_text("text,category\nMy card failed,Billing\nA copy please,Invoicing\n")
    assert import_examples(admin.desk.database, encoder, examples).new_categories == []
    assert admin.desk.count("examples WHERE category = 'payments'") == 2


def test_two_sections_can_swap_their_names(admin):
    accept(admin, Billing="Invoicing", Invoicing="Billing")
    upload(admin, ("kb.csv", EXPORT + "tax,Tax,Included.,Billing\n"))
    assert filed(admin) == {"card": "Invoicing", "tax": "Invoicing", "invoice": "Billing", "van": "Post"}


def test_joining_an_existing_category_leaves_its_settings_and_claims_no_review(admin):
    assert "every reply reviewed" in toast(accept(admin, Billing="payments"))
    with admin.desk.database.transaction() as session:
        describe_category(session, admin.staff.actor, "payments", "Money", "high")
        set_policy(session, admin.staff.actor, "payments", "auto")
    assert "review" not in toast(accept(admin, Invoicing="Payments"))
    assert admin.desk.value("SELECT array[description, priority, policy] FROM categories") == ["Money", "high", "auto"]
    assert filed(admin)["invoice"] == "payments"


def test_a_repeat_is_recognised_and_a_stale_page_is_refused(admin):
    accept(admin, Billing="payments")
    assert "already" in toast(accept(admin, Billing="payments"))
    refused = accept(admin, Billing="Billing", Post="Post")
    assert (refused.status_code, "filed Billing under payments" in refused.text) == (409, True)
    assert admin.desk.count("categories") == 1
