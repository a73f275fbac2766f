"""`ticket-agent doctor`: checking each part of an installation, and saying how to fix what fails."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

import redis

from ticket_agent.assistant.tools.declarations import load_tools
from ticket_agent.base.errors import Refusal
from ticket_agent.base.settings import PREFIX, SETTINGS_FILE, TOOLS_FILE, Settings
from ticket_agent.base.text.encoder import load_encoder
from ticket_agent.channels.connection_test import probe_address
from ticket_agent.channels.registry import channels, check_settings
from ticket_agent.channels.status import statuses
from ticket_agent.knowledge.search.chroma import Chroma, ChromaError, NoSuchCollection
from ticket_agent.operations.health import probes
from ticket_agent.operations.health.disk import DatabaseDisk, can_write
from ticket_agent.operations.health.extensions import all_extensions, extension_warnings
from ticket_agent.operations.health.problems import NO_WORKER, find_problems, full_disk
from ticket_agent.operations.stack.connect import open_database
from ticket_agent.storage.database import Database
from ticket_agent.storage.installation import installation
from ticket_agent.storage.schema import require_current
from ticket_agent.storage.service_health import MODEL, read_health
from ticket_agent.tickets.outbox.enqueue import alert_channels


@dataclass(frozen=True)
class CheckResult:
    status: Literal["ok", "note", "FAIL"]
    subject: str
    text: str = ""


def run_checks(settings: Settings) -> Iterator[CheckResult]:
    check_settings(settings)
    yield _tried("Secret files", partial(_check_files, settings), "")
    for kind, extensions in all_extensions().items():
        yield from (CheckResult("ok", f"The {kind} {name}", package) for name, package in extensions.packages.items())
    yield from (CheckResult("FAIL", "Extensions", warning) for warning in extension_warnings())
    try:
        with open_database(settings) as database:
            yield CheckResult("ok", "Postgres")
            yield (migrations := _tried("Migrations", partial(require_current, database), ""))
            if migrations.status == "ok":
                yield _tried("Postgres's disk", partial(_check_disk, settings, database), "")
                yield from _services(settings, database)
                yield from _state(settings, database)
    except Refusal as refusal:
        yield CheckResult("FAIL", "Postgres", str(refusal))


def _services(settings: Settings, database: Database) -> Iterator[CheckResult]:
    """Each with the probe, and the settings that it depends on."""
    checks: list[tuple[str, object, Callable[[], object], str]] = [
        ("Redis", True, partial(_check_redis, settings), "REDIS_URL"),
        ("Chroma", True, partial(_check_chroma, settings), "CHROMA_URL"),
        ("Encoder", True, lambda: load_encoder(settings).encode(["Hello"]), "ENCODER"),
        ("Chat model", settings.model, partial(probes.probe_model, settings), "MODEL MODEL_BASE_URL MODEL_API_KEY"),
    ]
    for probe in (probe for channel in channels().values() for probe in channel.probes):
        first, names = settings.text(probe.settings[0]), " ".join(probe.settings).upper()
        checks.append((probe.subject, first, partial(probe.run, settings, database), names))
    for subject, is_set_up, run, names in checks:
        if is_set_up:
            yield _tried(subject, run, f"Check {', '.join(PREFIX + name for name in names.split())}, and the server.")
    yield _tried("Tools", partial(_check_tools, settings), "")


def _state(settings: Settings, database: Database) -> Iterator[CheckResult]:
    with database.reading() as session:
        problems, row = find_problems(session, settings), installation(session)
        known = statuses(settings, read_health(session))
    for status in known.values():
        if status.problem:
            # It may only be waiting for its first message. SMTP alone, for one, is right for alerts or with a provider.
            is_ready = status.can_send and status.is_on(status.channel.inbound)
            yield CheckResult("note" if is_ready else "FAIL", status.channel.title, status.problem)
    if NO_WORKER not in problems:
        yield CheckResult("ok", "Workers")
    for problem in problems:
        # The model was just probed above. Its problem is only a note, since it lasts until the next ticket succeeds.
        yield CheckResult(
            "note" if problem.name == MODEL else "FAIL", problem.name.capitalize(), f"{problem.text} {problem.remedy}"
        )
    notes = {
        "It is held back since a restore. `ticket-agent release` lets it go on.": ("Sending", row.held),
        "Shadow mode is on, so nothing is sent.": ("Sending", row.shadow),
        f"Nobody is told of problems. Set {PREFIX}SLACK_URL, {PREFIX}ALERT_URL or {PREFIX}SMTP_URL.": (
            "Alerts",
            not (alert_channels(settings) or known["email"].can_send),
        ),
        "This database is your own, so schedule `ticket-agent backup` or its own backups.": (
            "Backups",
            not settings.private_database,
        ),
    }
    yield from (CheckResult("note", subject, text) for text, (subject, applies) in notes.items() if applies)


def _tried(subject: str, probe: Callable[[], object], remedy: str) -> CheckResult:
    try:
        probe()
    except Refusal as refusal:
        return CheckResult("FAIL", subject, f"{refusal} {remedy}".strip())
    return CheckResult("ok", subject)


def _check_files(settings: Settings) -> None:
    for name in (SETTINGS_FILE, TOOLS_FILE):
        if (file := settings.home / name).is_file() and file.stat().st_mode & 0o077:
            raise Refusal(f"Others can read {file}. Run: chmod 600 {file}")


def _check_disk(settings: Settings, database: Database) -> None:
    if DatabaseDisk(settings, database).is_full() or not can_write(database):
        problem = full_disk(settings)
        raise Refusal(f"{problem.text} {problem.remedy}")


def _check_redis(settings: Settings) -> None:
    try:
        with redis.Redis.from_url(settings.redis_url or "", socket_timeout=5, socket_connect_timeout=5) as client:
            client.ping()
    except (redis.RedisError, ValueError) as error:
        raise Refusal(f"Redis does not answer ({type(error).__name__}), so each step waits up to a second.") from None


def _check_chroma(settings: Settings) -> None:
    try:
        Chroma(settings.chroma_url or "").find("doctor")
    except NoSuchCollection:
        pass
    except ChromaError as error:
        raise Refusal(f"{error} Nothing is sent without review meanwhile.") from None


def _check_tools(settings: Settings) -> None:
    tools = load_tools(settings)
    for tool in (*tools.lookups.values(), *tools.actions.values()):
        try:
            if tool.url:
                probe_address(tool.url)
        except Refusal as refusal:
            raise Refusal(f"{tool.name}: {refusal} Check its url, and the server.") from None
