"""`ticket-agent doctor`: checking each part of an installation, and saying how to fix what fails."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

import redis

from ticket_agent.assistant.checks.extensions import missing_checks
from ticket_agent.assistant.tools.declarations import load_tools
from ticket_agent.base.errors import Refusal
from ticket_agent.base.logs import describe_error
from ticket_agent.base.settings import PREFIX, SETTINGS_FILE, TOOLS_FILE, Settings, variable_name
from ticket_agent.base.text.encoder import load_encoder
from ticket_agent.channels.connection_test import probe_address
from ticket_agent.channels.registry import channels, check_settings, statuses
from ticket_agent.knowledge.search.chroma import Chroma, ChromaError, NoSuchCollection
from ticket_agent.operations.health.extensions import all_extensions, extension_warnings
from ticket_agent.operations.health.problems import NO_WORKER, DatabaseDisk, can_write, find_problems, full_disk
from ticket_agent.operations.setup.connections import MODEL_SETUP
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
    yield _tried("Secret files", partial(_check_files, settings))
    for kind, extensions in all_extensions().items():
        yield from (CheckResult("ok", f"The {kind} {name}", package) for name, package in extensions.packages.items())
    yield from (CheckResult("FAIL", "Extensions", warning) for warning in extension_warnings())
    try:
        with open_database(settings) as database:
            yield CheckResult("ok", "Postgres")
            yield (migrations := _tried("Migrations", partial(require_current, database)))
            if migrations.status == "ok":
                yield _tried("Postgres's disk", partial(_check_disk, settings, database))
                yield from _services(settings, database)
                yield from _state(settings, database)
    except Refusal as refusal:
        yield CheckResult("FAIL", "Postgres", str(refusal))


def _services(settings: Settings, database: Database) -> Iterator[CheckResult]:
    yield _tried("Redis", partial(_check_redis, settings), "redis_url")
    yield _tried("Chroma", partial(_check_chroma, settings), "chroma_url")
    yield _tried("Encoder", lambda: load_encoder(settings).encode(["Hello"]), "encoder")
    if settings.model:
        names = [field.name for field in MODEL_SETUP.fields]
        yield _tried("Chat model", partial(MODEL_SETUP.test, settings, database), *names)
    for probe in (probe for channel in channels().values() for probe in channel.probes):
        if not probe.settings or settings.text(probe.settings[0]):
            yield _tried(probe.subject, partial(probe.run, settings, database), *probe.settings)
    yield _tried("Tools", partial(_check_tools, settings))


def _state(settings: Settings, database: Database) -> Iterator[CheckResult]:
    with database.reading() as session:
        problems, row = find_problems(session, settings), installation(session)
        known = statuses(settings, read_health(session))
    for status in known.values():
        if status.problem:
            # It may only be waiting for its first message. SMTP alone, for one, is right for alerts or with a provider.
            is_ready = status.can_send and status.is_on(status.channel.inbound)
            yield CheckResult("note" if is_ready else "FAIL", status.channel.title, status.problem)
    for name in missing_checks(row.required_checks):
        remedy = f"Install its package, or run `ticket-agent forget-check {name}`."
        yield CheckResult("FAIL", f"The check {name}", f"This host lacks it, so its workers hold every draft. {remedy}")
    if NO_WORKER not in problems:
        yield CheckResult("ok", "Workers")
    for problem in problems:
        # The model was just probed above. Its problem is only a note, since it lasts until the next ticket succeeds.
        yield CheckResult("note" if problem.name == MODEL else "FAIL", problem.name.capitalize(), str(problem))
    if row.held:
        yield CheckResult("note", "Sending", "It is held back since a restore. `ticket-agent release` lets it go on.")
    if row.shadow:
        yield CheckResult("note", "Sending", "Shadow mode is on, so nothing is sent.")
    if not (alert_channels(settings) or known["email"].can_send):
        remedy = f"Set {PREFIX}SLACK_URL, {PREFIX}ALERT_URL or {PREFIX}SMTP_URL."
        yield CheckResult("note", "Alerts", f"Nobody is told of problems. {remedy}")
    if not settings.private_database:
        remedy = "schedule `ticket-agent backup` or its own backups."
        yield CheckResult("note", "Backups", f"This database is your own, so {remedy}")


def _tried(subject: str, probe: Callable[[], object], *setting_names: str) -> CheckResult:
    """Run the probe. If it fails, the result advises checking these settings."""
    try:
        probe()
    except Exception as error:
        remedy = f"Check {', '.join(map(variable_name, setting_names))}, and the server." if setting_names else ""
        return CheckResult("FAIL", subject, f"{describe_error(error)} {remedy}".strip())
    return CheckResult("ok", subject)


def _check_files(settings: Settings) -> None:
    for name in (SETTINGS_FILE, TOOLS_FILE):
        if (file := settings.home / name).is_file() and file.stat().st_mode & 0o077:
            raise Refusal(f"Others can read {file}. Run: chmod 600 {file}")


def _check_disk(settings: Settings, database: Database) -> None:
    if DatabaseDisk(settings, database).is_full() or not can_write(database):
        raise Refusal(str(full_disk(settings)))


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
