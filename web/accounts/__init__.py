"""Signing in, and the pages for people, API tokens and the audit log."""
