"""Creating, importing and listing categories, and matching the different spellings of their names."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import cast, get_args

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from ticket_agent.base.errors import InvalidInput
from ticket_agent.base.tables import Row, read_table
from ticket_agent.base.text.normalization import normalize
from ticket_agent.storage.installation import announce_change
from ticket_agent.storage.models.articles import RenamedCategory
from ticket_agent.storage.models.triage import Category, Example, Priority

MAX_NAME_LENGTH = 100
MAX_CATEGORIES = 1000


@dataclass(frozen=True)
class CategoryImport:
    added: int
    changed: int


def spelling_key(name: str) -> str:
    """A key that is equal for names that differ only in case, spacing or a closing full stop."""
    key = "".join(normalize("NFKC", name).casefold().split())
    return key.rstrip(".。") or key


def category_name(path: Path, row: Row, column: str) -> str:
    name = " ".join(row.values[column].split())
    if len(name) > MAX_NAME_LENGTH:
        raise InvalidInput(
            f"{path}: {row.place}: the category is longer than {MAX_NAME_LENGTH} characters. Is it in the right column?"
        )
    return name


def first_spellings(names: Iterable[str]) -> dict[str, str]:
    """Each category's name as it was first written, by its `spelling_key`."""
    spellings: dict[str, str] = {}
    for name in names:
        spellings.setdefault(spelling_key(name), name)
    if len(spellings) > MAX_CATEGORIES:
        raise InvalidInput(
            f"That makes {len(spellings):,} categories, and the limit is {MAX_CATEGORIES:,}. "
            "Does the category column hold something else?"
        )
    return spellings


def ensure_categories(session: Session, names: Iterable[str]) -> dict[str, Category]:
    """Creates the missing categories, with the `review` policy. Returns all categories by their `spelling_key`."""
    categories = {spelling_key(category.name): category for category in session.scalars(select(Category))}
    for key, name in first_spellings([*(category.name for category in categories.values()), *names]).items():
        if key not in categories:
            categories[key] = Category(name=name)
            session.add(categories[key])
            # If an earlier category was renamed from this name, the name now means the new category instead.
            session.execute(delete(RenamedCategory).filter_by(key=key))
    session.flush()
    return categories


def renamed_categories(session: Session) -> dict[str, str]:
    """The current name of each category that the set-up renamed or merged, by the `spelling_key` of its old name."""
    return {one.key: one.category for one in session.scalars(select(RenamedCategory))}


def import_categories(session: Session, path: Path, mapping: Mapping[str, str] | None = None) -> CategoryImport:
    """Adds and updates from a table of `name,description,priority`. Empty cells and policies are left as they are."""
    rows: dict[str, Row] = {}
    for row in read_table(path, ["name"], ["description", "priority"], mapping, {"name": ["category"]}):
        if not (key := spelling_key(category_name(path, row, "name"))):
            raise InvalidInput(f"{path}: {row.place}: the name is empty.")
        if _settings(path, rows.setdefault(key, row)) != _settings(path, row):
            raise InvalidInput(f"{path}: {row.place}: this category is described differently in {rows[key].place}.")

    existing = set(session.scalars(select(Category.name)))
    categories = ensure_categories(session, (category_name(path, row, "name") for row in rows.values()))
    changed = 0
    for key, row in rows.items():
        category = categories[key]
        description, priority = _settings(path, row)
        category.description = description or category.description
        category.priority = priority or category.priority
        changed += category.name in existing and session.is_modified(category)
    session.flush()
    announce_change(session)
    return CategoryImport(added=len(categories) - len(existing), changed=changed)


def list_categories(session: Session) -> list[tuple[Category, int]]:
    """Each category with its number of examples."""
    counted = select(Category, func.count(Example.id)).outerjoin(Example).group_by(Category.name)
    return list(session.execute(counted.order_by(Category.name)))


def _settings(path: Path, row: Row) -> tuple[str, Priority | None]:
    priority = spelling_key(row.values["priority"])
    if priority and priority not in get_args(Priority):
        raise InvalidInput(f"{path}: {row.place}: the priority must be one of {', '.join(get_args(Priority))}.")
    return row.values["description"], cast(Priority, priority) if priority else None
