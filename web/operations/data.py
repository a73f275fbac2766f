"""Settings → Data: the state of backups, exporting or erasing a customer, and releasing the restore hold."""

from fastapi import APIRouter, Response

from ticket_agent.base.errors import InvalidInput, NotFound
from ticket_agent.base.text.plurals import counted
from ticket_agent.operations.backups.backup import backup_folder
from ticket_agent.operations.privacy import customers, erasure
from ticket_agent.review.going_live import release_hold
from ticket_agent.storage.installation import installation
from web.base.console_auth import Admin
from web.base.downloads import customer_zip
from web.base.forms import Field, QueryText, Shown
from web.base.posts import AdminPost
from web.base.rendering import AdminPage
from web.base.services import Services

router = APIRouter(prefix="/settings/data")


@router.get("")
def data_page(page: AdminPage, email: QueryText = "", id: QueryText = "") -> Response:
    found, problem = None, None
    try:
        found = customers.find_customer_data(page.session, customers.identify(email, id)) if email or id else None
    except (InvalidInput, NotFound) as refusal:
        problem = str(refusal)
    backups = {"folder": backup_folder(page.settings), "backed_up_at": installation(page.session).backed_up_at}
    search = {"email": email, "id": id, "found": found, "problem": problem}
    return page.render("operations/data.html", settings=page.settings, **backups, **search)


@router.post("/export")
def export(services: Services, staff: Admin, email: Field = "", id: Field = "") -> Response:
    return customer_zip(services, staff.actor, customers.identify(email, id))


@router.post("/erase")
def erase(post: AdminPost, shown: Shown, email: Field = "", id: Field = "") -> Response:
    with post.transaction() as session:
        erased = erasure.erase(session, post.actor, customers.identify(email, id))
        # A refusal rolls the erasure back.
        shown.refuse_if_changed({"tickets": erased.tickets}, "This customer's tickets changed")
        return post.redirect(router.prefix, f"Erased {counted(len(erased.tickets), 'ticket')}")


@router.post("/release")
def release(post: AdminPost) -> Response:
    with post.transaction() as session:
        release_hold(session, post.actor)
        return post.redirect("/", "Sending goes on")
