"""The routes by which messages arrive, and the page that shows each channel."""
