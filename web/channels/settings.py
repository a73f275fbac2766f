"""The channels page: each channel's health, and a button that sends a test."""

from fastapi import APIRouter, Response

from ticket_agent.base.errors import InvalidInput
from ticket_agent.channels.connection_test import queue_test
from ticket_agent.channels.registry import statuses
from ticket_agent.operations.dispatch.tasks import Task
from ticket_agent.storage.service_health import read_health
from web.base.forms import Field
from web.base.posts import AdminPost
from web.base.rendering import AdminPage

router = APIRouter(prefix="/settings/channels")


@router.get("")
def channels_page(page: AdminPage) -> Response:
    health = read_health(page.session)
    found = statuses(page.settings, health).values()
    rows = [(status, name, direction) for status in found for name, direction in status.channel.directions.items()]
    # The directions that are on come first.
    rows.sort(key=lambda row: not row[0].is_on(row[2]))
    return page.render("channels/settings.html", statuses=found, rows=rows, health=health)


@router.post("/test")
def send_test(post: AdminPost, channel: Field = "", target: Field = "") -> Response:
    with post.transaction(then=Task.DELIVER) as session:
        status = statuses(post.settings).get(channel)
        if not (status and status.can_send and (test := status.channel.outbound.test)):
            raise InvalidInput((status and status.problem) or "That channel is not set up.")
        queue_test(session, post.actor, channel, test.payload(post.settings, target))
        return post.redirect(router.prefix, "The test is on its way. Its result appears here.")
