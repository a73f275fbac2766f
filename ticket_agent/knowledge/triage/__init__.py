"""Triage: a ticket's category and priority, and the confidence in that category."""
