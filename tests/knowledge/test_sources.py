import json

import pytest

from ticket_agent.base.errors import InvalidInput
from ticket_agent.knowledge.articles import Article
from ticket_agent.knowledge.importing.sources import read_articles
from ticket_agent.knowledge.search.evaluation import read_queries


def only(path):
    [article] = read_articles(path).articles
    return article


def test_markdown_becomes_the_text_that_a_customer_would_read(write):
    page = """---
Title: Late orders
category: shipping
language: no
url: https://help.example/en/late
---
# Late orders

Wait **3** ~~5~~ days, then [tell us](../contact). <!-- never mention the courier -->

- one
- two

| Zone | Days |
|---|---|
| EU | 4 |
"""
    assert only(write("late.md", page.replace("\n", "\r\n"), "utf-8-sig")) == Article(
        "late",
        "Late orders",
        "Wait 3 days, then tell us (https://help.example/contact).\n\n- one\n- two\n\nZone | Days\nEU | 4",
        category="shipping",
        language="no",
        url="https://help.example/en/late",
    )


def test_a_saved_page_loses_everything_around_its_article(write):
    page = """<html lang="fr-FR"><head><meta charset="windows-1252"><title>Aide | Boutique</title>
    <link rel="canonical" href="https://aide.example/retour"><script>track()</script></head>
    <body><nav>Accueil</nav><div>Cookies</div><main><h1>Retours</h1><p>Délai&nbsp;: 30&#27; jours à réception.</p>
    <p hidden>Secret</p></main><footer>© Boutique</footer></body></html>"""
    assert only(write("retour.html", page, "cp1252")) == Article(
        "retour", "Retours", "Délai : 30 jours à réception.", language="fr-fr", url="https://aide.example/retour"
    )


def test_a_folder_gives_sections_and_keeps_equal_names_apart(write):
    write("billing/faq.txt", "Invoices\n========\nDownload them under Orders.")
    write("Internal/faq.md", "# Limits\nApprove up to $150.")
    write("opening-hours.txt", "Nine to five.")
    write(".git/notes.md", "litter")
    logo = write("logo.png", "")

    source = read_articles(logo.parent)

    assert {(one.id, one.title, one.section, one.status) for one in source.articles} == {
        ("billing/faq", "Invoices", "billing", "published"),
        ("Internal/faq", "Limits", "Internal", "internal"),
        ("opening-hours", "opening hours", None, "published"),
    }
    assert source.other_files == [logo]


def test_an_internal_folder_makes_its_files_internal_whichever_path_is_imported(write):
    page, table = write("internal/limits.md", "Up to $150."), write("internal/more.csv", "title,body\nCredit,$15.")
    found = [article for path in (page, table, page.parent) for article in read_articles(path).articles]
    assert [article.status for article in found] == ["internal"] * 4


def test_a_zendesk_export_needs_no_mapping(write):
    common = {"url": "https://z.example/api/1.json", "html_url": "https://z.example/hc/1", "title": "Returns"}
    articles = [
        common | {"id": 1, "locale": "en-US", "body": "<p>Within <b>30</b> days.</p>", "draft": False},
        common | {"id": 1, "locale": "de", "body": None, "draft": True},
        common | {"id": 2, "locale": "en-US", "body": "If 1 < 2 then *ask*.", "user_segment_id": 77},
    ]

    found = read_articles(write("export.json", json.dumps({"count": 3, "articles": articles}))).articles

    assert [(one.id, one.text, one.status) for one in found] == [
        ("en-us/1", "Within 30 days.", "published"),
        ("de/1", "", "draft"),
        ("2", "If 1 < 2 then *ask*.", "internal"),
    ]
    assert found[0].url == "https://z.example/hc/1"


def test_a_table_saved_as_text_is_not_taken_for_one_article(write):
    path = write("faq.txt", "问题\t答案\t语言\n如何退货\t七天内申请。\t中文\n", "utf-16")
    assert only(path) == Article("如何退货", "如何退货", "七天内申请。", language="zh")


