"""Postgres, the only store of record: connections, tables, stored types, the audit log and staff accounts."""
