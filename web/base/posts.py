"""Making console posts idempotent, so that a page whose post got no answer can ask what happened.

The page gives each post an id. A receipt for that id is committed together with the change, and stores the response.
"""

import hmac
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, HTTPException, Request, Response
from psycopg.errors import DeadlockDetected, UniqueViolation
from sqlalchemy import delete, func, select, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from ticket_agent.base.errors import Conflict, Refusal
from ticket_agent.operations.dispatch.tasks import Task
from ticket_agent.storage.accounts.credentials import digest
from ticket_agent.storage.accounts.roles import Role
from ticket_agent.storage.models.console import Receipt, ReceiptState
from web.base.console_auth import Staff, StaffRequest, signed_in_as
from web.base.rendering import redirect

router = APIRouter()

NOTHING_DONE = "That did not get through, and nothing was done. What you typed is kept: try again."


class ConsolePost(StaffRequest):
    """One post from the console. A post without an id, such as a script's, is carried out with no receipt."""

    def __init__(self, request: Request, staff: Staff, post_id: str, content: str) -> None:
        super().__init__(request, staff)
        self._id, self._key = post_id, digest(f"{staff.user.id} {post_id}")
        self._content = hmac.new(post_id.encode(), content.encode(errors="replace"), "sha256").hexdigest()
        self._session: Session | None = None

    @contextmanager
    def transaction(self, then: Task | None = None) -> Iterator[Session]:
        """Open the post's transaction, and send the task `then` after it commits.

        End the block with `return post.redirect(...)`. A repeated post skips the block and gets the first response.
        """
        try:
            with self.services.transaction(then) as session:
                self._refuse_repeat(session, "done")
                self._session = session
                yield session
        except DBAPIError as error:
            if isinstance(error.orig, UniqueViolation | DeadlockDetected):
                raise Conflict(
                    "Someone else changed this at the same moment, so nothing was done. Try again."
                ) from None
            raise
        finally:
            self._session = None

    @contextmanager
    def slow_work(self) -> Iterator[None]:
        """Like `transaction`, for a post that calls another service or runs several transactions of its own."""
        with self.database.exclusively(self._key) if self._id else nullcontext():
            with self.database.transaction() as session:
                self._refuse_repeat(session, "begun")
            try:
                yield
            except Refusal, HTTPException:
                with self.database.transaction() as session:
                    session.execute(delete(Receipt).filter_by(key=self._key))
                raise

    def redirect(self, path: str, toast: str = "", **undo: object) -> Response:
        """Redirect with a toast, and store that on the receipt. The toast must not quote a customer."""
        if self._id:
            plain = {
                name: value if isinstance(value, int | float | None) else str(value) for name, value in undo.items()
            }
            answer = {"path": path, "toast": toast, "undo": plain}
            with nullcontext(self._session) if self._session else self.database.transaction() as session:
                session.execute(update(Receipt).filter_by(key=self._key).values(state="done", answer=answer))
        return redirect(path, toast, **undo)

    def outcome(self) -> Response:
        """Return the post's response. A post that has not arrived is cancelled, so "nothing was done" stays true."""
        with self.database.transaction() as session:
            self._claim(session, "cancelled")
            receipt = session.get_one(Receipt, self._key)
        if receipt.state == "begun":
            with self.database.exclusively(self._key, wait=False) as has_ended:
                if not has_ended:
                    return Response(status_code=202)
        # Slow work may have ended since the read above, and a refusal would have deleted its receipt.
        with self.database.transaction() as session:
            self._claim(session, "cancelled")
            return _first_answer(session, session.get_one(Receipt, self._key))

    def _claim(self, session: Session, state: ReceiptState) -> bool:
        """Insert the receipt, and return whether its id was new. This waits for any transaction with the same id."""
        receipt = insert(Receipt).values(key=self._key, content=self._content, state=state)
        return session.scalar(receipt.on_conflict_do_nothing().returning(Receipt.key)) is not None

    def _refuse_repeat(self, session: Session, state: ReceiptState) -> None:
        if not self._id or self._claim(session, state):
            return
        receipt = session.get_one(Receipt, self._key)
        answer = _first_answer(session, receipt)
        if receipt.content != self._content:
            raise Conflict("This form was sent before, and that went through. What you changed since was not saved.")
        headers = {name: value for name, value in answer.headers.items() if name != "content-length"}
        raise HTTPException(303 if receipt.answer else 200, "This was done already.", headers)


def _first_answer(session: Session, receipt: Receipt) -> Response:
    if receipt.state == "cancelled":
        raise HTTPException(410, NOTHING_DONE)
    if receipt.state == "begun":
        raise Conflict("The server was interrupted, and may have done only part of that. Check before you try again.")
    if receipt.answer is None:
        return Response(status_code=204)
    undo = dict(receipt.answer["undo"])
    if undo.get("seconds"):
        age = session.execute(select(func.clock_timestamp())).scalar_one() - receipt.created_at
        undo["seconds"] = max(undo["seconds"] - int(age.total_seconds()), 0)
    return redirect(receipt.answer["path"], receipt.answer["toast"], **undo)


def _post_by(role: Role) -> Any:
    async def read(
        request: Request,
        staff: Annotated[Staff, signed_in_as(role)],
        x_post_id: Annotated[str, Header(max_length=100)] = "",
    ) -> ConsolePost:
        if request.headers.get("content-type", "").startswith("multipart/"):
            # Uploads may be large, so their size stands in for their content.
            fields: object = request.headers.get("content-length")
        else:
            fields = [field for field in (await request.form()).multi_items() if field[0] != "csrf_token"]
        return ConsolePost(request, staff, x_post_id, repr((request.url.path, fields)))

    return Depends(read)


# A route names the role that it needs by its parameter's type.
ViewerPost = Annotated[ConsolePost, _post_by("viewer")]
ReviewerPost = Annotated[ConsolePost, _post_by("reviewer")]
AdminPost = Annotated[ConsolePost, _post_by("admin")]


@router.post("/posts/outcome")
def outcome(post: ViewerPost) -> Response:
    """Tell a page whose post got no answer what became of it."""
    return post.outcome()
