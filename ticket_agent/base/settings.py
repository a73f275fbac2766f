"""Settings come from `TICKET_AGENT_*` variables, then from files in the home folder."""

import base64
import fcntl
import ipaddress
import os
import re
import shlex
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self, cast, get_args
from urllib.parse import urlsplit

import platformdirs
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, SecretStr, ValidationError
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
    """Uvicorn would take a mistyped network for a host name, and silently trust no proxy."""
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
    """The engine's settings. Every other variable is kept as an extra field, for a `ChannelSettings` to read."""

    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, extra="allow", frozen=True)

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

    # The webhook shares these with the API and the alerts. Other channels' settings are in their own folders.
    webhook_secret: SigningSecret | None = None
    reply_url: HttpUrl | None = Field(None, repr=False)
    reply_secret: SigningSecret | None = None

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

    # `up` sets these for its children and for other commands. They are its pid, the names of the settings that its
    # environment fixes, and whether it runs Postgres itself.
    up_process: int | None = Field(None, gt=1)
    from_environment: str = ""
    private_database: bool = False

    def text(self, name: str) -> str:
        """A setting's value as its variable would hold it, or "" if it has none. It may be a channel's setting."""
        value = getattr(self, name) if name in Settings.model_fields else (self.model_extra or {}).get(name)
        return plain(value) if value is None or isinstance(value, SecretStr) else str(value)

    def changed(self, values: Mapping[str, str]) -> Settings:
        """A validated copy with these values. An empty value unsets its setting."""
        return validate_settings(Settings, dict(iter(self)) | {name: value or None for name, value in values.items()})

    def __repr_args__(self) -> Iterable[tuple[str | None, Any]]:
        # The extra fields are left out, because any of them may be a channel's secret.
        return [(name, value) for name, value in super().__repr_args__() if name in Settings.model_fields]

    @property
    def worker_queues(self) -> list[Queue]:
        return [queue for queue in QUEUES if queue in self.queues.split(",")]

    def link(self, path: str) -> str:
        return (self.public_url or "http://127.0.0.1:8000").rstrip("/") + path


class ChannelSettings(BaseModel):
    """The base of a channel's settings. A field `sms_url` is read from `TICKET_AGENT_SMS_URL`, and needs a default.

    The logs hide each SecretStr, and the password in each field whose name ends in `_url`.
    """

    model_config = ConfigDict(frozen=True)

    @classmethod
    def of(cls, settings: Settings) -> Self:
        """Raises InvalidInput, which names the variable, if a value is wrong."""
        return cast(Self, _channel_settings(cls, settings))


@lru_cache
def _channel_settings(model: type[ChannelSettings], settings: Settings) -> ChannelSettings:
    return validate_settings(model, {name: text for name in model.model_fields if (text := settings.text(name))})


def secrets_of(settings: Settings | ChannelSettings) -> set[str]:
    found = {plain(value) for _, value in settings if isinstance(value, SecretStr)}
    urls = [str(value) for name, value in settings if name.endswith("_url") and value]
    found |= {password for url in urls for password in re.findall(r"://[^:/]*:([^/]+)@", url)}
    # Hiding a very short secret would garble ordinary words.
    return {secret for secret in found if len(secret) >= 8}


def variable_name(setting: str) -> str:
    return PREFIX + setting.upper()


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
    # A later source wins over an earlier one.
    values = {
        match[1].lower(): value
        for source in (*map(read_variables, files), os.environ)
        for name, value in source.items()
        if value and (match := re.fullmatch(rf"{PREFIX}([A-Z]\w*)", name.upper(), re.ASCII))
    }
    return validate_settings(Settings, values | {"home": home})


def validate_settings[Model: BaseModel](model: type[Model], values: Mapping[str, Any]) -> Model:
    """Raises InvalidInput with a line for each wrong variable."""
    try:
        return model(**values)
    except ValidationError as error:
        lines = []
        for problem in error.errors():
            # An error of a whole model's validator names no field.
            where = f"{variable_name(str(problem['loc'][0]))}: " if problem["loc"] else ""
            lines.append(where + problem["msg"].removeprefix("Value error, "))
        raise InvalidInput("\n".join(lines)) from None


def _is_held(file: Path) -> bool:
    """`up` locks the file for as long as it runs, so a file that was left behind by kill -9 is ignored."""
    try:
        with file.open() as opened:
            fcntl.flock(opened, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False
