"""Loads and validates tools.toml. A mistake in the file stops the start, instead of failing a ticket later."""

import hashlib
import json
import os
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, Literal, Self
from urllib.parse import parse_qsl, unquote, urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from ticket_agent.assistant.tools.extensions import tool_extensions
from ticket_agent.base.config_files import is_utf8, read_config
from ticket_agent.base.errors import InvalidInput, validated
from ticket_agent.base.settings import TOOLS_FILE, Settings

PLACEHOLDER = re.compile(r"\{([\w.]+)\}")
IDENTITIES = {"customer", "customer.id", "customer.email"}
# A shorter word in a credential is a scheme such as "Bearer". A shorter value in a URL's query is an ordinary option.
SHORTEST_CREDENTIAL, SHORTEST_KEY_IN_URL = 7, 16

_VARIABLE = re.compile(r"\{env\.(\w+)\}")
_NAME = r"^[A-Za-z][A-Za-z0-9_-]{0,63}$"


def _object_schema(schema: dict[str, Any]) -> dict[str, Any]:
    from jsonschema import Draft202012Validator, SchemaError

    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        raise ValueError(f"is not a JSON schema: {error.message}") from None
    if schema.get("type", "object") != "object" or re.search(r'"\$(dynamicR|r)ef"', json.dumps(schema, default=str)):
        raise ValueError("must be the schema of an object, with no $ref")
    if "patternProperties" in schema or not all(isinstance(one, dict) for one in schema.get("properties", {}).values()):
        raise ValueError("must name and describe each argument under properties")
    # Undeclared arguments are refused, because one could name another customer.
    return {"properties": {}, "required": [], **schema, "type": "object", "additionalProperties": False}


