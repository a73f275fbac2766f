"""The pages and API routes for history, forks, backtests and recalls."""
