"""Removes each guard in turn from a copy of the source, and checks that its test then fails.

.venv/bin/python -m tests.guards [GUARANTEE ...]
"""

# ruff: noqa: E501

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

CHECKOUT = Path(__file__).parents[1]


class Guard(NamedTuple):
    guarantee: int
    file: str
    code: str
    without: str
    # Under tests/, and a part of the test's name.
    test_file: str
    test: str


INTAKE, RECOVERY, AUTHORITY = "channels/test_intake.py", "workflow/test_recovery.py", "workflow/test_authority.py"
DELIVERY, TICKETS = "channels/test_delivery.py", "ticket_agent/tickets/"
COMMIT, DISPATCH = "ticket_agent/workflow/runs/commit.py", "ticket_agent/tickets/outbox/claims.py"
WALK = "workflow/test_any_interleaving.py"
ACTIONS, DATABASE, LOCKS = "tickets/test_actions.py", "ticket_agent/storage/database.py", "storage/test_locks.py"
GUARDS = [
    Guard(1, TICKETS + "intake.py", "pack(runs)", "pack([])", INTAKE, "stored_before_the_answer"),
    Guard(1, TICKETS + "intake.py", 'self._earlier.get((submission.submitter, key)) or self._earlier.get(("", key))', "None", INTAKE, "repeated_delivery"),
    Guard(2, "ticket_agent/workflow/runs/claims.py", "Run.due_at <= func.now()", "Run.lease.is_(None)", RECOVERY, "exclusive"),
    Guard(2, "ticket_agent/workflow/runs/runner.py", "if claim.attempts > ATTEMPTS", "if False", RECOVERY, "keeps_failing"),
    Guard(2, DATABASE, "_end_when_silent(connection, LOCK_SILENCE_SECONDS)", "pass", LOCKS, "frozen_one"),
    Guard(2, DATABASE, "pg_terminate_backend(pid)", "pid", LOCKS, "stalls_among"),
    Guard(3, COMMIT, " and ticket.revision == thread.claim.revision", "", RECOVERY, "overtaken_by_a_message"),
    Guard(3, COMMIT, "in threads if thread.claim.lease in held]", "in threads]", RECOVERY, "lost_its_lease"),
    Guard(3, COMMIT, "    sla = cache(", "    session.connection().connection.commit()\n    sla = cache(", RECOVERY, "fails_late"),
    Guard(4, "ticket_agent/workflow/graph/build.py", '"sync"', '"exit"', "workflow/test_ways_through.py", "every_step"),
    Guard(5, TICKETS + "handling.py", "if ticket.revision == revision:", "if True:", AUTHORITY, "an_older_draft"),
    Guard(5, "ticket_agent/workflow/graph/nodes.py", 'decision["revision"] != runtime.context.revision', "False", AUTHORITY, "resuming_without"),
    Guard(5, "ticket_agent/workflow/runs/thread.py", "NEW_TURN if self.checkpoints.head else {}", "{}", AUTHORITY, "does_not_carry_over"),
    Guard(5, TICKETS + "transitions.py", "if not item.attempts:", "if False:", AUTHORITY, "reply_not_yet_attempted"),
    Guard(5, DISPATCH, "item.attempts == 0 and item.revision < ticket.asked_revision", "False", AUTHORITY, "revision_is_checked_again"),
    Guard(5, DISPATCH, "if item.actor is None:", "if False:", AUTHORITY, "automatic_reply_is_checked_again"),
    Guard(5, DISPATCH, "for source in item.cited)", "for source in [])", AUTHORITY, "automatic_reply_is_checked_again"),
    Guard(5, "ticket_agent/channels/delivery.py", "time.time() > delivery.safe_until", "False", DELIVERY, "wakes_after"),
    Guard(6, DISPATCH, "delivery_id=item.delivery_id", "delivery_id=uuid4()", DELIVERY, "retries_carry_one_id"),
    Guard(6, "ticket_agent/storage/models/statuses.py", '("queued",), "sending"', '("queued",), "answered"', DELIVERY, "retries_carry_one_id"),
    Guard(6, "ticket_agent/channels/delivery.py", "in_doubt=True", "in_doubt=False", "channels/test_mail.py", "unknown_outcome"),
    Guard(5, DISPATCH, '((_earlier.kind == "action") & (OutboxItem.kind == "reply"))', "False", ACTIONS, "only_proposed"),
    Guard(5, "ticket_agent/workflow/graph/drafting.py", "[tools.review_reason, drafted.failure]", "[drafted.failure]", ACTIONS, "only_proposed"),
    Guard(6, DISPATCH, "OutboxItem.target == item.target, MAY_HAVE_RUN", "False", ACTIONS, "two_tickets"),
    Guard(6, "ticket_agent/tickets/actions/approval.py", "if earlier and not (wanted", "if False and not (wanted", ACTIONS, "between_the_refund"),
    Guard(8, "ticket_agent/assistant/memory/other_tickets.py", "Ticket.customer_key == _queries.c.customer_key, ", "", "assistant/memory/test_memory.py", "however_alike"),
    Guard(8, "ticket_agent/assistant/tools/requests.py", "not error and tool.owner and", "False and", "assistant/tools/test_lookups.py", "another_customers"),
    Guard(5, TICKETS + "replies.py", "sending.shadow not in (None, shadow)", "False", "review/test_going_live.py", "page_promised"),
    Guard(6, "ticket_agent/tickets/outbox/enqueue.py", 'decision and decision.get("for_receiver")', "False", WALK, "receiver_got"),
    Guard(6, DISPATCH, "item.may_have_left or item.channel in dropping_repeats", "False", WALK, "receiver_got"),
    Guard(8, "ticket_agent/workflow/graph/drafting.py", "requester.has_past and requester.verified", "requester.has_past", "assistant/memory/test_identity.py", "until_staff"),
    Guard(7, "ticket_agent/workflow/replay/dry_run.py", '"decision": None, ', "", "workflow/replay/test_forks.py", "replay_from_any"),
    Guard(8, "ticket_agent/channels/email/threads.py", "lambda ticket: takes_part(ticket, email)", "lambda ticket: True", "channels/test_reported_faults.py", "a_stranger"),
    Guard(9, "ticket_agent/workflow/graph/nodes.py", 'if triage and triage["chosen_by"] == "model":', "if False:", AUTHORITY, "a_model_cannot"),
    Guard(9, "web/base/rendering.py", "autoescape=True", "autoescape=False", "browser/test_console.py", "markup_stays_text"),
    Guard(10, "ticket_agent/workflow/graph/state.py", "    triage: Triage | None", "    sorting: Triage | None", "workflow/test_stored_format.py", "resumes"),
]  # fmt: skip


def weakened_copy(folder, edits):
    """Each edit is a file, the code to take out, and what takes its place."""
    copy = shutil.copytree(CHECKOUT, Path(folder, "copy"), ignore=shutil.ignore_patterns(".*"))
    for file, code, without in edits:
        (copy / file).write_text((copy / file).read_text().replace(code, without))
    return copy


def is_caught(guard):
    with tempfile.TemporaryDirectory() as folder:
        copy = weakened_copy(folder, [(guard.file, guard.code, guard.without)])
        command = [sys.executable, "-m", "pytest", "-xq", f"tests/{guard.test_file}", "-k", guard.test]
        run = subprocess.run(
            command, cwd=copy, env=os.environ | {"PYTHONPATH": str(copy)}, capture_output=True, text=True
        )
    # An error in setting up would show only that the copy is broken.
    return "1 failed" in run.stdout


if __name__ == "__main__":
    missed = 0
    for guard in GUARDS:
        if str(guard.guarantee) in sys.argv[1:] or len(sys.argv) == 1:
            caught = is_caught(guard)
            missed += not caught
            print(
                f"{'caught' if caught else 'MISSED'}  guarantee {guard.guarantee}  {guard.file}  {guard.test}",
                flush=True,
            )
    sys.exit(missed)
