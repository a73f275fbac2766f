"""Builds and sends a tool's request. Arguments cannot change the host, the customer or a fixed value."""

import json
import re
import time
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

import aiohttp
from pydantic_core import to_json
from yarl import URL

from ticket_agent.assistant.tools.declarations import PLACEHOLDER, LookupTool, Tool
from ticket_agent.assistant.tools.extensions import ToolCall, tool_extensions
from ticket_agent.assistant.tools.results import as_text, read_body, value_at
from ticket_agent.base.errors import InvalidInput, Refusal
from ticket_agent.base.extensions import ExtensionFailed, call_extension, one_line
from ticket_agent.base.text.cleaning import storable
from ticket_agent.storage.types import Lookup

LONGEST_ARGUMENTS = 2000
LARGEST_ANSWER = 256 * 1024
NOT_FOUND = "found nothing for this customer"
# An argument in a URL's path must stay one segment, however often a server decodes it.
_ONE_SEGMENT = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]*")
_ESCAPES_SEGMENT = re.compile(r"[/\\%;]|^\.+$")


@dataclass(frozen=True)
class ToolHttpRequest:
    method: str
    url: str = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    body: dict[str, Any] | None = field(repr=False)


@dataclass(frozen=True)
class ToolFunctionRequest:
    extension: str
    call: ToolCall = field(repr=False)


def identities_of(tool: Tool, customer: Mapping[str, str]) -> dict[str, str]:
    """Returns the values of the `{customer…}` placeholders.

    If the customer has an id, their address is left out unless the tool trusts it: a chat visitor can type anyone's.
    """
    email = customer.get("email", "").lower() if "id" not in customer or tool.trust_email else ""
    known = {"customer": customer.get("id") or email, "customer.id": customer.get("id"), "customer.email": email}
    return {name: value for name, value in known.items() if value}


def is_available_for(tool: Tool, customer: Mapping[str, str]) -> bool:
    return tool.identities <= identities_of(tool, customer).keys()


def check_arguments(tool: Tool, arguments: object) -> dict[str, Any]:
    from jsonschema import Draft202012Validator
    from jsonschema.exceptions import best_match

    try:
        # NaN is refused because it would pass any maximum.
        written = json.dumps(arguments, allow_nan=False, ensure_ascii=False)
    except ValueError, RecursionError:
        written = ""
    if not isinstance(arguments, dict) or not 0 < len(written) <= LONGEST_ARGUMENTS:
        raise InvalidInput(f"The arguments must be a JSON object of up to {LONGEST_ARGUMENTS:,} characters.")
    if "\\u0000" in written or storable(written) != written:
        raise InvalidInput("The arguments hold a character that cannot be stored.")
    if violation := best_match(Draft202012Validator(tool.arguments).iter_errors(arguments)):
        raise InvalidInput(f"{'.'.join(map(str, violation.path)) or 'Arguments'}: {violation.message[:200]}.")
    for name in tool.in_path:
        if not _ONE_SEGMENT.fullmatch(str(arguments[name])):
            raise InvalidInput(f"{name}: only letters, digits, dots, hyphens and underscores can stand in an address.")
    return arguments


def build_request(
    tool: Tool, arguments: object, customer: Mapping[str, str], idempotency_key: str = ""
) -> ToolHttpRequest | ToolFunctionRequest:
    given, known = check_arguments(tool, arguments), identities_of(tool, customer)
    if missing := tool.identities - known.keys():
        raise InvalidInput(f"It needs {{{min(missing)}}}, by which this ticket's customer is not identified.")
    if tool.extension:
        who = known["customer"], known.get("customer.id"), known.get("customer.email")
        # The function gets a copy of the arguments, because the originals are stored as the record of the call.
        return ToolFunctionRequest(tool.extension, ToolCall(*who, deepcopy(given), idempotency_key))

    def in_path(found: re.Match[str]) -> str:
        value = known.get(found[1]) or str(given[found[1]])
        if _ESCAPES_SEGMENT.search(value):
            raise InvalidInput("This customer's identity cannot stand in an address.")
        return quote(value, safe="")

    def filled(value: Any) -> Any:
        return PLACEHOLDER.sub(lambda found: known[found[1]], value) if isinstance(value, str) else value

    address, has_body = urlsplit(tool.url), tool.method not in ("GET", "DELETE") or bool(tool.body)
    rest = {name: value for name, value in given.items() if name not in tool.in_path}
    query = [PLACEHOLDER.sub(lambda found: quote(known[found[1]], safe=""), address.query)]
    if not has_body:
        texts = {name: value if isinstance(value, str) else json.dumps(value) for name, value in rest.items()}
        query.append(urlencode(texts, quote_via=quote))
    headers = {name: filled(value) for name, value in (tool.headers | tool.credentials).items()}
    # Servers trim header values, which would turn the id " 7" into customer 7.
    if not all(value.isprintable() for value in headers.values()) or any(known[n] != known[n].strip() for n in known):
        raise InvalidInput("This customer's identity cannot stand in a request.")
    return ToolHttpRequest(
        tool.method,
        address._replace(path=PLACEHOLDER.sub(in_path, address.path), query="&".join(filter(None, query))).geturl(),
        {"Accept": "application/json"} | headers | ({"Idempotency-Key": idempotency_key} if idempotency_key else {}),
        rest | {name: filled(value) for name, value in tool.body.items()} if has_body else None,
    )


