"""A page that cannot be used is listed and skipped, and what is stored for it stays."""

import json
import tracemalloc

import pytest

from ticket_agent.base.errors import InvalidInput
from ticket_agent.knowledge.articles import current_articles
from ticket_agent.knowledge.importing.importer import import_articles
from ticket_agent.knowledge.importing.sources import read_articles


def causes(source):
    return {skipped.place: skipped.cause for skipped in source.skipped}


def test_a_repository_is_imported_as_it_is(write):
    root = write(".gitignore", "").parent
    write("README.md", "# Our help site\n\nRun the build.")
    write("package.json", '{"name": "site"}')
    write("_layouts/page.html", "<p>{{ content }}</p>")
    write("docs/pay.md", "# Paying\n\nBy card.")
    write("docs/empty.md", "---\ntitle: Soon\n---\n")
    write("docs/tour.html", "<h1>Tour</h1><video src=a.mp4>Your browser cannot play this.</video>")
    write("docs/broken.md", "---\ninternal: true\nText")
    write("docs/twin.md", "One.")
    write("docs/twin.txt", "Another.")
    rows = [("Ship", "Daily."), ("Film", "<p><img></p>"), ("", "No title.")]
    write("export.json", json.dumps([{"title": title, "body": body} for title, body in rows]))

    source = read_articles(root)

    assert [article.id for article in source.articles] == ["pay", "ship"]
    expected = {
        "README.md": "about the repository",
        "package.json": "No column is headed",
        "_layouts/": "templates",
        "docs/empty.md": "The body is empty",
        "docs/tour.html": "only a video",
        "docs/broken.md": "no closing line",
        "docs/twin.md": "Another page has the id",
        "docs/twin.txt": "Another page has the id",
        "export.json, item 2": "The body is empty",
        "export.json, item 3": "The title is empty",
    }
    assert causes(source).keys() == expected.keys()
    assert all(words in causes(source)[place] for place, words in expected.items())


def test_a_skipped_page_neither_blanks_nor_withdraws_nor_renames_a_stored_article(database, settings, encoder, write):
    pages = {"a/faq.md": "One.", "b/faq.md": "Two.", "c.md": "---\nid: 17\n---\nThree.", "t.csv": "title,body\nT,Four."}
    gone = write("gone.md", "Five.")
    for name, text in pages.items():
        write(name, text)
    import_articles(database, settings, encoder, gone.parent)
    gone.unlink()
    for name, text in {"a/faq.md": "", "c.md": "---\nid: 17\nThree.", "t.csv": "tit"}.items():
        write(name, text)

    summary = import_articles(database, settings, encoder, gone.parent, withdraw_missing=True)

    assert [(change.article.id, change.article.status) for change in summary.changes] == [("gone", "withdrawn")]
    with database.reading() as session:
        published = {id: one.text for id, one in current_articles(session).items() if one.status == "published"}
    assert published == {"a/faq": "One.", "b/faq": "Two.", "17": "Three.", "t": "Four."}


def test_a_source_with_nothing_usable_is_refused_with_the_causes(write):
    with pytest.raises(InvalidInput, match=r"empty\.md: The body is empty"):
        read_articles(write("empty.md", "# Soon").parent)


@pytest.mark.parametrize(
    ("name", "start", "piece", "times", "cause"),
    [
        ("a.md", "", "Some **bold** words.\n\n", 220_000, "Markdown is over"),
        ("a.html", "", "<p><b>a</b> b</p>", 280_000, "tags"),
        ("a.html", "<p>", "word ", 990_000, "body is over"),
        ("a.html", "<style>", "b{display:none}", 300_000, "styles are over"),
        ("a.html", f"<style>{'b{display:none}' * 600}</style>", "<b>a</b>", 2000, "too many style rules"),
    ],
    ids=["markdown", "tags", "prose", "styles", "rules"],
)
def test_a_huge_page_is_refused_before_it_fills_the_memory(write, name, start, piece, times, cause):
    page = write(name, start + piece * times)
    tracemalloc.start()
    try:
        with pytest.raises(InvalidInput, match=cause):
            read_articles(page)
        assert tracemalloc.get_traced_memory()[1] < 80_000_000
    finally:
        tracemalloc.stop()


def test_a_page_that_is_large_only_by_an_embedded_picture_is_read(write):
    page = write("a.md", f"See ![this](data:image/png;base64,{'A' * 1_000_000}) here.")
    assert [article.text for article in read_articles(page).articles] == ["See here."]
