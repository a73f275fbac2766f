"""Requests for the drafter, made from the demo shop's files with no database."""

import asyncio
from functools import cache

from tests.support.paths import CHECKOUT
from ticket_agent.assistant.checks.checker import check_written
from ticket_agent.assistant.drafting.citations import tidy
from ticket_agent.assistant.drafting.drafter import Drafter
from ticket_agent.assistant.drafting.prompt import draft_prompt
from ticket_agent.assistant.drafting.request import DraftRequest
from ticket_agent.base.settings import Settings
from ticket_agent.base.text.language import detect_language
from ticket_agent.knowledge.search.hits import Hit

SHOP = CHECKOUT / "kb_data"


def hit(text, title="Help", article="help", **more):
    return Hit(**{"article": article, "version": 1, "title": title, "text": text, "passage": text, "fit": 0.9, **more})


def draft_request(question, *hits, language=None, guidance="", earlier=(), subject=""):
    language = detect_language(question) or "" if language is None else language
    return DraftRequest([*earlier, ("customer", question)], subject, language, list(hits), guidance)


@cache
def shop_articles():
    articles = {}
    for file in sorted((SHOP / "articles").glob("*.md")):
        if file.stem.startswith("staff-"):
            continue
        _, head, body = file.read_text(encoding="utf-8").split("---\n", 2)
        fields = dict(line.split(": ", 1) for line in head.splitlines())
        text = body.replace("**", "").strip()
        articles[file.stem] = hit(text, fields["title"], file.stem, language=fields["language"], url=fields.get("url"))
    return articles


def shop_guidance():
    return (SHOP / "guidance.md").read_text(encoding="utf-8")


def shop_requests(questions, encoder):
    """Makes a request for each question, with the shop's guidance and the three nearest articles in its language."""
    articles = list(shop_articles().values())
    vectors = encoder.encode([f"{article.title}\n{article.text}" for article in articles])
    for question, vector in zip(questions, encoder.encode(questions), strict=True):
        language = "zh" if detect_language(question) == "zh" else "en"
        nearest = [articles[n] for n in (vectors @ -vector).argsort() if articles[n].language == language]
        yield draft_request(question, *nearest[:3], guidance=shop_guidance())


def findings_of(answer, request):
    return check_written(tidy(answer), request, draft_prompt(request), cut_off=False)


def sample_drafts(file):
    """Yields a request, a model's answer to it, and whatever else the sample's first line says."""
    for sample in file.read_text(encoding="utf-8").split("\n= ")[1:]:
        head, _, answer = sample.partition("\n")
        articles, question, *rest = head.split(" | ")
        hits = [shop_articles()[name] for name in articles.split()]
        yield draft_request(question, *hits, guidance=shop_guidance()), answer, *rest


def with_drafter(work, url=None, **settings):
    """Runs `work(drafter)` in an event loop of its own. With no URL there is no model."""

    async def run():
        model = {"model": "first" if url else None, "model_base_url": url}
        drafter = Drafter(Settings(home=SHOP, **{**model, **settings}))
        try:
            return await work(drafter)
        finally:
            await drafter.close()

    return asyncio.run(run())


def draft(request, url=None, **settings):
    return with_drafter(lambda drafter: drafter.draft(request), url, **settings)


RETURNS = hit("You can return any unused item within 30 days. A return label costs $5.", "Returns", "returns")
QUESTION = draft_request("Can I return the mug that I bought?", RETURNS, language="en")
GOOD = "You can return an unused item within 30 days [1]."
WRONG = "You can return an unused item within 90 days [1]."
