"""Tickets that arrive by signed webhook or through the API, and their replies."""
