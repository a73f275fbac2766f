"""Gathering the articles of a folder or a file. A page that cannot be used is noted with its cause, and skipped."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from ticket_agent.base.errors import InvalidInput, Refusal
from ticket_agent.knowledge.articles import Article
from ticket_agent.knowledge.importing.pages import READERS, SUFFIXES, Page, read_pages, refuse_all

# The folders in which a static site generator keeps its templates and packages.
_GENERATOR_FOLDER = re.compile(r"/(?:_layouts|_includes|node_modules|vendor/bundle)/")


@dataclass(frozen=True)
class Skipped:
    place: str
    cause: str

    def __str__(self) -> str:
        return f"{self.place}: {self.cause}"


@dataclass
class ArticleSet:
    articles: list[Article] = field(default_factory=list)
    # The page that each article was read from, by the article's id.
    pages: dict[str, Page] = field(default_factory=dict)
    skipped: list[Skipped] = field(default_factory=list)
    # The ids of skipped pages, and the files that could not be read far enough to learn theirs.
    skipped_ids: set[str] = field(default_factory=set)
    unread_files: set[str] = field(default_factory=set)
    # Files that were not read, because their type holds no articles.
    other_files: list[Path] = field(default_factory=list)

    def may_hold(self, id: str, file: str | None) -> bool:
        """Whether a stored article, last imported from `file`, may be among what was skipped."""
        if id in self.skipped_ids:
            return True
        # The last import may have started in a folder above or below this one.
        return any(
            file is None or f"/{file}".endswith(f"/{unread}") or unread.endswith(f"/{file}")
            for unread in self.unread_files
        )


def read_articles(path: Path, mapping: Mapping[str, str] | None = None) -> ArticleSet:
    """Reads a folder or a file. Raises a `Refusal`, with every cause, only if no article in it is usable."""
    if not path.exists():
        raise InvalidInput(f"There is no file or folder at {path}.")
    source, pages = ArticleSet(), []
    root = path if path.is_dir() else path.parent
    for file in _files_in(path, source) if path.is_dir() else [path]:
        relative = file.relative_to(root).as_posix()
        if file.suffix.lower() not in SUFFIXES:
            source.other_files.append(file)
            continue
        try:
            pages += read_pages(root, relative, mapping or {})
        except Refusal as refusal:
            if file == path:
                raise
            source.unread_files.add(relative)
            source.skipped.append(Skipped(relative, _cause(refusal, file)))
            if file.suffix.lower() in READERS:
                # The page still takes its id, or a page of the same name in another folder would get a new id.
                pages.append(Page(relative, relative, file.stem, relative.removesuffix(file.suffix)))
    gather_pages(source, pages)
    source.skipped.sort(key=lambda skipped: skipped.place.partition(", ")[0])
    if not source.articles:
        refuse_all([f"{root}/{skipped}" for skipped in source.skipped])
        raise InvalidInput(f"{path} holds no articles. These kinds are read: {' '.join(SUFFIXES)}")
    return source


def gather_pages(source: ArticleSet, pages: list[Page]) -> None:
    uses = Counter(page.id for page in pages)
    by_id = defaultdict(list)
    for page in pages:
        by_id[page.id if uses[page.id] == 1 else page.longer_id].append(page)
    for id, same_id in by_id.items():
        source.skipped += [Skipped(page.place, page.cause) for page in same_id if page.cause]
        usable = [page for page in same_id if page.article]
        # Exports that are fetched page by page can overlap, so an exact repeat is harmless.
        if len({page.article for page in usable}) != 1:
            source.skipped_ids.add(id)
            source.skipped += [Skipped(page.place, f"Another page has the id {page.id!r} too.") for page in usable]
            continue
        page = usable[0]
        assert page.article
        try:
            source.articles.append(replace(page.article, id=id))
            source.pages[id] = page
        except Refusal as refusal:
            source.skipped.append(Skipped(page.place, str(refusal)))


def _files_in(folder: Path, source: ArticleSet) -> Iterator[Path]:
    files = [file for file in sorted(folder.rglob("*")) if file.is_file() and not _is_litter(file.relative_to(folder))]
    # Where a repository keeps its pages in folders, README, LICENSE and the like are about the repository.
    is_repository = any(folder.glob(".git*")) and any(file.parent != folder for file in files if file.suffix == ".md")
    generator_folders: set[str] = set()
    for file in files:
        relative = f"/{file.relative_to(folder).as_posix()}"
        if inside := _GENERATOR_FOLDER.search(relative):
            generator_folders.add(relative[1 : inside.end()])
        elif is_repository and file.parent == folder and file.stem.isupper() and file.stem not in ("FAQ", "FAQS"):
            source.skipped.append(Skipped(file.name, "It is about the repository. Import it by name if you want it."))
        elif file.name == "robots.txt":
            source.other_files.append(file)
        else:
            yield file
    source.skipped += [
        Skipped(name, "The folder holds a site's templates or packages.") for name in sorted(generator_folders)
    ]


def _is_litter(relative: Path) -> bool:
    """Whether the file is one that an editor, version control or an archiver left behind."""
    return any(part.startswith((".", "~$", "__MACOSX")) for part in relative.parts)


def _cause(refusal: Refusal, file: Path) -> str:
    """The refusal's message on one line, without the file's name, which the report gives anyway."""
    cause = " ".join(line.removeprefix(str(file)).lstrip(":, ") for line in str(refusal).splitlines()[:3])
    return cause[:1].upper() + cause[1:]
