"""The settings page for saved replies."""

from fastapi import APIRouter, Response

from ticket_agent.review import saved_replies
from ticket_agent.storage.models.console import SavedReply
from web.base.forms import Field, Posted, RowId, Shown
from web.base.posts import AdminPost
from web.base.rendering import AdminPage

router = APIRouter(prefix="/settings/saved-replies")


def _fields(reply: SavedReply) -> dict[str, str]:
    return {"name": reply.name, "text": reply.text}


@router.get("")
def saved_replies_page(page: AdminPage) -> Response:
    replies = [(reply, _fields(reply)) for reply in saved_replies.list_saved_replies(page.session)]
    return page.render("review/saved_replies.html", replies=replies)


@router.post("")
def save_reply(post: AdminPost, shown: Shown, id: Posted[RowId] = 0, name: Field = "", text: Field = "") -> Response:
    with post.transaction() as session:
        reply = session.get(SavedReply, id, with_for_update=True)
        wanted = shown.merge({"name": name, "text": text}, _fields(reply) if reply else None)
        saved_replies.save_reply(session, post.actor, id, wanted["name"], wanted["text"])
        return post.redirect(router.prefix, "Reply saved")


@router.post("/{reply_id}/remove")
def remove_reply(post: AdminPost, shown: Shown, reply_id: RowId) -> Response:
    with post.transaction() as session:
        if reply := session.get(SavedReply, reply_id, with_for_update=True):
            shown.refuse_if_changed(_fields(reply), "Someone else changed this reply")
        saved_replies.remove_reply(session, post.actor, reply_id)
        return post.redirect(router.prefix, "Reply removed")
