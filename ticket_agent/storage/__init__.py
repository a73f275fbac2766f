"""Postgres, the only store of record: connections, migrations and installation-wide values."""
