"""Which list a reviewer came from. It travels in the address, so that a decision can lead back or on."""

from dataclasses import asdict, dataclass
from typing import Annotated, Literal

from fastapi import Depends, Query

from ticket_agent.review.queue import Selection, View
from ticket_agent.storage.models.statuses import Status
from ticket_agent.storage.models.triage import Priority
from web.base.forms import QueryText
from web.base.rendering import with_query

Page = Annotated[int, Query(ge=0, le=100_000)]


@dataclass(frozen=True)
class Place:
    selection: Selection
    # Going from ticket to ticket, after "Start reviewing".
    reviewing: bool

    def url(self, path: str, **more: object) -> str:
        chosen = asdict(self.selection) | {"reviewing": int(self.reviewing)} | more
        return with_query(path, **chosen | ({"view": ""} if chosen["view"] == "review" else {}))

    @property
    def list_url(self) -> str:
        return self.url("/", reviewing=0)

    @property
    def onward(self) -> str:
        return self.url("/review") if self.reviewing else self.list_url


async def _place(
    view: View = "review",
    search: QueryText = "",
    category: QueryText = "",
    priority: Priority | Literal[""] = "",
    status: Status | Literal["", "spam"] = "",
    assignee: Annotated[int, Query(ge=0, lt=2**63)] = 0,
    recall: Annotated[int, Query(ge=0, lt=2**63)] = 0,
    reviewing: bool = False,
) -> Place:
    return Place(Selection(view, search.strip(), category, priority, status, assignee, recall), reviewing)


Here = Annotated[Place, Depends(_place)]
