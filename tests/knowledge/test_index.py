import socket
from dataclasses import replace

import pytest
import urllib3

from ticket_agent.base.reasons import Why
from ticket_agent.base.text.question import RawQuestion, read_questions
from ticket_agent.knowledge.articles import Article
from ticket_agent.knowledge.saving import save_articles, withdraw_articles
from ticket_agent.knowledge.search import chroma
from ticket_agent.knowledge.search import index as index_module
from ticket_agent.knowledge.search.chroma import Chroma
from ticket_agent.knowledge.search.index import ARTICLES_LOCK, ChromaIndex, complete_index, maintain_index
from ticket_agent.knowledge.search.retrieval import Query, search
from ticket_agent.knowledge.search.snapshot import load_snapshot
from ticket_agent.storage.database import Database
from ticket_agent.storage.installation import installation

PASSWORD = Article("password", "Resetting a password", "Choose Forgot password on the sign-in page.")
PARKING = Article("parking", "Parking", "Leave your car in the garage under the building.")
FORGOT = "I forgot my password"


@pytest.fixture
def snapshot(database, encoder, index):
    save_articles(database, encoder, index, [PASSWORD, PARKING])
    return load_snapshot(database, encoder)


def outcome(retrieval):
    return [(hit.article, hit.version) for hit in retrieval.hits], retrieval.doubt


def records(settings, snapshot):
    server = Chroma(settings.chroma_url)
    return server.all_ids(server.find(snapshot.collection))


def test_a_batch_costs_one_call_to_chroma(snapshot, index, encoder, monkeypatch):
    queries = [
        Query(one) for one in read_questions(encoder, [RawQuestion(FORGOT), RawQuestion("Where can I park my car?")])
    ]
    search(snapshot, queries, index)
    calls, request = [], urllib3.PoolManager.request
    monkeypatch.setattr(urllib3.PoolManager, "request", lambda *a, **k: calls.append(a[2]) or request(*a, **k))

    found = search(snapshot, queries, index)

    assert [outcome(one) for one in found] == [([("password", 1)], None), ([("parking", 1)], None)]
    assert [call.rpartition("/")[2] for call in calls] == ["query"]


def test_a_snapshot_follows_edits_and_an_old_one_stays_as_it_was(database, encoder, index, snapshot, ask):
    assert load_snapshot(database, encoder, snapshot) is snapshot
    save_articles(database, encoder, index, [replace(PASSWORD, text="Call us to reset a forgotten password.")])

    edited = load_snapshot(database, encoder, snapshot)

    assert outcome(ask(edited, FORGOT, index)) == ([("password", 2)], None)
    assert outcome(ask(snapshot, FORGOT)) == ([("password", 1)], None)
    assert edited.entries[edited.place_of["parking"]] is snapshot.entries[snapshot.place_of["parking"]]
    withdraw_articles(database, ["password"])
    assert ask(load_snapshot(database, encoder, edited), FORGOT, index).hits == []


def test_maintenance_drops_what_is_withdrawn(database, settings, encoder, index, snapshot):
    withdraw_articles(database, ["password"])
    maintain_index(database, encoder, index)
    assert records(settings, snapshot) == {f"{PARKING.digest}:0", f"{PARKING.digest}:1"}


def test_a_wiped_chroma_raises_doubt_until_maintenance_refills_it(database, settings, index, snapshot, ask, watched):
    assert ask(snapshot, FORGOT, index).doubt is None
    collections = f"{settings.chroma_url}/api/v2/tenants/default_tenant/databases/default_database/collections"
    assert urllib3.request("DELETE", f"{collections}/{snapshot.collection}").status == 200
    assert outcome(ask(snapshot, FORGOT, index)) == ([("password", 1)], Why.NO_INDEX())

    encoder = watched()
    with database.exclusively(ARTICLES_LOCK):
        maintain_index(database, encoder, index)
        assert ask(snapshot, FORGOT, ChromaIndex(settings)).doubt == Why.NO_INDEX()
    maintain_index(database, encoder, index)

    assert outcome(ask(snapshot, FORGOT, index)) == ([("password", 1)], None)
    assert encoder.passages == []


def test_an_import_while_chroma_is_down_is_saved_and_indexed_later(servers, database, settings, encoder, index, ask):
    save_articles(database, encoder, index, [PARKING])
    servers.kill("chroma")
    save_articles(database, encoder, index, [PASSWORD])
    assert not complete_index(database, encoder, index)
    maintain_index(database, encoder, index)
    snapshot = load_snapshot(database, encoder)
    assert outcome(ask(snapshot, FORGOT, index)) == ([("password", 1)], Why.NO_INDEX())

    servers.restart("chroma")
    assert ask(snapshot, FORGOT, ChromaIndex(settings)).doubt == Why.NO_INDEX()
    maintain_index(database, encoder, index)
    assert outcome(ask(snapshot, FORGOT, index)) == ([("password", 1)], None)


def test_a_chroma_that_hangs_is_waited_for_once(settings, snapshot, ask, monkeypatch):
    monkeypatch.setattr(chroma, "SEARCH_SECONDS", 0.1)
    monkeypatch.setattr(index_module, "PAUSE_SECONDS", 60)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        index = ChromaIndex(settings.model_copy(update={"chroma_url": f"http://127.0.0.1:{silent.getsockname()[1]}"}))
        assert [outcome(ask(snapshot, FORGOT, index)) for _ in range(3)] == [([("password", 1)], Why.NO_INDEX())] * 3
        silent.setblocking(False)
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()


def test_a_new_encoder_searches_by_words_in_doubt_until_all_is_embedded(
    database, index, snapshot, ask, watched, monkeypatch
):
    more = [Article(f"room-{n}", f"Room {n}", f"It has {n} beds.") for n in range(20)]
    save_articles(database, snapshot.encoder, index, more)
    other = watched(name="another", squeeze=0.5)
    bare = load_snapshot(database, other, snapshot)
    assert outcome(ask(bare, FORGOT, index)) == ([("password", 1)], Why.NO_INDEX())

    monkeypatch.setattr(index_module, "MAINTENANCE_SECONDS", 0)
    maintain_index(database, other, index)
    half = load_snapshot(database, other, bare)
    assert ask(half, FORGOT, index).doubt == Why.NO_INDEX()
    monkeypatch.undo()
    maintain_index(database, other, index)

    with database.transaction() as session:
        assert installation(session).generation == 3
    assert outcome(ask(load_snapshot(database, other, half), FORGOT, index)) == ([("password", 1)], None)
    assert outcome(ask(snapshot, FORGOT, index)) == ([("password", 1)], None)


def test_installations_that_share_a_server_leave_each_other_alone(servers, settings, encoder, snapshot, tmp_path):
    before = records(settings, snapshot)
    with servers.fresh_settings(tmp_path) as theirs:
        database = Database(theirs)
        save_articles(database, encoder, ChromaIndex(theirs), [Article("other", "Other", "Something else.")])
        database.close()
    assert records(settings, snapshot) == before != set()


def test_pruning_deletes_only_what_other_encoders_left(database, settings, encoder, index, snapshot, ask, watched):
    old = watched(name="old")
    maintain_index(database, old, index)
    left = load_snapshot(database, old)
    assert records(settings, left)

    assert index.prune(database, encoder) == ["old"]

    with pytest.raises(chroma.NoSuchCollection):
        records(settings, left)
    assert load_snapshot(database, old).vectors == []
    assert outcome(ask(load_snapshot(database, encoder), FORGOT, index)) == ([("password", 1)], None)