class Tool(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str = Field(pattern=_NAME)
    description: str = Field(min_length=1, max_length=1000)
    method: str
    url: str = Field(repr=False)
    # The name of the PythonTool that is called instead of an HTTP service. The url is then empty.
    extension: str = ""
    arguments: Annotated[dict[str, Any], AfterValidator(_object_schema)] = Field({}, validate_default=True)
    headers: dict[str, str] = {}
    credentials: dict[str, str] = Field({}, repr=False)
    body: dict[str, str | int | float | bool] = Field({}, repr=False)
    timeout: float = Field(10, gt=0, le=60)
    fields: list[str] = []
    currency: str = ""
    trust_email: bool = False
    # The values that replaced `{env.NAME}` placeholders, which may be secrets.
    from_environment: list[str] = Field([], repr=False)

    @property
    def title(self) -> str:
        return re.sub(r"[_-]+", " ", self.name).capitalize()

    @cached_property
    def in_path(self) -> set[str]:
        return set(PLACEHOLDER.findall(urlsplit(self.url).path)) - IDENTITIES

    @cached_property
    def identities(self) -> set[str]:
        """The customer placeholders, such as `customer.email`, that this tool's requests contain."""
        if self.extension:
            return {"customer"}
        return set(PLACEHOLDER.findall(f"{self.url} {self._fixed_values}")) & IDENTITIES

    @cached_property
    def secrets(self) -> list[str]:
        """The strings to hide in an answer, longest first so that hiding one does not break up another."""
        address = urlsplit(self.url)
        words = [word for value in self.credentials.values() for word in value.split()]
        words += [value for _, value in parse_qsl(address.query) if len(value) >= SHORTEST_KEY_IN_URL]
        # A region or base URL from the environment is no secret, and the links in an answer may contain it.
        plain = f"{address.scheme}://{address.netloc.rpartition('@')[2]}/"
        words += [value for value in self.from_environment if "://" not in value and value not in plain]
        found = [word for word in words if len(word) >= SHORTEST_CREDENTIAL and not PLACEHOLDER.search(word)]
        return sorted({*found, unquote(address.password or "")} - {""}, key=len, reverse=True)

    @property
    def _fixed_values(self) -> str:
        return " ".join(str(value) for part in (self.headers, self.credentials, self.body) for value in part.values())

    @model_validator(mode="after")
    def _arguments_stay_in_their_place(self) -> Self:
        if self.extension:
            return self
        address, declared = urlsplit(self.url), self.arguments["properties"]
        if address.scheme not in ("http", "https") or not address.hostname or "{" in address.netloc:
            raise ValueError("url must start with http:// or https:// and a fixed host")
        if unknown := self.in_path - set(self.arguments["required"]):
            raise ValueError(f"{{{min(unknown)}}} in the url must be a required argument")
        if stray := set(PLACEHOLDER.findall(f"{address.query} {self._fixed_values}")) - IDENTITIES:
            raise ValueError(f"{{{min(stray)}}} can stand only in the url's path; other arguments are added by name")
        fixed = {name.casefold() for name in (*self.body, *dict(parse_qsl(address.query)))}
        if clash := [name for name in declared if name.casefold() in fixed]:
            raise ValueError(f"the argument {clash[0]} would replace a fixed value of the same name")
        if self.body and self.method == "GET":
            raise ValueError("a GET has no body")
        return self


class LookupTool(Tool):
    method: Literal["GET", "POST"] = "GET"
    # A public look-up, such as a web search, gives everyone the same answer.
    public: bool = False
    # The path of the answer's field that names the customer, for a service that cannot check ownership itself.
    owner: str = ""
    review: bool | None = None

    @property
    def needs_review(self) -> bool:
        """By default, drafts that use a public look-up are reviewed, because anyone can write what a search finds."""
        return self.public if self.review is None else self.review

    @model_validator(mode="after")
    def _is_bound_to_customer(self) -> Self:
        if not (self.identities or self.owner or self.public):
            raise ValueError(
                "would let any customer read any other's data. Put {customer} in its url, headers or body, "
                "or set owner, or set public = true"
            )
        return self


class ActionTool(Tool):
    method: Literal["POST", "PUT", "PATCH", "DELETE"] = "POST"
    # The argument that names the action's target, such as an order. If it is empty, the target is the customer.
    once_per: str = ""
    admin_above: dict[str, float] = {}

    @model_validator(mode="after")
    def _is_bound_to_customer(self) -> Self:
        if not self.identities:
            raise ValueError("must tell the service whose ticket it is. Put {customer} in its url, headers or body")
        declared, required = self.arguments["properties"], self.arguments["required"]
        if self.once_per and self.once_per not in required:
            raise ValueError("once_per must name a required argument")
        for name in self.admin_above:
            if name not in required or declared.get(name, {}).get("type") not in ("number", "integer"):
                raise ValueError("admin_above must name a required argument that is a number")
        return self


@dataclass(frozen=True)
class Tools:
    lookups: dict[str, LookupTool] = field(default_factory=dict)
    actions: dict[str, ActionTool] = field(default_factory=dict)

    def lookup(self, name: str) -> LookupTool:
        return _named(self.lookups, name, "look-up")

    def action(self, name: str) -> ActionTool:
        return _named(self.actions, name, "action")

    @property
    def fingerprint(self) -> str:
        """A hash of what the model is told about the tools, or an empty string if there are no tools."""
        described = [
            (one.name, one.description, one.arguments) for one in (*self.lookups.values(), *self.actions.values())
        ]
        return hashlib.sha256(repr(described).encode()).hexdigest() if described else ""


class _File(BaseModel):
    model_config = ConfigDict(extra="forbid")

    lookups: dict[str, dict[str, Any]] = {}
    actions: dict[str, dict[str, Any]] = {}


def load_tools(settings: Settings) -> Tools:
    path = settings.tools_file or settings.home / TOOLS_FILE
    if settings.tools_file is None and not path.exists():
        return Tools()
    if not is_utf8(text := read_config(path)):
        raise InvalidInput(f"{path} must be saved as UTF-8.")
    try:
        file = validated(_File, tomllib.loads(text))
        if both := file.lookups.keys() & file.actions.keys():
            raise InvalidInput(f"{min(both)} is both a look-up and an action")
        return Tools(
            {name: _declared(LookupTool, name, values) for name, values in _usable(file.lookups, "lookup")},
            {name: _declared(ActionTool, name, values) for name, values in _usable(file.actions, "action")},
        )
    except RecursionError:
        raise InvalidInput(f"{path} is nested too deeply.") from None
    except (ValueError, InvalidInput) as error:
        raise InvalidInput(f"{path}: {error}") from None


def _usable(declared: dict[str, dict[str, Any]], kind: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Complete each declaration that names an extension, or leave it out if that extension failed to load."""
    for name, values in declared.items():
        if "extension" not in values:
            yield name, values
            continue
        extension, installed = str(values["extension"]), tool_extensions()
        if any(failure.name == extension for failure in installed.failures):
            continue
        # An action that was declared as a look-up would run without approval.
        if (tool := installed.loaded.get(extension)) is None or tool.kind != kind:
            raise InvalidInput(f"{name}: no installed extension has a tool of the kind {kind} called {extension!r}")
        if for_http := values.keys() & {"url", "method", "headers", "credentials", "body"}:
            raise InvalidInput(f"{name}: an extension's tool has no {min(for_http)}")
        yield name, {"url": "", "description": tool.description, "arguments": tool.arguments} | values


def _declared[Kind: Tool](kind: type[Kind], name: str, values: dict[str, Any]) -> Kind:
    found: list[str] = []

    def variable(placeholder: re.Match[str]) -> str:
        if not (value := os.environ.get(placeholder[1], "").strip()):
            raise InvalidInput(f"the environment variable {placeholder[1]} is not set")
        found.append(value)
        return value

    def expanded(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: expanded(inner) for key, inner in value.items()}
        return _VARIABLE.sub(variable, value) if isinstance(value, str) else value

    try:
        sent = {part: expanded(values[part]) for part in ("url", "headers", "credentials", "body") if part in values}
        return validated(kind, values | sent | {"name": name, "from_environment": found})
    except InvalidInput as error:
        raise InvalidInput(f"{name}: {str(error).removeprefix('body: ')}") from None


def _named[Kind: Tool](tools: dict[str, Kind], name: str, kind: str) -> Kind:
    if name not in tools:
        raise InvalidInput(f"There is no {kind} called {name[:64]!r}.")
    return tools[name]
