"""The settings page for sender and subject rules."""

from fastapi import APIRouter, Response

from ticket_agent.assistant import rules
from ticket_agent.base.text.plurals import counted
from ticket_agent.storage.accounts.users import list_users
from ticket_agent.storage.models.rules import RuleAction, RuleField
from web.base.forms import Field, Posted, RowId
from web.base.posts import AdminPost
from web.base.rendering import AdminPage

router = APIRouter(prefix="/settings/rules")


@router.get("")
def rules_page(page: AdminPage) -> Response:
    return page.render("assistant/rules.html", rules=rules.list_rules(page.session), users=list_users(page.session))


@router.post("")
def add_rule(
    post: AdminPost,
    field: Posted[RuleField],
    action: Posted[RuleAction],
    pattern: Field = "",
    assignee: Posted[RowId] = 0,
) -> Response:
    with post.transaction() as session:
        added = rules.add_rule(session, post.actor, field, pattern, action, assignee)
        return post.redirect(
            router.prefix, f"{counted(len(added), 'rule')} added" if added else "That rule exists already"
        )


@router.post("/{rule_id}/remove")
def remove_rule(post: AdminPost, rule_id: RowId) -> Response:
    with post.transaction() as session:
        rules.remove_rule(session, post.actor, rule_id)
        return post.redirect(router.prefix, "Rule removed")
