"""Time travel: history, forks, backtests and recalls. What runs here runs in threads of its own, and sends nothing."""
