"""Correcting the replies that passed on a mistake in an article."""
