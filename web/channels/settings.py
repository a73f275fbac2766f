"""The channels page: each channel's health, and a button that sends a test."""

from fastapi import APIRouter, Request, Response

from ticket_agent.base.errors import InvalidInput
from ticket_agent.channels.connection_test import queue_test
from ticket_agent.channels.status import statuses
from ticket_agent.operations.dispatch.tasks import Task
from ticket_agent.storage.service_health import read_health
from web.base.console_auth import Admin
from web.base.forms import Field
from web.base.posts import Post
from web.base.rendering import render_page
from web.base.services import Services

router = APIRouter(prefix="/settings/channels")


@router.get("")
def channels_page(request: Request, services: Services, _: Admin) -> Response:
    with services.database.reading() as session:
        health = read_health(session)
    found = statuses(services.settings, health).values()
    rows = [(status, name, direction) for status in found for name, direction in status.channel.directions.items()]
    # The directions that are on come first.
    rows.sort(key=lambda row: not row[0].is_on(row[2]))
    return render_page(request, "channels/settings.html", statuses=found, rows=rows, health=health)


@router.post("/test")
def send_test(post: Post, services: Services, staff: Admin, channel: Field = "", target: Field = "") -> Response:
    with post.transaction(then=Task.DELIVER) as session:
        status = statuses(services.settings).get(channel)
        if not (status and status.can_send and (test := status.channel.outbound.test)):
            raise InvalidInput((status and status.problem) or "That channel is not set up.")
        queue_test(session, staff.actor, channel, test.payload(services.settings, target))
        return post.see(router.prefix, "The test is on its way. Its result appears here.")
