"""The demo shop: its data, and a small order service for its tools."""
