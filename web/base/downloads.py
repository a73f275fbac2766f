"""Responses that a browser saves as a file. The console and the API share them."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from urllib.parse import quote
from uuid import UUID

from fastapi import Response
from fastapi.responses import StreamingResponse
from starlette.background import BackgroundTask

from ticket_agent.base.tables import write_table
from ticket_agent.operations.privacy.export import export_customer
from ticket_agent.storage.accounts.roles import Actor
from ticket_agent.tickets.attachments import read_attachment
from ticket_agent.tickets.incoming import Customer
from ticket_agent.workflow.replay.backtests.reports import as_table
from web.base.services import AppServices


def download(services: AppServices, ticket_id: UUID, file_id: int) -> Response:
    """Serve an attachment as a download, whatever type it claims, so that a browser never renders it."""
    with services.database.reading() as session:
        file = read_attachment(session, ticket_id, file_id)
    return saved_as(file.name, file.content)


def backtest_csv(services: AppServices, backtest_id: int) -> Response:
    with services.database.reading() as session, TemporaryDirectory() as folder:
        path = Path(folder, f"backtest-{backtest_id}.csv")
        write_table(path, *as_table(session, backtest_id))
        return saved_as(path.name, path.read_bytes(), "text/csv")


def customer_zip(services: AppServices, actor: Actor, customer: Customer) -> Response:
    """The zip is built in a temporary file, since attachments may be large. Closing the file deletes it."""
    file = TemporaryFile()  # noqa: SIM115
    export_customer(services.database, actor, customer, file)
    file.seek(0)
    headers = {"content-disposition": "attachment; filename=customer.zip"}
    chunks = iter(partial(file.read, 1 << 20), b"")
    return StreamingResponse(
        chunks, media_type="application/zip", headers=headers, background=BackgroundTask(file.close)
    )


def saved_as(name: str, content: bytes, media_type: str = "application/octet-stream") -> Response:
    disposition = f"attachment; filename*=UTF-8''{quote(name, safe='')}"
    return Response(content, media_type=media_type, headers={"content-disposition": disposition})
