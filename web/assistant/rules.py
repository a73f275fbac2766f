"""The settings page for sender and subject rules."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from ticket_agent.assistant import rules
from ticket_agent.base.text.plurals import counted
from ticket_agent.storage.accounts.users import list_users
from ticket_agent.storage.models.rules import RuleAction, RuleField
from web.base.console_auth import Admin
from web.base.forms import Field, RowId
from web.base.posts import Post
from web.base.rendering import render_page
from web.base.services import Services

router = APIRouter(prefix="/settings/rules")


@router.get("")
def rules_page(request: Request, services: Services, _: Admin) -> Response:
    with services.database.reading() as session:
        values = {"rules": rules.list_rules(session), "users": list_users(session)}
    return render_page(request, "assistant/rules.html", **values)


@router.post("")
def add_rule(
    post: Post,
    staff: Admin,
    field: Annotated[RuleField, Form()],
    action: Annotated[RuleAction, Form()],
    pattern: Field = "",
    assignee: Annotated[RowId, Form()] = 0,
) -> Response:
    with post.transaction() as session:
        added = rules.add_rule(session, staff.actor, field, pattern, action, assignee)
        return post.see(router.prefix, f"{counted(len(added), 'rule')} added" if added else "That rule exists already")


@router.post("/{rule_id}/remove")
def remove_rule(post: Post, staff: Admin, rule_id: RowId) -> Response:
    with post.transaction() as session:
        rules.remove_rule(session, staff.actor, rule_id)
        return post.see(router.prefix, "Rule removed")
