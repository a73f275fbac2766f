"""The guards that a run can do without, to show that the judge would notice."""

from tests.guards import GUARDS

_LISTED = {guard.code: (guard.file, guard.code, guard.without) for guard in GUARDS}
# Each is a list of edits: a file, the code to take out, and what takes its place.
REMOVABLE = {
    "lease-expiry": [_LISTED["Run.due_at <= func.now()"]],
    "one-reply-id": [_LISTED["delivery_id=item.delivery_id"]],
    "decision-revision": [_LISTED["if ticket.revision == revision:"]],
    # The policy is asked twice, and either check alone stops the reply.
    "review-policy": [
        ("ticket_agent/workflow/graph/nodes.py", "policies.why_review(category, confidence, autonomy)", "None"),
        _LISTED["if item.actor is None:"],
    ],
}
