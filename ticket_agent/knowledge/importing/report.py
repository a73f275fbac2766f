"""The report of an import, which the command line and the console both show."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from ticket_agent.base.text.cleaning import storable
from ticket_agent.base.text.plurals import counted
from ticket_agent.knowledge.articles import Article
from ticket_agent.knowledge.importing.importer import ImportSummary
from ticket_agent.knowledge.saving import Change
from ticket_agent.storage.models.articles import UploadReport

LINES_KEPT = 500


@dataclass(frozen=True)
class Section:
    heading: str
    lines: Sequence[str]
    # Names the command-line option that would treat these articles differently.
    option: str = ""


def headline(summary: ImportSummary, *, dry_run: bool = False) -> str:
    statuses = Counter(change.article.status for change in summary.changes if not change.before)
    held_back = ", ".join(f"{statuses[status]:,} {status}" for status in sorted(statuses.keys() - {"published"}))
    withdrawn, overwritten = _withdrawn_and_overwritten(summary)
    return (
        f"{'Dry run, nothing saved' if dry_run else 'Imported'}: "
        f"{statuses.total():,} new{f' ({held_back})' if held_back else ''}, "
        f"{len(overwritten):,} changed, {summary.unchanged:,} unchanged, {len(withdrawn):,} withdrawn"
        f"{f', {len(summary.source.skipped):,} skipped' if summary.source.skipped else ''}."
    )


def sections(summary: ImportSummary, *, dry_run: bool = False) -> list[Section]:
    source, (withdrawn, overwritten) = summary.source, _withdrawn_and_overwritten(summary)
    now_internal = [one for one in summary.changes if one.article.status == "internal" and "status" in one.fields]
    causes = Counter(filter(None, (source.pages[change.article.id].why_internal for change in now_internal)))
    kinds = Counter(file.suffix.lower() or "with no ending" for file in source.other_files)
    internal_lines = [f"{counted(count, 'article')}, because {cause}" for cause, count in causes.most_common()]
    other_files = [", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common())] if kinds else []
    overwrite, withdraw = ("Would overwrite", "Would withdraw") if dry_run else ("Overwritten", "Withdrawn")
    missing, left_withdrawn = _titles(summary.missing), _titles(summary.left_withdrawn)
    found = [
        Section("Internal, so kept out of replies until you publish them", internal_lines),
        Section("Skipped (what is stored for them is left as it is)", list(map(str, source.skipped))),
        Section(f"{overwrite} (earlier versions are kept)", [_describe(change) for change in overwritten]),
        Section(withdraw, _titles(change.article for change in withdrawn)),
        Section("Stored but not in this source, and left as they are", missing, "--withdraw-missing withdraws them"),
        Section("Withdrawn earlier and unchanged, so left withdrawn", left_withdrawn, "--restore brings them back"),
        Section("Left internal or a draft, until you publish them", _titles(summary.left_unpublished)),
        Section(
            "Left published as staff chose, though the source marks them otherwise", _titles(summary.left_published)
        ),
        Section("Not read, as no kind of file that holds articles", other_files),
    ]
    return [section for section in found if section.lines]


def save_upload_report(session: Session, summary: ImportSummary) -> None:
    kept = [
        {"heading": one.heading, "count": len(one.lines), "lines": list(map(storable, one.lines[:LINES_KEPT]))}
        for one in sections(summary)
    ]
    session.execute(delete(UploadReport))
    session.add(UploadReport(headline=headline(summary), listings=kept))


def last_upload(session: Session) -> UploadReport | None:
    return session.scalar(select(UploadReport).order_by(UploadReport.id.desc()))


def _withdrawn_and_overwritten(summary: ImportSummary) -> tuple[list[Change], list[Change]]:
    changes = [change for change in summary.changes if change.before]
    return (
        [change for change in changes if change.article.status == "withdrawn"],
        [change for change in changes if change.article.status != "withdrawn"],
    )


def _titles(articles: Iterable[Article]) -> list[str]:
    return [f"{article.id}: {article.title}" for article in articles]


def _describe(change: Change) -> str:
    parts = [
        f"{change.before.status} → {change.article.status}" if name == "status" and change.before else name
        for name in change.fields
    ]
    return f"{change.article.id}, version {change.version}: {', '.join(parts)}"
