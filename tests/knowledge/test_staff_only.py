"""What starts internal, and what a second import leaves as staff chose it."""

from dataclasses import replace

import pytest

from ticket_agent.knowledge.articles import article_of, current_articles
from ticket_agent.knowledge.importing import report
from ticket_agent.knowledge.importing.importer import import_articles
from ticket_agent.knowledge.importing.sources import read_articles
from ticket_agent.knowledge.saving import save_articles

FOR_STAFF = [
    "Staff guides",
    "staff",
    "Agents",
    "confidential",
    "Internal KB",
    "03_staff-only",
    "staffonly",
    "Billing (internal)",
]
FOR_STAFF += ["Billing (staff only)", "billing-agents-only", "Acme Internal KB export", "internalkb"]
ABOUT_STAFF = ["Staff accounts", "Managing agents", "AI agents", "International", "Private messages", "Support"]
ABOUT_STAFF += ["Managing internal users", "Read-only agents"]


@pytest.mark.parametrize("name", FOR_STAFF + ABOUT_STAFF)
def test_a_folder_or_table_for_staff_is_internal_and_one_about_staff_is_not(write, name):
    table = write(f"{name}.csv", "title,body\nCredit,$15.")
    write(f"{name}/deeper/limits.md", "Up to $150.")
    statuses = [article.status for article in read_articles(table.parent).articles]
    assert statuses == ["internal" if name in FOR_STAFF else "published"] * 2


@pytest.mark.parametrize(
    ("title", "status"),
    [
        ("[INTERNAL] Refunds", "internal"),
        ("Confidential: refunds", "internal"),
        ("Refunds (agents only)", "internal"),
        ("INTERNAL - Refunds", "internal"),
        ("Refunds – staff only", "internal"),
        ("Billing - Internal transfers", "published"),
        ("Internal transfers", "published"),
        ("Agents: a guide", "published"),
        ("Staff", "published"),
    ],
)
def test_a_label_in_the_title_counts_and_its_subject_does_not(write, title, status):
    [article] = read_articles(write("agents.md", f"# {title}\n\nText.")).articles
    assert article.status == status


@pytest.mark.parametrize(
    ("name", "front_matter", "status"),
    [
        ("refunds-internal", "", "internal"),
        ("Refunds (staff only)", "", "internal"),
        ("internal-transfers", "", "published"),
        ("adding-staff", "", "published"),
        ("refunds", "confidential: true", "internal"),
        ("refunds", "staff_only: true", "internal"),
        ("refunds", "visibility: confidential", "internal"),
        ("refunds", "audience: employees", "internal"),
    ],
)
def test_a_document_is_marked_by_the_end_of_its_name_or_by_its_fields(write, name, front_matter, status):
    [article] = read_articles(write(f"{name}.md", f"---\ntitle: Money\n{front_matter}\n---\nText.")).articles
    assert article.status == status


@pytest.fixture
def load(database, settings, encoder, write):
    def load(status, text="Up to $150.", **options):
        table = write("kb.csv", f"id,title,body,status\ncap,Limits,{text},{status}\n")
        return import_articles(database, settings, encoder, table, **options)

    return load


@pytest.fixture
def cap(database):
    def cap():
        with database.reading() as session:
            return article_of(current_articles(session)["cap"])

    return cap


@pytest.fixture
def edit(database, encoder, index, cap):
    return lambda **changes: save_articles(database, encoder, index, [replace(cap(), **changes)])


def test_an_import_says_how_many_start_internal_and_why(database, settings, encoder, write):
    for name in ("Internal KB/a.md", "Internal KB/b.md", "c.md"):
        page = write(name, "Text.")
    write("all.json", '{"data": [{"type": "internal_article", "id": "1", "title": "T", "body": "B"}]}')
    summary = import_articles(database, settings, encoder, page.parent)
    assert report.headline(summary).startswith("Imported: 4 new (3 internal)")
    assert report.sections(summary)[0].lines == [
        "2 articles, because of the name 'Internal KB'",
        "1 article, because they are of the internal type",
    ]


def test_what_staff_made_internal_is_never_published_by_an_import(load, cap, edit):
    load("published")
    edit(status="internal")
    assert [article.id for article in load("published", "Up to $200.").left_unpublished] == ["cap"]
    assert (cap().status, cap().text) == ("internal", "Up to $200.")
    load("internal")
    load("published")
    assert cap().status == "internal"


def test_what_staff_published_stays_so_until_its_source_gains_a_new_mark(load, cap, edit):
    load("internal")
    edit(status="published")
    assert [article.id for article in load("internal").left_published] == ["cap"]
    assert cap().status == "published"
    load("published")
    load("internal")
    assert cap().status == "internal"
    load("published")
    assert cap().status == "published"


def test_an_article_made_internal_while_the_import_embeds_stays_internal(load, cap, edit):
    load("published")
    edits = [{"status": "internal"}]
    load("published", "Up to $200.", progress=lambda *_: edits and edit(**edits.pop()))
    assert (cap().status, cap().text, edits) == ("internal", "Up to $200.", [])


def test_a_category_that_staff_set_outlasts_an_import(load, cap, edit):
    load("published")
    edit(category="refunds")
    assert (load("published").unchanged, cap().category) == (1, "refunds")


def test_an_emptied_draft_takes_an_article_out_of_use_and_keeps_its_text(load, cap):
    load("published")
    load("draft", "")
    assert (cap().status, cap().text) == ("draft", "Up to $150.")
