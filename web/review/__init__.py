"""The queue, insights, saved replies and shadow mode."""
