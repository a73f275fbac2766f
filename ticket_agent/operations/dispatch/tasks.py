"""The Celery tasks, and the queue that each goes to.

No task has arguments. The work itself is rows in Postgres, and a task claims whichever are due when it starts. A lost
message therefore loses nothing, a repeated one does no harm, and no customer's text reaches Redis.
"""

from enum import StrEnum

from ticket_agent.base.settings import Queue

# Another Celery app may share the Redis database, and have a queue called "mail" of its own.
QUEUE_PREFIX = "ticket-agent."
# A worker that takes none of these queues needs no encoder, and does not load one.
ENCODING_QUEUES = frozenset({"tickets", "decisions", "background"})


class Task(StrEnum):
    queue: Queue

    def __new__(cls, name: str, queue: Queue) -> Task:
        task = str.__new__(cls, f"ticket_agent.{name}")
        task._value_, task.queue = str(task), queue
        return task

    # Each of these claims a batch of due rows, and lasts until all of them are done.
    RUN_TICKETS = "run_tickets", "tickets"
    RUN_DECISIONS = "run_decisions", "decisions"
    DELIVER = "deliver", "delivery"
    SEND_MAIL = "send_mail", "mail"
    RUN_FORKS = "run_forks", "background"
    RUN_BACKTESTS = "run_backtests", "background"

    # These are chores, which only the schedule sends.
    POLL_CHANNELS = "poll_channels", "mail"
    MAINTAIN_INDEX = "maintain_index", "background"
    TRAIN_CLASSIFIER = "train_classifier", "background"
    ENFORCE_DEADLINES = "enforce_deadlines", "background"
    RENEW_CERTIFICATE = "renew_certificate", "background"
    RESUME_CORRECTIONS = "resume_corrections", "background"
    GROUP_KNOWLEDGE_GAPS = "group_knowledge_gaps", "background"
    PRUNE_TICKETS = "prune_tickets", "background"


class TaskFailed(Exception):
    """Celery shows a task's error in its events, so this one names only tickets and kinds of error."""
