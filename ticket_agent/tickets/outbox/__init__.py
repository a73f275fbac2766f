"""The one way out: every reply leaves from here."""
