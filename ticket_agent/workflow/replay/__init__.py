"""A ticket's history, and the dry runs that start from it: forks, backtests and recalls. None sends anything."""
