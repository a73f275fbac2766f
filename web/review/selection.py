"""The list that a reviewer came from. It travels in the URL, so that a decision can lead back or onward."""

from dataclasses import asdict, dataclass
from typing import Annotated, Literal
from uuid import UUID

from fastapi import Depends, Query

from ticket_agent.review.queue import Selection, View
from ticket_agent.storage.models.statuses import Status
from ticket_agent.storage.models.triage import Priority
from web.base.forms import QueryText
from web.base.rendering import with_query

PageNumber = Annotated[int, Query(alias="page", ge=0, le=100_000)]


@dataclass(frozen=True)
class QueueContext:
    selection: Selection
    # The reviewer pressed "Start reviewing", so each decision leads to the next ticket.
    reviewing: bool

    def url(self, path: str, **more: object) -> str:
        chosen = asdict(self.selection) | {"reviewing": int(self.reviewing)} | more
        return with_query(path, **chosen | ({"view": ""} if chosen["view"] == "review" else {}))

    def ticket_url(self, ticket_id: UUID) -> str:
        return self.url(f"/tickets/{ticket_id}")

    @property
    def list_url(self) -> str:
        return self.url("/", reviewing=0)

    @property
    def onward(self) -> str:
        return self.url("/review") if self.reviewing else self.list_url


async def _from_query(
    view: View = "review",
    search: QueryText = "",
    category: QueryText = "",
    priority: Priority | Literal[""] = "",
    status: Status | Literal["", "spam"] = "",
    assignee: Annotated[int, Query(ge=0, lt=2**63)] = 0,
    recall: Annotated[int, Query(ge=0, lt=2**63)] = 0,
    reviewing: bool = False,
) -> QueueContext:
    return QueueContext(Selection(view, search.strip(), category, priority, status, assignee, recall), reviewing)


FromQueue = Annotated[QueueContext, Depends(_from_query)]
