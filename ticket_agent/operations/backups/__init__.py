"""Making a backup, and restoring one into a new home."""
