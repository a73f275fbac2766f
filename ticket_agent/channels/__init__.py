"""How messages reach us and how replies reach customers."""