@dataclass(frozen=True)
class Exchange:
    # None if no answer came.
    status: int | None
    body: bytes = b""
    # Completes the sentence "The service ...". It never includes the URL, which may hold a credential.
    failure: str | None = None
    # False only if the request certainly did not arrive.
    reached: bool = True
    # An extension's function said that it did nothing, and why.
    refused: bool = False


async def exchange(request: ToolHttpRequest | ToolFunctionRequest, seconds: float) -> Exchange:
    """Send the request once, over HTTP or to an extension's function."""
    if isinstance(request, ToolHttpRequest):
        return await _exchange_over_http(request, seconds)
    try:
        return await call_extension(f"tool {request.extension}", lambda: _call_function(request), seconds)
    except ExtensionFailed as failure:
        return Exchange(None, failure=str(failure))


def _call_function(request: ToolFunctionRequest) -> Exchange:
    """Give the function's result as a service's answer, so that the same code reads both."""
    try:
        body = to_json(tool_extensions().loaded[request.extension].run(request.call))
    except Refusal as refusal:
        return Exchange(None, failure=f"refused ({one_line(str(refusal))})", reached=False, refused=True)
    if len(body) > LARGEST_ANSWER:
        return Exchange(200, failure=f"answered with more than {LARGEST_ANSWER >> 10} KiB")
    return Exchange(200, body)


async def _exchange_over_http(request: ToolHttpRequest, seconds: float) -> Exchange:
    """Sends the request on a new connection. If a pooled one had died, nobody could tell whether it arrived."""
    status, body = None, b""
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=seconds, connect=seconds / 2)) as http,
            http.request(
                request.method,
                URL(request.url, encoded=True),
                headers=request.headers,
                json=request.body,
                allow_redirects=False,
            ) as response,
        ):
            status = response.status
            async for chunk in response.content.iter_chunked(64 * 1024):
                if len(body := body + chunk) > LARGEST_ANSWER:
                    return Exchange(status, failure=f"answered with more than {LARGEST_ANSWER >> 10} KiB")
    except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.InvalidURL) as error:
        return Exchange(None, failure=f"could not be reached ({type(error).__name__})", reached=False)
    except TimeoutError:
        return Exchange(status, failure=f"did not answer within {seconds:g} s")
    except aiohttp.ClientError as error:
        return Exchange(status, failure=f"broke the connection ({type(error).__name__})")
    return Exchange(status, body)


async def look_up(tool: LookupTool, arguments: dict[str, Any], customer: Mapping[str, str]) -> Lookup:
    """Raises InvalidInput if the request cannot be built. A failure of the service is returned as the `error`."""
    started = time.monotonic()
    answer = await exchange(build_request(tool, arguments, customer), tool.timeout)
    content, error = read_body(answer.body), answer.failure
    if answer.status is not None and not 200 <= answer.status < 300:
        error = NOT_FOUND if answer.status == 404 else f"was answered with HTTP {answer.status}"
    # Another customer's record gets the same error as a missing one, so that nobody learns which orders exist.
    elif not error and tool.owner and not _is_owner(value_at(content, tool.owner), identities_of(tool, customer)):
        error = NOT_FOUND
    text = "" if error else as_text(tool, content)
    if not (error or text):
        error = NOT_FOUND
    seconds = round(time.monotonic() - started, 3)
    return Lookup(tool=tool.name, arguments=arguments, text=text, error=error, seconds=seconds)


def _is_owner(named: object, identities: Mapping[str, str]) -> bool:
    if not isinstance(named, str | int):
        return False
    return str(named) == identities.get("customer.id") or str(named).lower() == identities.get("customer.email")
