"""Tickets and the acts that change them."""