def test_every_bad_row_is_named_at_once(write):
    rows = ["a,A,text,,", ",B,text,,", "c,C,text,maybe,", "a,D,text,,", "e,E,text,,javascript:alert(1)"]
    with pytest.raises(InvalidInput) as refusal:
        read_articles(write("kb.csv", "\n".join(["id,title,body,internal,url", *rows])))
    for problem in (
        "line 3: The id is empty",
        "line 4: 'maybe'",
        "line 5: The id 'a' is already",
        "line 6: The addr",
    ):
        assert problem in str(refusal.value)


@pytest.mark.parametrize(
    "page",
    [
        "---\ninternal: true\nThe closing line is missing.",
        "---\ntitle: Limits: refunds\ninternal: true\n---\nText",
        "<!-- note -->\n---\ninternal: true\n---\nText",
        "Title: Limits\nStatus: draft\n\nText",
        "+++\ndraft = true\n+++\nText",
        "---\nstatus: under review\n---\nText",
        "---\nmetadata:\n  internal: true\n---\nText",
        "---\nstatus: internal\nstatus: published\n---\nText",
        "---\nstatus: [published, internal]\n---\nText",
    ],
)
def test_front_matter_that_is_not_understood_never_publishes(write, page):
    with pytest.raises(InvalidInput, match=r"limits\.md: "):
        read_articles(write("limits.md", page))


def test_html_too_deep_to_read_whole_is_refused(write):
    with pytest.raises(InvalidInput, match="nested too deeply"):
        read_articles(write("deep.html", "<p>Start</p>" + "<div>" * 5000 + "the end"))


@pytest.mark.parametrize("wrap", [lambda one: one, lambda one: [one], lambda one: [{"category": one}]])
def test_freshdesk_articles_are_found_in_their_folders_and_take_their_visibility(write, wrap):
    def folder(name, visibility, *statuses):
        articles = [{"id": f"{name}{n}", "title": "T", "description": "<p>B</p>", "status": n} for n in statuses]
        return {"id": 7, "name": name, "description": "A folder", "visibility": visibility, "articles": articles}

    folders = [folder("FAQ", 1, 1, 2), folder("Agents", 3, 2), folder("Empty", 1)]
    export = wrap({"id": 1, "name": "General", "description": "A category", "folders": folders})

    found = read_articles(write("Solutions.json", json.dumps(export))).articles

    assert [(one.id, one.section, one.text, one.status) for one in found] == [
        ("FAQ1", "FAQ", "B", "draft"),
        ("FAQ2", "FAQ", "B", "published"),
        ("Agents2", "Agents", "B", "internal"),
    ]


def test_an_intercom_export_needs_no_mapping(write):
    article = {"id": "6", "title": "T", "description": "Summary", "body": "<p>B</p>", "state": "draft", "url": None}
    export = {"type": "list", "pages": {"page": 1}, "data": [article | {"default_locale": "fr"}]}
    assert only(write("all.json", json.dumps(export))) == Article("6", "T", "B", language="fr", status="draft")


@pytest.mark.parametrize(
    ("headings", "cells", "status"),
    [
        ("User Segment", "Agents and admins", "internal"),
        ("User Segment", "Everyone", "published"),
        ("user_segment_id,user_segment_ids", ",[4]", "internal"),
        ("user_segment_id,user_segment_ids", ",[]", "published"),
        ("Visible to", "Agents only", "internal"),
        ("Audience", "Internal", "internal"),
        ("Audience", "Beginners", "published"),
        ("internal,private", "no,yes", "internal"),
        ("published,public", "yes,no", "draft"),
        ("Hidden", "TRUE", "internal"),
        ("Archived", "TRUE", "withdrawn"),
        ("type,ai_chatbot_availability", "internal_article,true", "internal"),
        ("type,state,ai_chatbot_availability", "article,published,false", "internal"),
        ("type,state,ai_chatbot_availability,audience_ids", "article,published,true,", "published"),
        ("state,audience_ids", "published,4", "internal"),
        ("state,help_center_audience", "published,restricted", "internal"),
        ("state,help_center_audience", "published,everyone", "published"),
        ("owner_id,author_id", "7,7", "internal"),
        ("parent.user_segment_id", "7", "internal"),
        ("Section", "Internal KB", "internal"),
        ("Section,Visibility", "Agents,public", "published"),
    ],
)
def test_any_column_that_keeps_an_article_from_customers_is_heeded(write, headings, cells, status):
    assert only(write("kb.csv", f"title,body,{headings}\nA,B,{cells}")).status == status


