"""Reads the articles at an address through a knowledge source that an extension adds."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from functools import cache
from itertools import islice

from ticket_agent.base.errors import InvalidInput, Refusal, TooLarge
from ticket_agent.base.extensions import Extensions, load_extensions, one_line
from ticket_agent.base.logs import describe_error, log_failure
from ticket_agent.knowledge.importing.pages import Page, page_from_fields, refuse_all
from ticket_agent.knowledge.importing.sources import ArticleSet, gather_pages
from ticket_agent.storage.models.articles import ArticleStatus

log = logging.getLogger(__name__)

# Stops a source that never reaches its last page.
MOST_PAGES = 100_000


@dataclass(frozen=True)
class SourcePage:
    """An article as its source has it. The `id` must be the same in every import, and `body` is HTML or plain text."""

    id: str
    title: str
    body: str
    url: str | None = None
    section: str | None = None
    category: str | None = None
    language: str | None = None
    # Without a status, a new article is published unless its title or section marks it as staff-only.
    status: ArticleStatus | None = None


@dataclass(frozen=True)
class SkippedPage:
    """A page that exists and could not be read. The import lists it, and leaves its stored article as it is."""

    id: str
    cause: str


@dataclass(frozen=True)
class KnowledgeSource:
    """Articles for `ticket-agent kb import ADDRESS`, for the entry point group `ticket_agent.sources`."""

    recognises: Callable[[str], bool]
    read: Callable[[str], Iterable[SourcePage | SkippedPage]]


@cache
def source_extensions() -> Extensions[KnowledgeSource]:
    return load_extensions("ticket_agent.sources", KnowledgeSource)


def read_address(address: str) -> ArticleSet:
    """Read every page before any is stored, so that a source which fails midway changes nothing."""
    sources = source_extensions()
    names = [name for name, source in sources.loaded.items() if _guarded(name, source.recognises, address)]
    if not names:
        unknown = ", and no knowledge source recognises it" if sources.loaded else ""
        raise InvalidInput(
            "\n".join([f"There is no file or folder at {address}{unknown}.", *map(str, sources.failures)])
        )
    if len(names) > 1:
        raise InvalidInput(f"The sources {' and '.join(names)} each recognise this address. Leave only one installed.")
    [name], found = names, ArticleSet()

    def read_all(address: str) -> list[Page]:
        pages = [_page(name, given) for given in islice(sources.loaded[name].read(address), MOST_PAGES + 1)]
        if len(pages) > MOST_PAGES:
            raise TooLarge(f"It has more than {MOST_PAGES:,} pages.")
        return pages

    gather_pages(found, _guarded(name, read_all, address))
    if not found.articles:
        refuse_all([f"{one.place}: {one.cause}" for one in found.skipped])
        raise InvalidInput(f"The source {name} found no articles at this address.")
    return found


def _guarded[Result](name: str, function: Callable[[str], Result], address: str) -> Result:
    try:
        return function(address)
    except (Exception, SystemExit) as error:
        if not isinstance(error, Refusal):
            log_failure(log, f"The source {name} failed", error)
        raise InvalidInput(f"The source {name} failed, so nothing was imported: {describe_error(error)}") from None


def _page(name: str, given: SourcePage | SkippedPage) -> Page:
    """A page is read like a row of an export. The source's name stands for the address, which may hold a secret."""
    if not isinstance(given, SourcePage | SkippedPage):
        raise InvalidInput(f"It gave a {type(given).__name__}, and must give SourcePage or SkippedPage.")
    if isinstance(given, SkippedPage):
        cause = given.cause or "It could not be read."
    else:
        try:
            return page_from_fields(
                name, {key: str(value) for key, value in asdict(given).items() if value is not None}
            )
        except Refusal as refusal:
            cause = str(refusal)
    id = " ".join(str(given.id).split())
    return Page(name, f"{name}, {id}", id, id, cause=one_line(cause))
