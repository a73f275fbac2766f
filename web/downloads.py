from urllib.parse import quote
from uuid import UUID

from fastapi import Response

from ticket_agent.tickets.attachments import read_attachment
from web.services import AppServices


def download(services: AppServices, ticket_id: UUID, file_id: int) -> Response:
    """Whatever a file claims to be, a browser saves it and never shows it."""
    with services.database.reading() as session:
        file = read_attachment(session, ticket_id, file_id)
    disposition = f"attachment; filename*=UTF-8''{quote(file.name, safe='')}"
    return Response(file.content, media_type="application/octet-stream", headers={"content-disposition": disposition})
