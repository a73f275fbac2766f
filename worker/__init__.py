"""The Celery worker."""

import os

from ticket_agent.operations.stack.environment import TRACING

# Before NumPy loads. Its products are small here, and spare threads would spin on the cores that other workers need.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# `ticket-agent worker` has removed these already, but Celery's own command has not.
for name in [name for name in os.environ if name.upper().startswith(TRACING)]:
    del os.environ[name]
