"""Trying a change on past tickets before it is made."""
