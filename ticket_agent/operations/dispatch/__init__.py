"""What a worker process does: it watches for due rows, and keeps many of them in flight."""
