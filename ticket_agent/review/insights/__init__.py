"""Figures about the work, and what the articles fail to answer."""
