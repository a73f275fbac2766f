"""Settings → Data: the state of backups, exporting or erasing a customer, and releasing the restore hold."""

from fastapi import APIRouter, Request, Response

from ticket_agent.base.errors import InvalidInput, NotFound
from ticket_agent.base.text.plurals import counted
from ticket_agent.operations.backups.backup import backup_folder
from ticket_agent.operations.privacy import customers, erasure
from ticket_agent.review.going_live import release_hold
from ticket_agent.storage.installation import installation
from web.base.console_auth import Admin
from web.base.downloads import customer_zip
from web.base.forms import Field, QueryText, Shown
from web.base.posts import Post
from web.base.rendering import render_page
from web.base.services import Services

router = APIRouter(prefix="/settings/data")


@router.get("")
def data_page(request: Request, services: Services, _: Admin, email: QueryText = "", id: QueryText = "") -> Response:
    found, problem = None, None
    with services.database.reading() as session:
        backed_up_at = installation(session).backed_up_at
        try:
            found = customers.find_customer_data(session, customers.identify(email, id)) if email or id else None
        except (InvalidInput, NotFound) as refusal:
            problem = str(refusal)
    values = {"settings": services.settings, "folder": backup_folder(services.settings), "backed_up_at": backed_up_at}
    return render_page(request, "operations/data.html", email=email, id=id, found=found, problem=problem, **values)


@router.post("/export")
def export(services: Services, staff: Admin, email: Field = "", id: Field = "") -> Response:
    return customer_zip(services, staff.actor, customers.identify(email, id))


@router.post("/erase")
def erase(post: Post, staff: Admin, shown: Shown, email: Field = "", id: Field = "") -> Response:
    with post.transaction() as session:
        erased = erasure.erase(session, staff.actor, customers.identify(email, id))
        # A refusal rolls the erasure back.
        shown.refuse_if_changed({"tickets": erased.tickets}, "This customer's tickets changed")
        return post.see(router.prefix, f"Erased {counted(len(erased.tickets), 'ticket')}")


@router.post("/release")
def release(post: Post, staff: Admin) -> Response:
    with post.transaction() as session:
        release_hold(session, staff.actor)
        return post.see("/", "Sending goes on")
