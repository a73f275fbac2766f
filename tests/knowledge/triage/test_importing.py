import pytest
from sqlalchemy import select, update

from ticket_agent.base.errors import InvalidInput
from ticket_agent.knowledge.triage.categories import CategoryImport, import_categories, list_categories
from ticket_agent.knowledge.triage.examples import ExampleImport, import_examples
from ticket_agent.knowledge.triage.training import load_classifier
from ticket_agent.storage.models.triage import Category, Example


@pytest.fixture
def file(tmp_path):
    def write(content):
        (tmp_path / "table.csv").write_text(content)
        return tmp_path / "table.csv"

    return write


def stored(database):
    with database.transaction() as session:
        return sorted(map(tuple, session.execute(select(Example.text, Example.category))), key=str)


def categories(database):
    with database.transaction() as session:
        return {one.name: (one.description, one.priority, one.policy, count) for one, count in list_categories(session)}


def test_an_import_creates_reviewed_categories_trains_and_can_be_repeated(database, encoder, file):
    path = file("text,category\nLate,Late orders\nStill late,LATE  ORDERS\nlate,lateorders.\nBuy our ads,\n")
    assert import_examples(database, encoder, path) == ExampleImport(3, 1, 0, ["Late orders"])
    version = load_classifier(database, encoder).version
    assert version is not None
    assert import_examples(database, encoder, path) == ExampleImport(0, 4, 0, [])
    assert load_classifier(database, encoder).version == version
    assert categories(database) == {"Late orders": ("", "normal", "review", 2)}
    assert ("Buy our ads", None) in stored(database)


def test_a_label_fixed_in_the_file_replaces_the_old_one(database, encoder, file):
    import_examples(database, encoder, file("text,category\nLate,refunds\nMoney back,refunds\n"))
    assert import_examples(database, encoder, file("text,category\nLate,shipping\n")).replaced == 1
    assert stored(database) == [("Late", "shipping"), ("Money back", "refunds")]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (",refunds", "3: the text is empty"),
        (f"Hello,{'x' * 101}", "3: the category is longer"),
        ("\n".join(f"Hello,c{number}" for number in range(1000)), "1,001 categories"),
    ],
    ids=["empty text", "long category", "too many categories"],
)
def test_a_bad_file_is_refused_whole(database, encoder, file, rows, message):
    with pytest.raises(InvalidInput, match=message):
        import_examples(database, encoder, file(f"text,category\nLate,shipping\n{rows}\n"))
    assert (stored(database), categories(database)) == ([], {})


def test_importing_categories_keeps_the_policy_and_what_the_file_leaves_empty(database, file):
    with database.transaction() as session:
        first = file("name,description,priority\nShipping,Parcels,HIGH.\nTax,,\n")
        assert import_categories(session, first) == CategoryImport(2, 0)
        session.execute(update(Category).values(policy="person"))
    with database.transaction() as session:
        second = file("name,description,priority\nshipping,,low\nTax,,\nReturns,,\n")
        assert import_categories(session, second) == CategoryImport(1, 1)
    assert categories(database) == {
        "Returns": ("", "normal", "review", 0),
        "Shipping": ("Parcels", "low", "person", 0),
        "Tax": ("", "normal", "person", 0),
    }


@pytest.mark.parametrize(
    ("row", "message"),
    [("b,,soon", "priority must be"), (",text,low", "name is empty"), ("A,other,low", "described differently")],
)
def test_a_bad_category_row_is_named(database, file, row, message):
    with pytest.raises(InvalidInput, match=f"3: .*{message}"), database.transaction() as session:
        import_categories(session, file(f"name,description,priority\na,,\n{row}\n"))
