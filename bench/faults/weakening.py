"""A copy of the source without one of its guards, to show that the judge would notice."""

import shutil

from tests.guards import CHECKOUT, GUARDS

# By the code that is taken out. Without them something is lost, duplicated and sent unreviewed, in this order.
REMOVABLE = {
    "lease-expiry": "Run.due_at <= func.now()",
    "one-reply-id": "delivery_id=item.delivery_id",
    "decision-revision": "if ticket.revision != revision:",
}


def guard_called(name):
    [guard] = (guard for guard in GUARDS if guard.code == REMOVABLE[name])
    return guard


def copy_without(guard, folder):
    copy = shutil.copytree(CHECKOUT, folder / "copy", ignore=shutil.ignore_patterns(".*"))
    source = copy / guard.file
    source.write_text(source.read_text().replace(guard.code, guard.without))
    return copy
