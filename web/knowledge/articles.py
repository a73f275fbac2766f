"""The console's pages for listing, trying and editing articles."""

import re
from itertools import zip_longest
from typing import Any

from fastapi import APIRouter, Response

from ticket_agent.assistant.policy import load_policies
from ticket_agent.base.errors import Conflict, InvalidInput
from ticket_agent.base.text.cleaning import checked_text
from ticket_agent.base.text.differences import differences
from ticket_agent.knowledge.articles import LIMITS, Article, article_history, article_of, list_articles
from ticket_agent.review.insights.gaps import REMOVED, mark_covered
from ticket_agent.storage.models.articles import ArticleStatus
from ticket_agent.workflow.replay.recalls.affected import count_citing, scope_of
from ticket_agent.workflow.replay.recalls.recalls import list_recalls
from web.base.forms import Field, Posted, QueryText, RowId, Shown
from web.base.posts import AdminPost
from web.base.rendering import ViewerPage, render, with_query
from web.review.selection import PageNumber

router = APIRouter(prefix="/articles")

PAGE_SIZE = 100
OPTIONAL = ("section", "category", "language", "url")


@router.get("")
def article_list(page: ViewerPage, words: QueryText = "", ask: QueryText = "", page_number: PageNumber = 0) -> Response:
    preview = page.services.library.preview(ask) if ask.strip() else None
    found = list_articles(page.session, words, offset=page_number * PAGE_SIZE, limit=PAGE_SIZE + 1)
    values = {"articles": found[:PAGE_SIZE], "more": len(found) > PAGE_SIZE, "page": page_number}
    return page.render("knowledge/articles.html", words=words, ask=ask, preview=preview, **values)


@router.get("/choices")
def choices(page: ViewerPage, form: QueryText, words: QueryText = "") -> Response:
    found = list_articles(page.session, words, limit=8, published_only=True)
    return render(page.request, "tickets/article_choices.html", choices=found, form=form)


# An imported id may contain slashes and dots, so it goes in the query string and not in the path.
@router.get("/edit")
def article_page(page: ViewerPage, id: QueryText = "") -> Response:
    with page.session as session:
        versions = article_history(session, id) if id else []
        categories = load_policies(session).categories
        may_recall = len(versions) > 1 and page.actor.can("admin")
        relied = count_citing(session, scope_of(session, id, versions[1].version)) if may_recall else 0
        recalls = list_recalls(session, id) if may_recall else []
    history = [
        (version, differences(f"{before.title}\n{before.text}", f"{version.title}\n{version.text}") if before else None)
        for version, before in zip_longest(versions, versions[1:])
    ]
    values = {"history": history, "categories": categories, "relied": relied, "recalls": recalls}
    fields = _fields(article_of(versions[0])) if versions else dict.fromkeys(("title", "text", "status", *OPTIONAL), "")
    return page.render("knowledge/article.html", article=versions[0] if versions else None, fields=fields, **values)


@router.post("/edit")
def save_article(
    post: AdminPost,
    shown: Shown,
    status: Posted[ArticleStatus],
    gap: Posted[RowId] = 0,
    id: Field = "",
    title: Field = "",
    text: Field = "",
    section: Field = "",
    category: Field = "",
    language: Field = "",
    url: Field = "",
) -> Response:
    sent = {"title": title, "text": text, "status": status}
    sent |= {"section": section, "category": category, "language": language, "url": url}
    article_id = id or _id_from_title(checked_text(title, "The title", LIMITS["title"]))

    def edit(current: Article | None) -> Article:
        if current and not id:
            raise Conflict(f"An article with the id {article_id!r} exists. Choose another title.")
        # Merge these fields as one, so that nobody publishes text they have not seen, or edits an article without
        # seeing that its status changed.
        together = [("title", "text", "status")]
        wanted = shown.merge(sent, _fields(current) if current else None, labels={"url": "address"}, together=together)
        return _article_from(article_id, wanted)

    with post.slow_work():
        changed = post.services.library.save(post.actor, article_id, edit)
        if gap:
            with post.database.transaction() as session:
                mark_covered(session, gap, article_id)
        return post.redirect(
            with_query("/articles/edit", id=article_id), "Article saved" if changed else "Nothing changed"
        )


def _fields(article: Article) -> dict[str, str]:
    """The article as its form shows it. `_article_from` does the reverse."""
    one_line = {name: " ".join((getattr(article, name) or "").splitlines()) for name in ("title", *OPTIONAL)}
    return one_line | {"text": article.text, "status": article.status}


def _article_from(article_id: str, form: dict[str, Any]) -> Article:
    article = Article(
        article_id,
        checked_text(form["title"], "The title", LIMITS["title"]),
        checked_text(form["text"], "The text", LIMITS["text"]),
        status=form["status"],
        **{name: form[name].strip() or None for name in OPTIONAL},
    )
    if article.status == "published" and REMOVED in article.title + article.text:
        raise InvalidInput(f"The article still says {REMOVED} where a personal detail was. Reword that first.")
    return article


def _id_from_title(title: str) -> str:
    return re.sub(r"[\W_]+", "-", title.casefold())[:80].strip("-")
