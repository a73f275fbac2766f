"""Turning a customer's words into something that triage and retrieval can compare."""
