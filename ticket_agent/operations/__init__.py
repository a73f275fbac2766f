"""Running an installation: background work, private servers, health, backups, privacy, set-up and the demo."""
