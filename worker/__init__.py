"""The Celery worker."""

import os

# Before NumPy loads. Its products are small here, and spare threads would spin on the cores that other workers need.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
