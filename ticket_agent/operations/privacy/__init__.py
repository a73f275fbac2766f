"""Exporting and erasing what is stored about a customer."""
