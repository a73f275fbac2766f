from itertools import zip_longest
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from ticket_agent.desk import browsing
from ticket_agent.errors import InvalidInput
from ticket_agent.insights.gaps import REMOVED, mark_covered
from ticket_agent.knowledge.articles import LIMITS, Article
from ticket_agent.knowledge.models import Status
from ticket_agent.policy import load_policies
from ticket_agent.replay.recalls import list_recalls, replies_relying_on
from ticket_agent.text.clean import typed
from ticket_agent.text.differences import differences
from web.console.auth import Admin, Field, RowId, Viewer
from web.console.rendering import render, render_page, see, with_query
from web.console.selection import Page, Words
from web.services import Services

router = APIRouter(prefix="/articles")

PAGE_SIZE = 100


@router.get("")
def article_list(
    request: Request, services: Services, _: Viewer, words: Words = "", ask: Words = "", page: Page = 0
) -> Response:
    with services.database.reading() as session:
        found = browsing.list_articles(session, words, offset=page * PAGE_SIZE, limit=PAGE_SIZE + 1)
    preview = services.library.preview(ask) if ask.strip() else None
    values = {"articles": found[:PAGE_SIZE], "more": len(found) > PAGE_SIZE, "page": page}
    return render_page(request, "articles.html", words=words, ask=ask, preview=preview, **values)


@router.get("/choices")
def choices(request: Request, services: Services, _: Viewer, form: Words, words: Words = "") -> Response:
    with services.database.reading() as session:
        found = browsing.list_articles(session, words, limit=8, published_only=True)
    return render(request, "ticket/article_choices.html", choices=found, form=form)


# An imported id may hold slashes and dots, so it travels in the query.
@router.get("/edit")
def article_page(request: Request, services: Services, staff: Viewer, id: Words = "") -> Response:
    with services.database.reading() as session:
        versions = browsing.article_history(session, id) if id else []
        categories = load_policies(session).categories
        may_recall = len(versions) > 1 and staff.actor.can("admin")
        relied = len(replies_relying_on(session, id, versions[1].version)) if may_recall else 0
        recalls = list_recalls(session, id) if may_recall else []
    history = [
        (version, differences(f"{before.title}\n{before.text}", f"{version.title}\n{version.text}") if before else None)
        for version, before in zip_longest(versions, versions[1:])
    ]
    values = {"history": history, "categories": categories, "relied": relied, "recalls": recalls}
    return render_page(request, "article.html", article=versions[0] if versions else None, **values)


@router.post("/edit")
def save_article(
    services: Services,
    staff: Admin,
    status: Annotated[Status, Form()],
    version: Annotated[int, Form()] = 0,
    gap: Annotated[RowId, Form()] = 0,
    id: Field = "",
    title: Field = "",
    text: Field = "",
    section: Field = "",
    category: Field = "",
    language: Field = "",
    url: Field = "",
) -> Response:
    title = typed(title, "The title", LIMITS["title"])
    optional = {"section": section, "category": category, "language": language, "url": url}
    article = Article(
        id or browsing.id_from_title(title),
        title,
        typed(text, "The text", LIMITS["text"]),
        status=status,
        **{name: value.strip() or None for name, value in optional.items()},
    )
    if status == "published" and REMOVED in article.title + article.text:
        raise InvalidInput(f"The article still says {REMOVED} where a personal detail was. Reword that first.")
    services.library.save(staff.actor, article, version)
    if gap:
        with services.database.transaction() as session:
            mark_covered(session, gap)
    return see(with_query("/articles/edit", id=article.id), "Article saved")
