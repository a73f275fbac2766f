from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from ticket_agent.base.errors import Conflict, InvalidInput, NotFound
from ticket_agent.knowledge import saving
from ticket_agent.knowledge.articles import (
    Article,
    current_articles,
    published_articles,
    published_versions,
    read_versions,
)
from ticket_agent.knowledge.importing.importer import import_articles
from ticket_agent.knowledge.library import Library
from ticket_agent.knowledge.saving import save_articles, withdraw_articles
from ticket_agent.storage.accounts.roles import COMMAND_LINE
from ticket_agent.storage.installation import installation

FIRST = (
    "id,title,body,internal\nlate,Late orders,Wait 3 days.,\npay,Paying,We take cards.,\ncap,Limits,Up to $150.,yes\n"
)


@pytest.fixture
def load(database, settings, encoder, write):
    def load(table, using=encoder, **options):
        return import_articles(database, settings, using, write("kb.csv", table), **options)

    return load


@pytest.fixture
def stored(database):
    def stored():
        with database.transaction() as session:
            return {id: (one.version, one.status) for id, one in current_articles(session).items()}

    return stored


def generation(database):
    with database.transaction() as session:
        return installation(session).generation


def test_a_second_import_embeds_only_what_changed_and_keeps_the_old_version(database, load, watched):
    load(FIRST)
    encoder = watched()

    summary = load(FIRST.replace("3 days", "5 days").replace("cards.,", "cards.,yes"), encoder)

    assert encoder.passages == ["Late orders\nWait 5 days."]
    assert [(change.article.id, change.fields) for change in summary.changes] == [
        ("late", ["text"]),
        ("pay", ["status"]),
    ]
    with database.transaction() as session:
        versions = read_versions(session, [("late", 2), ("late", 9), ("late", 1)])
        assert [one.text for one in versions] == ["Wait 5 days.", "Wait 3 days."]
        assert published_versions(session, ["late", "pay", "cap", "unknown"]) == {"late": 2}
        assert [one.article_id for one in published_articles(session)] == ["late"]


def test_workers_are_told_of_every_change_and_of_nothing_else(database, load):
    load(FIRST)
    assert generation(database) == 1
    assert load(FIRST).unchanged == 3
    assert generation(database) == 1
    withdraw_articles(database, ["late"])
    assert generation(database) == 2


def test_nothing_is_withdrawn_unless_asked_and_a_dry_run_changes_nothing(load, stored):
    load(FIRST)
    before, smaller = stored(), "id,title,body\nlate,Late orders,Wait 3 days.\n"

    assert [one.id for one in load(smaller).missing] == ["cap", "pay"]
    assert len(load(smaller, withdraw_missing=True, dry_run=True).changes) == 2
    assert stored() == before

    load(smaller, withdraw_missing=True)
    assert stored() == {"late": (1, "published"), "pay": (2, "withdrawn"), "cap": (2, "withdrawn")}


def test_a_withdrawn_article_returns_only_when_corrected_or_restored(database, load, stored):
    load(FIRST)
    withdraw_articles(database, ["late", "pay"])

    assert [one.id for one in load(FIRST.replace("3 days", "5 days")).left_withdrawn] == ["pay"]
    assert (stored()["late"], stored()["pay"]) == ((3, "published"), (2, "withdrawn"))
    load(FIRST, restore=True)
    assert stored()["pay"] == (3, "published")


def test_a_table_without_a_status_never_publishes_an_internal_article(database, load, stored):
    load(FIRST)
    load("id,title,body\ncap,Limits,Up to $200.\n")
    assert stored()["cap"] == (2, "internal")
    withdraw_articles(database, ["cap"])
    load("id,title,body\ncap,Limits,Up to $300.\n")
    assert stored()["cap"] == (4, "internal")


def test_a_document_without_a_status_never_publishes_an_internal_article(database, settings, encoder, write, stored):
    def load(page):
        return import_articles(database, settings, encoder, write("cap.md", page))

    load("---\nstatus: internal\n---\nUp to $150.")
    assert [article.id for article in load("Up to $200.").left_unpublished] == ["cap"]
    assert stored()["cap"] == (2, "internal")
    load("---\nstatus: published\n---\nUp to $200.")
    assert stored()["cap"] == (3, "published")


def test_a_row_that_ends_before_its_status_is_refused(load):
    with pytest.raises(InvalidInput, match="line 2: The row ends before its 'internal' cell"):
        load("id,title,body,internal\ncap,Limits Up to $150.,yes\n")


def test_nothing_is_half_imported(load, stored, monkeypatch):
    with pytest.raises(InvalidInput, match="line 5"):
        load(FIRST + "bad,Unsure,Text,maybe\n")
    monkeypatch.setattr(saving, "announce_change", lambda session: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        load(FIRST)
    assert stored() == {}


def test_an_unknown_id_withdraws_nothing(database, load, stored):
    load(FIRST)
    with pytest.raises(NotFound, match="'typo'"):
        withdraw_articles(database, ["late", "typo"])
    assert stored()["late"] == (1, "published")


def test_simultaneous_edits_each_get_their_own_version(database, encoder, index):
    def edit(days):
        [change] = save_articles(database, encoder, index, [Article("late", "Late", f"Wait {days} days.")])
        return change.version

    with ThreadPoolExecutor(4) as threads:
        assert sorted(threads.map(edit, range(4))) == [1, 2, 3, 4]


def test_an_edit_does_not_undo_a_withdrawal_that_overtakes_it(database, settings, load, stored):
    def edit(article):
        withdraw_articles(database, ["late"])
        return replace(article, text="Wait 5 days.")

    load(FIRST)
    with pytest.raises(Conflict, match="at the same moment"):
        Library(database, settings).save(COMMAND_LINE, "late", edit)
    assert stored()["late"] == (2, "withdrawn")
