"""Authenticating API requests by bearer token. A route names the role that it needs as a parameter's type."""

from typing import Annotated, Any

from fastapi import Depends
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from ticket_agent.base.errors import NotAuthenticated
from ticket_agent.storage.accounts.roles import Actor, Role
from ticket_agent.storage.accounts.tokens import token_holder
from web.base.services import Services

Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


def bearer_as(role: Role, services: Services, bearer: Bearer) -> Actor:
    if bearer is None:
        raise NotAuthenticated("Send an API token as `Authorization: Bearer TOKEN`.")
    with services.database.transaction() as session:
        actor = token_holder(session, bearer.credentials)
    actor.require(role)
    return actor


def _holder_of(role: Role) -> Any:
    def check(services: Services, bearer: Bearer) -> Actor:
        return bearer_as(role, services, bearer)

    return Depends(check)


Submitter = Annotated[Actor, _holder_of("submitter")]
Viewer = Annotated[Actor, _holder_of("viewer")]
Reviewer = Annotated[Actor, _holder_of("reviewer")]
Admin = Annotated[Actor, _holder_of("admin")]
