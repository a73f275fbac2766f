"""Settings come from `TICKET_AGENT_*` variables, then from files in the home folder."""

import base64
import fcntl
import ipaddress
import os
import re
import shlex
from collections.abc import Callable
from email.utils import parseaddr
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args
from urllib.parse import urlsplit

import platformdirs
from pydantic import AfterValidator, Field, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from ticket_agent.base.config_files import read_variables
from ticket_agent.base.disk import full_disk_notice
from ticket_agent.base.errors import InvalidInput

PREFIX = "TICKET_AGENT_"
SETTINGS_FILE = "settings.env"
TOOLS_FILE = "tools.toml"
# Written by `up` while it runs, so that other commands reach the same servers with the same settings.
RUNNING_FILE = "running.env"

# Celery's queues. Each worker takes all of them, unless it is told otherwise.
Queue = Literal["tickets", "decisions", "delivery", "mail", "background"]
QUEUES: tuple[Queue, ...] = get_args(Queue)


def _http_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("must be an address that starts with http:// or https://")
    return url


def _whole_site(url: str) -> str:
    if urlsplit(url).path.strip("/"):
        raise ValueError("must have a host of its own, with no path")
    return url


def _networks(listed: str) -> str:
    """The server would take a mistyped one for a name, and trust nobody in silence."""
    return ",".join(str(ipaddress.ip_network(one, strict=False)) for one in listed.replace(",", " ").split())


def checked_queues(listed: str) -> str:
    names = listed.lower().replace(",", " ").split()
    if not names or not set(names) <= set(QUEUES):
        raise ValueError(f"must be one or more of {', '.join(QUEUES)}, separated by commas")
    return ",".join(names)


def _signing_secret(secret: SecretStr) -> SecretStr:
    encoded = secret.get_secret_value().removeprefix("whsec_")
    try:
        key = base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        key = b""
    if len(key) < 16:
        raise ValueError(
            "must be whsec_ and a random key in base64; make one with: echo whsec_$(openssl rand -base64 32)"
        )
    return secret


HttpUrl = Annotated[str, AfterValidator(_http_url)]
SigningSecret = Annotated[SecretStr, AfterValidator(_signing_secret)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, extra="ignore", frozen=True)

    home: Path
    public_url: Annotated[HttpUrl, AfterValidator(_whole_site)] | None = None
    trusted_proxies: Annotated[str, AfterValidator(_networks)] = "127.0.0.1,::1"

    database_url: str | None = Field(None, repr=False)
    redis_url: str | None = Field(None, repr=False)
    chroma_url: HttpUrl | None = None

    model: str | None = None
    model_base_url: HttpUrl | None = None
    model_api_key: SecretStr | None = None
    model_timeout: float = Field(60, gt=0)
    model_input_price: float = Field(0, ge=0)
    model_output_price: float = Field(0, ge=0)
    backup_model: str | None = None
    backup_model_base_url: HttpUrl | None = None
    backup_model_api_key: SecretStr | None = None

    encoder: str = "Xenova/all-MiniLM-L6-v2"
    encoder_base_url: HttpUrl | None = None
    encoder_api_key: SecretStr | None = None

    tools_file: Path | None = None

    webhook_secret: SigningSecret | None = None
    reply_url: HttpUrl | None = Field(None, repr=False)
    reply_secret: SigningSecret | None = None

    imap_url: str | None = Field(None, repr=False)
    imap_password: SecretStr | None = None
    smtp_url: str | None = Field(None, repr=False)
    smtp_password: SecretStr | None = None
    mail_from: str | None = None
    mail_signature: str = ""
    mail_relays: str = ""
    mail_ca_file: Path | None = None
    mail_poll_seconds: float = Field(15, gt=0)
    mail_oauth_token_url: HttpUrl | None = None
    mail_oauth_client_id: str | None = None
    mail_oauth_client_secret: SecretStr | None = None
    mail_oauth_refresh_token: SecretStr | None = None
    mail_oauth_scope: str = ""
    mailgun_signing_key: SecretStr | None = None

    chatwoot_url: HttpUrl | None = None
    chatwoot_token: SecretStr | None = None
    chatwoot_secret: SecretStr | None = None
    chatwoot_mode: Literal["reply", "notes"] = "reply"

    slack_url: HttpUrl | None = Field(None, repr=False)
    alert_url: HttpUrl | None = Field(None, repr=False)

    workers: int = Field(min(os.cpu_count() or 1, 2), ge=1)
    queues: Annotated[str, AfterValidator(checked_queues)] = ",".join(QUEUES)
    runs_in_flight: int = Field(200, ge=1)
    run_deadline: float = Field(360, gt=0)
    lease_seconds: float = Field(15, gt=0)
    settle_seconds: float = Field(3, ge=0)
    undo_seconds: float = Field(10, ge=0)
    watch_seconds: float = Field(10, gt=0)

    backup_folder: Path | None = None
    backup_days: int = Field(7, ge=1, le=36_500)
    retention_days: int | None = Field(None, ge=1, le=36_500)

    # What `up` tells its children and other commands: its pid, and the settings that no file can change.
    up_process: int | None = Field(None, gt=1)
    from_environment: str = ""
    private_database: bool = False

    @model_validator(mode="after")
    def _mail_can_work(self) -> Self:
        """Refused at the start, a mistake here cannot stop a worker that has other channels to serve."""
        if (self.smtp_url or self.mail_from) and not re.fullmatch(
            r"[^@\s]+@[\w.-]+", parseaddr(self.mail_from or "")[1]
        ):
            raise InvalidInput(
                f"{PREFIX}MAIL_FROM must be the address that replies come from, such as: Shop <help@example.org>"
            )
        if self.imap_url or self.smtp_url:
            from ticket_agent.base.mail.accounts import MailServer
            from ticket_agent.base.mail.oauth import OAuth

            has_oauth = self.mail_oauth_token_url and self.mail_oauth_client_id
            oauth = OAuth(str(self.mail_oauth_token_url), str(self.mail_oauth_client_id)) if has_oauth else None
            if self.imap_url:
                MailServer.from_url(
                    self.imap_url, "imap", password=plain(self.imap_password), oauth=oauth, ca_file=self.mail_ca_file
                )
            if self.smtp_url:
                MailServer.from_url(
                    self.smtp_url, "smtp", password=plain(self.smtp_password), oauth=oauth, ca_file=self.mail_ca_file
                )
        return self

    @property
    def secrets(self) -> set[str]:
        """What must not be logged. Slack's address is a secret as a whole, and others may hold a password."""
        found = {plain(value) for _, value in self if isinstance(value, SecretStr)}
        urls = [value for name, value in self if name.endswith("_url") and value]
        found |= {password for url in urls for password in re.findall(r"://[^:/]*:([^/]+)@", url)}
        return {secret for secret in (*found, self.slack_url or "") if len(secret) >= 8}

    @property
    def worker_queues(self) -> list[Queue]:
        return [queue for queue in QUEUES if queue in self.queues.split(",")]

    def link(self, path: str) -> str:
        return (self.public_url or "http://127.0.0.1:8000").rstrip("/") + path


