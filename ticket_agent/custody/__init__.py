"""Looking after the data: backups, restoring, and one customer's export and erasure."""
