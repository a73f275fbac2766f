import json

from rich.console import Console
from rich.table import Table


def print_table(header, rows):
    table = Table(*header, box=None)
    for row in rows:
        table.add_row(*map(str, row))
    Console(width=160, markup=False, highlight=False).print(table)


def print_result(**figures):
    """The last line, for programs."""
    print(json.dumps(figures))
