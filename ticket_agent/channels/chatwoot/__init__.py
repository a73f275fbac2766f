"""Chatwoot, through its agent bot API."""
