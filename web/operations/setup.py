"""The pages of the guided set-up."""

import re
import time
from collections.abc import AsyncIterator
from string import ascii_lowercase
from typing import IO, Annotated, Any, Literal
from uuid import UUID

from fastapi import APIRouter, Depends, Request, Response
from starlette.datastructures import UploadFile

from ticket_agent.assistant.policy import load_policies, lock_installation
from ticket_agent.base.errors import Conflict, InvalidInput, NotFound
from ticket_agent.base.settings import Settings
from ticket_agent.base.text.cleaning import storable
from ticket_agent.base.text.plurals import counted
from ticket_agent.channels.email import history
from ticket_agent.channels.registry import channel_warnings, statuses
from ticket_agent.channels.signing import load_secrets
from ticket_agent.knowledge.articles import count_articles
from ticket_agent.knowledge.importing import report
from ticket_agent.operations.dispatch.presence import PRESUMED_DEAD_AFTER
from ticket_agent.operations.dispatch.tasks import Task
from ticket_agent.operations.privacy import mail_imports
from ticket_agent.operations.setup import connections, proposals, samples, steps, uploads
from ticket_agent.review.going_live import set_shadow, undecided
from ticket_agent.storage.accounts import users
from ticket_agent.storage.service_health import read_health
from web.base.console_auth import Admin
from web.base.forms import Field, Posted, RowId, Shown, WholeForm
from web.base.posts import AdminPost, ReviewerPost
from web.base.rendering import AdminPage, ReviewerPage, redirect, templates, with_query, without_password
from web.base.wording import OUT_OF_SCOPE

router = APIRouter(prefix="/setup")

Step = Literal["articles", "categories", "model", "channel", "past-mail", "colleagues", "start"]
# The keyboard shortcuts for labelling. G starts the navigation shortcuts, and J, X, Y and Z have other uses.
LABEL_KEYS = "123456789" + "".join(letter for letter in ascii_lowercase if letter not in "gjxyz")


async def _uploads(request: Request, _: Admin) -> AsyncIterator[list[tuple[str, IO[bytes]]]]:
    """Uploads may be large, so they are read only after the admin is authenticated."""
    async with request.form(max_files=uploads.MOST_FILES) as form:
        files = [file for file in form.getlist("uploads") if isinstance(file, UploadFile) and file.filename]
        yield [(storable(str(file.filename)), file.file) for file in files]


Uploads = Annotated[list[tuple[str, IO[bytes]]], Depends(_uploads)]


@router.get("")
def resume(page: AdminPage) -> Response:
    done = steps.steps_done(page.session, page.settings)
    return redirect(f"/setup/{next((step for step, is_done in done.items() if not is_done), 'start')}")


@router.get("/labels")
def label_page(page: ReviewerPage, after: RowId = 0) -> Response:
    sample, categories = samples.read_sample(page.session), list(load_policies(page.session).categories)
    case, ticket = samples.next_case(page.session, after) or (None, None)
    values = {"sample": sample, "case": case, "ticket": ticket, "categories": categories, "keys": LABEL_KEYS}
    return page.render("operations/setup/labels.html", **values)


@router.get("/{step}")
def step_page(page: AdminPage, step: Step) -> Response:
    settings = page.settings
    with page.session as session:
        values: dict[str, Any] = {"step": step, "done": steps.steps_done(session, settings), "settings": settings}
        if step == "articles":
            values |= {"articles": count_articles(session), "report": report.last_upload(session)}
        elif step == "categories":
            values["proposals"] = proposals.propose_categories(session)
            values["categories"] = load_policies(session).categories
        elif step == "channel":
            values["statuses"] = statuses(settings, read_health(session))
        elif step == "past-mail":
            values |= {"sample": samples.read_sample(session), "sample_number": samples.sample_number(session)}
            values["imports"] = mail_imports.list_imports(session)
        elif step == "colleagues":
            values["people"] = users.list_users(session)
        elif step == "start":
            values["warnings"] = channel_warnings(settings, read_health(session))
    if step in ("model", "channel"):
        values["forms"] = {name: _form_of(one, settings) for name, one in connections.all_connections().items()}
    if step == "channel":
        values["secrets"] = load_secrets(settings, page.database)
    return page.render(f"operations/setup/{step}.html", **values)


@router.post("/articles")
def import_articles(post: AdminPost, files: Uploads) -> Response:
    with post.slow_work():
        with uploads.unpacked(files) as path:
            summary = post.services.library.import_from(post.actor, path)
        with post.database.transaction() as session:
            report.save_upload_report(session, summary)
        return post.redirect("/setup/articles", report.headline(summary))


