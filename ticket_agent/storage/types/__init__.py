"""Typed dictionaries that are stored as JSON in rows and in checkpoints. Their field names are a stored format."""
