"""Matching a file's headings to the wanted columns, and making rows of its cells."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ticket_agent.base.errors import InvalidInput
from ticket_agent.base.text.cleaning import storable
from ticket_agent.base.text.normalization import normalize

LONGEST_HEADING = 200


@dataclass(frozen=True)
class Row:
    place: str
    # The trimmed cell of each wanted column. It is empty if the file has no such column.
    values: dict[str, str]
    # The columns that the file does have.
    given: frozenset[str]
    # The given columns that lie beyond this row's last cell.
    cut_off: frozenset[str] = frozenset()


class Columns:
    """Finds the wanted columns among a file's headings, whatever their case, spacing and punctuation."""

    def __init__(
        self,
        required: Sequence[str],
        optional: Sequence[str],
        mapping: Mapping[str, str],
        aliases: Mapping[str, Sequence[str]],
    ) -> None:
        names = [*required, *optional]
        if unknown := sorted(mapping.keys() - set(names)):
            raise InvalidInput(f"There is no column called {unknown[0]!r} to map. Choose from {', '.join(names)}.")
        self._mapping = mapping
        self._needed = [name for name in names if name in required or name in mapping]
        mapped = {heading_key(heading) for heading in mapping.values()}
        self._headings = {
            name: [heading_key(mapping[name])]
            if name in mapping
            else [key for key in map(heading_key, _preferred(name, aliases.get(name, ()))) if key not in mapped]
            for name in names
        }

    def locate(self, header: Sequence[str]) -> dict[str, int]:
        keys = [heading_key(heading) for heading in header]
        found: dict[str, int] = {}
        for name, headings in self._headings.items():
            places = [keys.index(heading) for heading in headings if heading in keys]
            if free := [place for place in places if name in self._mapping or place not in found.values()]:
                found[name] = free[0]
        return found

    def likeness(self, header: Sequence[str]) -> tuple[int, int]:
        """How well a row would serve as the header: how many needed columns it has, then how many wanted ones."""
        found = self.locate(header)
        return sum(name in found for name in self._needed), len(found)

    def suffice(self, header: Sequence[str]) -> bool:
        return self.likeness(header)[0] == len(self._needed)

    def demand(self, header: Sequence[str]) -> dict[str, int]:
        found = self.locate(header)
        if missing := [name for name in self._needed if name not in found]:
            present = ", ".join(repr(heading.strip()[:40]) for heading in header[:30] if heading.strip())
            raise InvalidInput(
                f"no column is headed {self._mapping.get(missing[0], missing[0])!r}. "
                f"The headings are {present}. Rename one, or say which it is with --column {missing[0]}=HEADING."
            )
        keys = [heading_key(heading) for heading in header]
        if repeated := [header[place] for place in found.values() if keys.count(keys[place]) > 1]:
            raise InvalidInput(f"two columns are headed {repeated[0].strip()!r}. Rename one of them.")
        return found

    def row(self, place: str, cells: Sequence[str], found: Mapping[str, int]) -> Row:
        values = {name: _tidy(cells[index]) for name, index in found.items() if index < len(cells)}
        return Row(
            place, dict.fromkeys(self._headings, "") | values, frozenset(found), frozenset(found.keys() - values.keys())
        )


def parse_mapping(pairs: Iterable[str]) -> dict[str, str]:
    """Parses options such as `--column body=Answer`."""
    mapping = {}
    for pair in pairs:
        name, _, heading = pair.partition("=")
        if not heading.strip():
            raise InvalidInput(f"Write a column as NAME=HEADING, with the heading as in your file, not {pair!r}.")
        mapping[name.strip().lower()] = heading
    return mapping


def cell_text(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(cell_text, value))
    if isinstance(value, bool):
        return str(value).lower()
    # A spreadsheet keeps the id 17 as 17.0.
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)


def as_id(cell: str) -> str:
    """Turns "17.0" back into "17". Data frames write ids that way once their column has an empty cell."""
    return cell.removesuffix(".0") if re.fullmatch(r"\d+\.0", cell) else cell


def heading_key(heading: str) -> str:
    return re.sub(r"[\W_]+", "", normalize("NFKC", heading[:LONGEST_HEADING]).casefold())


def is_blank(cells: Sequence[str]) -> bool:
    return not any(cell.strip() for cell in cells)


def _preferred(name: str, aliases: Sequence[str]) -> Sequence[str]:
    """The headings to look for, best first. The column's own name leads, unless the aliases list it themselves."""
    return aliases if name in aliases else [name, *aliases]


def _tidy(cell: str) -> str:
    return normalize("NFC", storable(cell)).replace("\r\n", "\n").strip().strip("\ufeff\u200b")
