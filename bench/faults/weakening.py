"""A copy of the source without one of its guards, to show that the judge would notice."""

import shutil

from tests.guards import CHECKOUT, GUARDS

_LISTED = {guard.code: (guard.file, guard.code, guard.without) for guard in GUARDS}
# Each is a list of edits: a file, the code to take out, and what takes its place.
REMOVABLE = {
    "lease-expiry": [_LISTED["Run.due_at <= func.now()"]],
    "one-reply-id": [_LISTED["delivery_id=item.delivery_id"]],
    "decision-revision": [_LISTED["if ticket.revision != revision:"]],
    # The policy is asked twice, and either check alone stops the reply.
    "review-policy": [
        ("ticket_agent/graph/nodes.py", "policies.why_review(category, confidence, route)", "None"),
        _LISTED["if item.actor is None:"],
    ],
}


def copy_without(name, folder):
    copy = shutil.copytree(CHECKOUT, folder / "copy", ignore=shutil.ignore_patterns(".*"))
    for file, code, without in REMOVABLE[name]:
        (copy / file).write_text((copy / file).read_text().replace(code, without))
    return copy
