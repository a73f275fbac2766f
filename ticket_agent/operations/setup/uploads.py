"""Unpacking uploaded files into a temporary folder for the importers."""

import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from ticket_agent.base.errors import InvalidInput, Refusal, TooLarge
from ticket_agent.knowledge.importing.labels import names_staff_folder

LARGEST_UPLOAD = 200 * 1024 * 1024
MOST_FILES = 20_000


@contextmanager
def unpacked(uploads: Sequence[tuple[str, IO[bytes]]]) -> Iterator[Path]:
    """Yield the path of the single uploaded file or folder, or of a folder that holds them all.

    The temporary path is removed from a Refusal's message, so that it names files as the user knows them.
    """
    if not uploads:
        raise InvalidInput("Choose a file or a folder first.")
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        try:
            members: list[zipfile.ZipInfo] = []
            for relative, content in uploads:
                path = _path_in(root, relative)
                # A zip inside an uploaded folder is left packed, as it is by the command line.
                if path.suffix.lower() == ".zip" and (path.parent == root or len(uploads) == 1):
                    # The folder is named after the zip, because that name may mark its articles as internal.
                    folder = root / (path.stem.strip(".") or "upload")
                    _unpack(content, folder, members)
                    root = folder if len(uploads) == 1 else root
                else:
                    _place(path, content)
        except (OSError, ValueError) as error:
            raise InvalidInput(f"The files could not be stored: {getattr(error, 'strerror', None) or error}.") from None
        inside = [entry for entry in root.iterdir() if entry.name != "__MACOSX"]
        try:
            yield inside[0] if len(inside) == 1 and not names_staff_folder(root.name) else root
        except Refusal as refusal:
            raise type(refusal)(str(refusal).replace(f"{root}/", "").replace(str(root), "The upload")) from None


def _unpack(content: IO[bytes], folder: Path, members: list[zipfile.ZipInfo]) -> None:
    """Extract a zip. `members` collects the entries of all the upload's zips, because they share one limit."""
    folder.mkdir()
    try:
        with zipfile.ZipFile(content) as archive:
            members += archive.infolist()
            # The declared sizes can be trusted, because zipfile never reads more than an entry declares.
            if len(members) > MOST_FILES or sum(member.file_size for member in members) > 5 * LARGEST_UPLOAD:
                raise TooLarge(f"Zips may hold {MOST_FILES:,} files, of {5 * LARGEST_UPLOAD >> 20:,} MiB in all.")
            archive.extractall(folder)
    except zipfile.BadZipFile, zlib.error, RuntimeError, EOFError:
        raise InvalidInput("The zip is damaged, or has a password.") from None


def _path_in(root: Path, relative: str) -> Path:
    return root.joinpath(*(step for step in relative.replace("\\", "/").split("/") if step not in ("", ".", "..")))


def _place(path: Path, content: IO[bytes]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as file:
        shutil.copyfileobj(content, file)
