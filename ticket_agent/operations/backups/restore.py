"""Restoring a backup into a new home, without sending again what the original installation has sent since."""

import shutil
import zipfile
from pathlib import Path

from sqlalchemy import delete, func, inspect, select, update
from sqlalchemy.orm import Session

from ticket_agent.base.config_files import decode_config, read_variables, variables_in
from ticket_agent.base.errors import Conflict
from ticket_agent.base.reasons import Why
from ticket_agent.base.settings import PREFIX, SETTINGS_FILE, TOOLS_FILE, Settings
from ticket_agent.channels.registry import dropping_repeats
from ticket_agent.operations.backups.archive import Manifest, load_dump, new_private_file, open_archive
from ticket_agent.operations.stack.connect import open_database
from ticket_agent.operations.stack.home import RESTORING_FILE, claim_home, write_settings
from ticket_agent.operations.stack.processes import Supervisor
from ticket_agent.operations.stack.servers import start_servers
from ticket_agent.review.going_live import mark_unanswered
from ticket_agent.storage import audit
from ticket_agent.storage.accounts.roles import COMMAND_LINE
from ticket_agent.storage.database import Database
from ticket_agent.storage.installation import announce_change
from ticket_agent.storage.migrations import migrate
from ticket_agent.storage.models.accounts import SignIn, SignInLink
from ticket_agent.storage.models.installation import Installation
from ticket_agent.storage.models.outbox import OutboxItem
from ticket_agent.storage.models.runs import Run, WorkerPresence
from ticket_agent.storage.models.tickets import IS_OPEN, Ticket
from ticket_agent.storage.types import Hold
from ticket_agent.tickets import transitions
from ticket_agent.tickets.outbox.enqueue import queue_action
from ticket_agent.tickets.outbox.undelivered import abandon, in_doubt_reason

# These settings are not restored, because the copy would then use the original's servers and backup folder.
_HOST_SPECIFIC = [PREFIX + name for name in ("DATABASE_URL", "REDIS_URL", "CHROMA_URL", "BACKUP_FOLDER")]


def restore(settings: Settings, path: Path) -> Manifest:
    """A marker file makes `up` refuse the home until the restore is complete, so the copy never runs unheld."""
    home, unfinished = settings.home, settings.home / RESTORING_FILE
    with open_archive(path) as (archive, manifest), claim_home(home):
        if unfinished.exists():
            shutil.rmtree(home / "postgres", ignore_errors=True)
        if (home / "postgres").exists():
            raise Conflict(f"{home} holds an installation. Set {PREFIX}HOME to a new folder.")
        supervisor = Supervisor(home, print)
        try:
            if not settings.database_url:
                unfinished.touch()
            running = start_servers(supervisor, settings, database_only=True)
            with open_database(running) as database:
                if inspect(database.engine).get_table_names():
                    raise Conflict(f"The database at {PREFIX}DATABASE_URL is not empty. Name a new one.")
                unfinished.touch()
                load_dump(running, archive, manifest)
                migrate(database)
                hold_sending(database)
        finally:
            supervisor.stop()
        _restore_files(archive, home)
        if settings.database_url:
            # Otherwise an `up` without this environment variable would start an empty private database.
            write_settings(home / SETTINGS_FILE, {f"{PREFIX}DATABASE_URL": settings.database_url})
        unfinished.unlink()
    return manifest


def _restore_files(archive: zipfile.ZipFile, home: Path) -> None:
    """Add the backup's settings and tools to the new home. Whatever the new home sets already is kept."""
    names = archive.namelist()
    if TOOLS_FILE in names and not (home / TOOLS_FILE).exists():
        with new_private_file(home / TOOLS_FILE) as file:
            file.write(archive.read(TOOLS_FILE))
    if SETTINGS_FILE in names:
        # A value that is not UTF-8 is copied unchanged, and `up` reports it. It should not stop the restore.
        old = variables_in(decode_config(archive.read(SETTINGS_FILE), f"The backup's {SETTINGS_FILE}"))
        own = read_variables(home / SETTINGS_FILE)
        write_settings(home / SETTINGS_FILE, {name: old[name] for name in old if name not in (*own, *_HOST_SPECIFIC)})


CAUSE = "it was on its way when the backup was made"


def hold_sending(database: Database) -> None:
    """Hold all sending, and hand open tickets to staff: the original may have answered them since the backup."""
    with database.transaction() as session:
        session.execute(update(Installation).values(held=True, restored_at=func.now(), backed_up_at=func.now()))
        for table in (SignIn, SignInLink, WorkerPresence):
            session.execute(delete(table))
        session.execute(update(Ticket).where(IS_OPEN).values(told_to_wait=True, unannounced=None))
        mark_unanswered(session, Why.RESTORED())
        _return_decisions(session)
        _mark_outbox_in_doubt(session)
        audit.record(session, "restored", actor=COMMAND_LINE.name)
        announce_change(session)


def _return_decisions(session: Session) -> None:
    """Return to review each approval that the original may have carried out, and that is unsafe to repeat."""
    approved = select(Run, Ticket).join(Ticket).where(Run.decision["action"].as_string() == "approve")
    for run, ticket in session.execute(approved).all():
        if (decision := run.decision) and ("approved_call" in decision or not _is_repeatable(ticket.channel)):
            if "approved_call" in decision:
                queue_action(session, ticket, decision["approved_call"], decision["actor"])
            transitions.note_dropped(session, ticket, decision, Why.RESTORED())
            transitions.return_to_review(session, ticket, Hold(reason=Why.RESTORED(), draft=decision["draft"]))


def _mark_outbox_in_doubt(session: Session) -> None:
    """Treat each pending item as possibly sent. Actions go first, because abandoning one also cancels its reply."""
    pending = select(OutboxItem).filter_by(state="pending").order_by(OutboxItem.kind != "action", OutboxItem.id)
    for item in session.scalars(pending).all():
        if item.state != "pending":
            continue
        ticket = session.get(Ticket, item.ticket_id) if item.ticket_id else None
        # It counts as attempted, so that a new customer message cannot void a reply that may have arrived.
        item.attempts, item.lease, item.may_have_left = max(item.attempts, 1), None, True
        if not _is_repeatable(item.channel):
            item.in_doubt = True
            abandon(session, ticket, item, in_doubt_reason(item, CAUSE))


def _is_repeatable(channel: str) -> bool:
    """Whether a repeat is harmless. A reply's id is derived from its ticket and text, so its receiver can drop it."""
    return channel in (*dropping_repeats(), "demo", "polling")
