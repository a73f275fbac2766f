"""Loads what installed packages offer through entry points, and calls their code without trusting it to return."""

import asyncio
import logging
import traceback
from collections import Counter
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import EntryPoint, entry_points

from ticket_agent.base.errors import Refusal
from ticket_agent.base.logs import log_failure
from ticket_agent.base.text.cleaning import storable
from ticket_agent.base.text.masking import mask

log = logging.getLogger(__name__)

THREADS_PER_EXTENSION = 64


class ExtensionFailed(Exception):
    """The message completes "The check ...". It never quotes an error, which may hold a secret or a customer's text."""


@dataclass(frozen=True)
class LoadFailure:
    group: str
    name: str
    package: str
    cause: str

    def __str__(self) -> str:
        return f'The extension "{self.name}" ({self.group}, from {self.package}) failed to load: {self.cause}'


@dataclass(frozen=True)
class Extensions[Kind]:
    """The extensions of one entry point group. Each is known by the name of its entry point."""

    loaded: dict[str, Kind] = field(default_factory=dict)
    failures: list[LoadFailure] = field(default_factory=list)
    # The name and version of the package behind each loaded extension.
    packages: dict[str, str] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        """All that are installed, whether or not they loaded."""
        return sorted({*self.loaded, *(failure.name for failure in self.failures)})


def load_extensions[Kind](group: str, kind: type[Kind], *, built_in: Collection[str] = ()) -> Extensions[Kind]:
    """Import every entry point of the group. Each must name an instance of `kind`.

    Call this from a function under `functools.cache`, so that a process loads each group once. Never call it while
    a module is being imported, because the extension will import that module in turn.
    """
    found = Extensions[Kind]()
    entries = sorted(entry_points(group=group), key=lambda entry: entry.name)
    uses = Counter([*built_in, *(entry.name for entry in entries)])
    for entry in entries:
        package = f"{entry.dist.name} {entry.dist.version}" if entry.dist else "an unknown package"
        try:
            # Packages are found in no fixed order, so neither of two extensions with one name may win.
            if uses[entry.name] > 1:
                raise Refusal(f"{'a built-in' if entry.name in built_in else 'another extension'} has the same name.")
            found.loaded[entry.name] = _load(entry, kind)
            found.packages[entry.name] = package
        except (Exception, SystemExit) as error:
            found.failures.append(LoadFailure(group, entry.name, package, _cause(error)))
    return found


async def call_extension[Result](name: str, function: Callable[[], Result], seconds: float) -> Result:
    """Run an extension's blocking code off the event loop. Raise ExtensionFailed if it raises or takes too long."""

    def guarded() -> Result:
        try:
            return function()
        except BaseException as error:  # even sys.exit() must not end the worker
            log_failure(log, f"The {name} failed", error)
            raise ExtensionFailed(f"failed with {type(error).__name__}") from None

    try:
        return await asyncio.wait_for(asyncio.wrap_future(_threads_of(name).submit(guarded)), seconds)
    except TimeoutError:
        log.warning("The %s did not answer within %g s", name, seconds)
        raise ExtensionFailed(f"did not answer within {seconds:g} s") from None


def one_line(message: str) -> str:
    """Make an extension's message fit to be stored and shown in a list."""
    return mask(" ".join(storable(message[:1000]).split()))[:300]


@cache
def _threads_of(name: str) -> ThreadPoolExecutor:
    """Python cannot stop a thread, so each extension has its own, and one that hangs uses up nobody else's."""
    return ThreadPoolExecutor(THREADS_PER_EXTENSION, name)


def _load[Kind](entry: EntryPoint, kind: type[Kind]) -> Kind:
    value = entry.load()
    if not isinstance(value, kind):
        raise Refusal(f"{entry.value} is a {type(value).__name__}, and must be a ticket_agent.{kind.__name__}.")
    return value


def _cause(error: BaseException) -> str:
    """Only errors about the code itself are quoted, because any other message may hold one of the package's secrets."""
    if isinstance(error, Refusal):
        return str(error)
    if isinstance(error, ImportError | AttributeError | NameError | SyntaxError):
        return f"{type(error).__name__}: {error}."
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} at {place.filename}, line {place.lineno}."
