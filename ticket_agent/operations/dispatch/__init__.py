"""Background work: the Celery tasks and their queues, sending them, and what a worker does for each."""