@pytest.mark.parametrize(
    ("name", "head"),
    [
        ("Internal docs/a.html", ""),
        ("a.html", '<meta name="status" content="internal">'),
        ("a.html", '<META NAME="Status" CONTENT="Internal">'),
        ("a.html", '<meta name="private" content="true">'),
    ],
)
def test_a_page_is_internal_by_its_folder_or_its_head(write, name, head):
    assert only(write(name, f"<head>{head}</head><p>B</p>")).status == "internal"


@pytest.mark.parametrize(
    ("body", "text"),
    [
        ("<p>$5<sup>99</sup> for 10<sup>2</sup> by the 3<sup>rd</sup></p>", "$5.99 for 10^2 by the 3rd"),
        ("<p><strike>$9</strike><span style='text-decoration: line-through'>$7</span>$5</p>", "$5"),
        ("<p>Yes<span style='visibility: hidden'> or no</span></p>", "Yes"),
        ("<p>Yes<b style='DISPLAY : None !important'> or no</b></p>", "Yes"),
        ("<p>Yes<b class='note hidden'> or no</b><i class='hidden-gem'>!</i></p>", "Yes!"),
        ("<style>/* a */ p > .x, #y { display: none }</style><p>A<b class=x>B</b><b id=y>C</b></p><p>D</p>", "A\n\nD"),
        ("<style>.x { display: none } p .x { display: inline }</style><p>A<b class=x>B</b></p>", "AB"),
        ("<style>b { display: none }</style><p>A<b style='display: inline'>B</b></p>", "AB"),
        ("<style>b { display: none !important }</style><p>A<b style='display: inline'>B</b></p>", "A"),
        ("<style>@media print { p { display: none } } @media screen { b { display: none } }</style><p>A<b>B</p>", "A"),
        ("<style>body, p::before { display: none } p:nonsense, { display: none }</style><p>A</p>", "A"),
        ("<style>.old { text-decoration-line: line-through }</style><p><b class=old>$9</b>$5</p>", "$5"),
        ("<style>input:invalid, b { display: none }</style><p>A<b>B</b></p>", "A"),
        ("<style>@media not print { b { display: none } }</style><p>A<b>B</b></p>", "A"),
        ("<style>@media (width >= 40rem) { b { display: none } }</style><p>A<b>B</b></p>", "A"),
        ("<p><b class='hidden md:block'>A</b><b class='d-none d-lg-inline'>B</b><b class=d-none>C</b></p>", "AB"),
        ("<p>A</p><dialog>B</dialog>", "A"),
        ("A<font color=red style='display: none'>B</font><section hidden>C</section>", "A"),
        ("Set <port>25</port>.", "Set <port>25</port>."),
        ("&lt;p&gt;Tea &amp;amp; cake&lt;/p&gt;", "Tea & cake"),
    ],
)
def test_a_body_says_what_a_reader_of_the_page_sees(write, body, text):
    assert only(write("kb.json", json.dumps([{"title": "A", "body": body}]))).text == text


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"id": "3.60001E+11"}, "rounded the id"),
        ({"status": 2}, "does not say who may read"),
        ({"body": [{"type": "paragraph", "text": "B"}]}, "no column is headed 'body'"),
    ],
)
def test_what_would_be_misread_is_refused(write, fields, cause):
    with pytest.raises(InvalidInput, match=cause):
        read_articles(write("kb.json", json.dumps([{"title": "A", "body": "B"} | fields])))


def test_an_article_that_lists_its_categories_is_no_group_and_a_titled_group_is_no_article(write):
    export = [
        {"question": "A", "answer": "B", "categories": []},
        {"title": "Billing", "description": "About bills", "articles": [{"question": "C", "answer": "D"}]},
    ]
    assert [one.title for one in read_articles(write("kb.json", json.dumps(export))).articles] == ["A", "C"]


def test_a_whole_number_with_a_point_is_the_same_id(write):
    articles = read_articles(write("kb.csv", "id,title,body\n10.0,A,B\n1.10,C,D\nv2.0,E,F")).articles
    assert [article.id for article in articles] == ["10", "1.10", "v2.0"]
    assert [case.article for case in read_queries(write("q.csv", "text,article\nWhy?,10.0\nHow?,"))] == ["10", ""]