@router.post("/categories")
def accept_categories(post: AdminPost, form: WholeForm) -> Response:
    def typed(name: str) -> str:
        return storable(str(form.get(name, "")))

    accepted = {typed(f"section{n}"): (typed(f"name{n}"), typed(f"description{n}")) for n in form.getlist("accepted")}
    if not accepted:
        raise InvalidInput("Tick at least one, or skip this step.")
    with post.slow_work():
        result = proposals.accept_proposals(post.database, post.actor, accepted)
        toast = []
        if result.added:
            toast.append(f"Added {counted(len(result.added), 'category', 'categories')}, with every reply reviewed.")
        if result.joined:
            joined = counted(len(result.joined), "existing category", "existing categories")
            toast.append(f"Filed articles under {joined}, whose settings stay as they were.")
        return post.redirect("/setup/model", " ".join(toast) or "These categories were saved already.")


@router.post("/connect/{name}")
def connect(post: AdminPost, name: str, form: WholeForm, shown: Shown) -> Response:
    if (connection := connections.all_connections().get(name)) is None:
        raise NotFound("There is no such channel.")
    secrets, labels = connection.setup.secrets, {one.name: one.noun or one.label for one in connection.setup.fields}
    sent = {field: storable(str(form[field])).strip() for field in connection.setting_names if field in form}
    # An empty secret means "keep it". A secret goes together with the address that it would be sent to.
    sent = {field: value for field, value in sent.items() if value or field not in secrets}
    with post.slow_work(), post.database.exclusively(connections.CONNECTING):
        # Another admin may have replaced the settings while this request waited for the lock.
        settings = post.services.settings
        present = _shown_values(connection, settings)
        wanted = shown.merge(sent, present, labels=labels, together=secrets.items())
        typed = {field: value for field, value in wanted.items() if value != present.get(field)}
        changed, outcome = connections.connect(post.database, post.actor, settings, connection, typed)
        if changed is not settings:
            post.services.settings, post.services.restarting_until = changed, time.monotonic() + PRESUMED_DEAD_AFTER
        return post.redirect("/setup/channel" if connection.channel else "/setup/model", outcome)


def _form_of(connection: connections.Connection, settings: Settings) -> dict[str, Any]:
    template = connection.setup.template
    return {
        "connection": connection,
        "fixed": connection.why_fixed(settings),
        "shown": _shown_values(connection, settings),
        "template": templates.from_string(template.read_text("utf-8") if template else "{{ inputs }}"),
    }


def _shown_values(connection: connections.Connection, settings: Settings) -> dict[str, str]:
    return {name: without_password(value) for name, value in connection.visible_values(settings).items()}


@router.post("/past-mail")
def import_past_mail(post: AdminPost, files: Uploads, form: WholeForm) -> Response:
    database, settings = post.database, post.settings
    ours = history.staff_addresses(settings, re.findall(r"[^\s,;]+", storable(str(form.get("staff", "")))))
    with post.slow_work(), uploads.unpacked(files) as path:
        try:
            outcomes = history.import_mail(
                database, settings, post.actor, path, ours, no_other_staff="no_other_staff" in form
            )
        except history.UnnamedStaff as refusal:
            remedy = "Add your team's to “Your team answered from”. If the rest are customers, tick the box."
            raise InvalidInput(f"{refusal} {remedy}") from None
        return post.redirect("/setup/past-mail", history.describe_outcomes(outcomes))


@router.post("/past-mail/take-back")
def take_back_past_mail(post: AdminPost, number: Posted[RowId]) -> Response:
    with post.slow_work():
        return post.redirect("/setup/past-mail", mail_imports.take_back(post.database, post.actor, number).summary)


@router.post("/sample")
def draw_sample(post: AdminPost, shown: Shown) -> Response:
    with post.transaction(then=Task.RUN_BACKTESTS) as session:
        lock_installation(session)
        if shown.differs("sample", samples.sample_number(session)):
            raise Conflict("Someone drew a sample while your page was open, and it was kept. Reload to open it.")
        samples.draw_sample(session, post.actor, post.settings)
        return post.redirect("/setup/labels")


@router.post("/labels/{ticket_id}")
def label(post: ReviewerPost, ticket_id: UUID, category: Field = "") -> Response:
    with post.transaction() as session:
        number = samples.label(session, post.actor, ticket_id, None if category == OUT_OF_SCOPE else category)
        return post.redirect(with_query("/setup/labels", after=number))


@router.post("/start")
def start(post: AdminPost, shown: Shown, shadow: Posted[bool], question: Field = "") -> Response:
    with post.transaction(then=Task.RUN_TICKETS) as session:
        present = lock_installation(session).shadow
        wanted = shown.merge({"shadow": shadow}, {"shadow": present})["shadow"]
        # Going live has its own page, which asks about the tickets that staff may have answered in their old system.
        must_ask = present and not wanted and undecided(session).count > 0
        if wanted != present and not must_ask:
            set_shadow(session, post.actor, wanted)
        steps.finish(session, post.actor)
        ticket = steps.ask_as_customer(session, post.actor, post.settings, question) if question.strip() else None
        if must_ask:
            return post.redirect("/settings/channels/shadow", "Shadow mode is still on")
        toast = f"Someone turned shadow mode {'on' if wanted else 'off'} while your page was open, and it stays so."
        return post.redirect(f"/tickets/{ticket}" if ticket else "/", toast if wanted != shadow else "")
