"""Finding the migrations and demo data that ship with the package."""

from pathlib import Path

PACKAGE = Path(__file__).parents[1]


def bundled(folder: str) -> Path:
    """A folder that sits at the top of a checkout, and inside the package in a wheel."""
    in_wheel = PACKAGE / "bundled" / folder
    return in_wheel if in_wheel.is_dir() else PACKAGE.parent / folder