def plain(secret: SecretStr | None) -> str:
    return secret.get_secret_value() if secret else ""


def find_home(*, demo: bool = False) -> Path:
    """The demo has a default home of its own, so that trying it never touches a real installation."""
    chosen = os.environ.get(f"{PREFIX}HOME") or platformdirs.user_data_dir(f"ticket-agent{'-demo' if demo else ''}")
    return Path(chosen).expanduser().resolve()


def why_nothing_runs(home: Path) -> str:
    if _is_held((demo := find_home(demo=True)) / RUNNING_FILE):
        remedy = f"The demo is, and you reach it with: export {PREFIX}HOME={shlex.quote(str(demo))}"
    else:
        remedy = f"Start `ticket-agent up` first, or set {PREFIX}HOME to the home of the one that runs."
    return f"Nothing is running in {home}. {full_disk_notice(home) or remedy}"


def load_settings(home: Path | None = None, *, join_running: bool = True) -> Settings:
    home = home or find_home()
    files = [home / SETTINGS_FILE]
    if join_running and _is_held(home / RUNNING_FILE):
        files.append(home / RUNNING_FILE)
    written = {name: value for file in files for name, value in read_variables(file).items() if value}
    # Arguments would win over the environment, so what the environment sets is left out.
    names = written.keys() - {name.upper() for name, value in os.environ.items() if value}
    variables = {field: PREFIX + field.upper() for field in Settings.model_fields}
    values: dict[str, Any] = {field: written[name] for field, name in variables.items() if name in names}
    values["home"] = home
    return checked_settings(lambda: Settings(**values))


def checked_settings(make: Callable[[], Settings]) -> Settings:
    try:
        return make()
    except ValidationError as error:
        problems = (
            f"{PREFIX}{str(problem['loc'][0]).upper()}: {problem['msg'].removeprefix('Value error, ')}"
            for problem in error.errors()
        )
        raise InvalidInput("\n".join(problems)) from None


def _is_held(file: Path) -> bool:
    """`up` locks the file for as long as it lives, so one left behind by kill -9 misleads nobody."""
    try:
        with file.open() as opened:
            fcntl.flock(opened, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False
