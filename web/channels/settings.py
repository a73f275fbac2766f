from fastapi import APIRouter, Request, Response

from ticket_agent.channels.connection_test import queue_test
from ticket_agent.channels.registry import channels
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
    return render_page(request, "channels/settings.html", channels=channels(services.settings, health), health=health)


@router.post("/test")
def send_test(post: Post, services: Services, staff: Admin, channel: Field = "", target: Field = "") -> Response:
    with post.transaction(then=Task.DELIVER) as session:
        queue_test(session, staff.actor, services.settings, channel, target)
        return post.see(router.prefix, "The test is on its way. Its result appears here.")
