"""One extension of each kind for ticket-agent. pyproject.toml registers them as entry points."""
