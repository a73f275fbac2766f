from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote
from uuid import UUID

from fastapi import Response

from ticket_agent.replay.reports import as_table
from ticket_agent.tables import write_table
from ticket_agent.tickets.attachments import read_attachment
from web.services import AppServices


def download(services: AppServices, ticket_id: UUID, file_id: int) -> Response:
    """Whatever a file claims to be, a browser saves it and never shows it."""
    with services.database.reading() as session:
        file = read_attachment(session, ticket_id, file_id)
    return saved_as(file.name, file.content)


def backtest_csv(services: AppServices, backtest_id: int) -> Response:
    with services.database.reading() as session, TemporaryDirectory() as folder:
        path = Path(folder, f"backtest-{backtest_id}.csv")
        write_table(path, *as_table(session, backtest_id))
        return saved_as(path.name, path.read_bytes(), "text/csv")


def saved_as(name: str, content: bytes, media_type: str = "application/octet-stream") -> Response:
    disposition = f"attachment; filename*=UTF-8''{quote(name, safe='')}"
    return Response(content, media_type=media_type, headers={"content-disposition": disposition})
