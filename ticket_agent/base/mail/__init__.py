"""E-mail as a format and as protocols. Nothing here knows of tickets or the database."""
