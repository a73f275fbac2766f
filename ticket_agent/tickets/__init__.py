"""Tickets and everything that changes them. Start at `intake.accept` and `decisions.decide`."""
