"""HTTP tools that an admin declares: look-ups that read, and actions that a person approves."""
