"""Describing the channels' routes in the OpenAPI document.

A signature covers a body's exact bytes, so these routes read the raw body, and FastAPI cannot describe it for them.
"""

from typing import Annotated, Any
from uuid import UUID

from pydantic import BaseModel, Field

type Schema = dict[str, Any]

Ignored = Annotated[
    list[str],
    Field(exclude_if=lambda names: not names, description="Fields of the request that had no effect. Absent if none."),
]


class Accepted(BaseModel):
    id: UUID
    ignored: Ignored = []


def request_body(schemas: dict[str, Schema], **details: Any) -> Schema:
    """A route's `openapi_extra`, from the schema of each media type that it takes."""
    content = {media_type: {"schema": schema, **details} for media_type, schema in schemas.items()}
    return {"requestBody": {"required": True, "content": content}}


def schema_of(model: type[BaseModel]) -> Schema:
    """Nested models are written out in place, because the document has no components for them."""
    schema = model.model_json_schema()
    models = schema.pop("$defs", {})

    def in_place(part: Any) -> Any:
        if isinstance(part, list):
            return [in_place(item) for item in part]
        if not isinstance(part, dict):
            return part
        own = {name: in_place(value) for name, value in part.items() if name != "$ref"}
        return in_place(models[part["$ref"].rpartition("/")[2]]) | own if "$ref" in part else own

    return dict(in_place(schema))
