"""Proposing categories from the sections in which articles are filed, and accepting them."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from ticket_agent.assistant.policy import describe_category
from ticket_agent.base.errors import Conflict
from ticket_agent.knowledge.articles import IS_CURRENT
from ticket_agent.knowledge.saving import Change, log_changes, refile_articles
from ticket_agent.knowledge.search.index import ARTICLES_LOCK
from ticket_agent.knowledge.triage.categories import renamed_categories, spelling_key
from ticket_agent.storage.accounts.roles import Actor
from ticket_agent.storage.database import Database
from ticket_agent.storage.models.articles import ArticleHead, ArticleVersion, RenamedCategory
from ticket_agent.storage.models.triage import Category

MOST_PROPOSALS = 100
TITLES_SHOWN = 4


@dataclass(frozen=True)
class Proposal:
    section: str
    articles: list[str]
    description: str


def propose_categories(session: Session) -> list[Proposal]:
    """Propose a category for each section that is not one already, largest section first."""
    taken = {spelling_key(name) for name in session.scalars(select(Category.name))}
    filed = select(ArticleVersion.article_id, ArticleVersion.title, ArticleVersion.category, ArticleVersion.section)
    published = filed.join(ArticleHead, IS_CURRENT).where(ArticleVersion.status == "published")
    groups = defaultdict(list)
    for article in session.execute(published.order_by(ArticleVersion.article_id)):
        labels = [label for label in (article.category, article.section) if label]
        if labels and taken.isdisjoint(map(spelling_key, labels)):
            groups[spelling_key(labels[0])].append((labels[0], article))
    return [
        Proposal(
            " ".join(group[0][0].split()),
            [article.article_id for _, article in group],
            "; ".join(article.title[:100] for _, article in group[:TITLES_SHOWN]),
        )
        for group in sorted(groups.values(), key=len, reverse=True)[:MOST_PROPOSALS]
    ]


@dataclass(frozen=True)
class AcceptedProposals:
    added: list[str]
    # Categories that existed already. Their priority, description and policy are left as they were.
    joined: list[str]


def accept_proposals(database: Database, actor: Actor, accepted: Mapping[str, tuple[str, str]]) -> AcceptedProposals:
    """Create categories from `accepted`, which maps each section to the name and description that the admin typed.

    Sections with the same name become one category. A renamed section's articles are filed under the new name, now and
    in later imports.
    """
    actor.require("admin")
    with database.exclusively(ARTICLES_LOCK), database.transaction() as session:
        existing = {spelling_key(name): name for name in session.scalars(select(Category.name))}
        wanted = _not_yet_filed(accepted, existing | renamed_categories(session))
        descriptions = defaultdict(list)
        for name, description in wanted.values():
            descriptions[spelling_key(name)].append(description.strip())
        names, result = dict(existing), AcceptedProposals([], [])
        for name, _ in wanted.values():
            if (key := spelling_key(name)) not in names:
                description = "; ".join(filter(None, descriptions[key]))[:1000]
                names[key] = describe_category(session, actor, name, description, "normal").name
                result.added.append(names[key])
        result.joined.extend(existing[key] for key in descriptions if key in existing)
        chosen = {spelling_key(section): names[spelling_key(name)] for section, (name, _) in wanted.items()}
        changes = _rename(session, {key: name for key, name in chosen.items() if key != spelling_key(name)})
    log_changes(database, actor.name, changes)
    return result


def _not_yet_filed(accepted: Mapping[str, tuple[str, str]], decided: Mapping[str, str]) -> dict[str, tuple[str, str]]:
    """Skip sections that are already filed as asked, as after a second click. Refuse those filed differently."""
    for section, (name, _) in accepted.items():
        if spelling_key(category := decided.get(spelling_key(section), name)) != spelling_key(name):
            raise Conflict(
                f"Someone else filed {section} under {category} while your page was open, so nothing was saved. "
                "Untick it, or reload."
            )
    return {section: typed for section, typed in accepted.items() if spelling_key(section) not in decided}


def _rename(session: Session, renamed: Mapping[str, str]) -> list[Change]:
    session.add_all(RenamedCategory(key=key, category=name) for key, name in renamed.items())
    label = func.coalesce(ArticleVersion.category, ArticleVersion.section, "")
    filed = session.execute(select(ArticleVersion.article_id, label).join(ArticleHead, IS_CURRENT))
    return refile_articles(
        session, {id: renamed[key] for id, label in filed if (key := spelling_key(label)) in renamed}
    )
