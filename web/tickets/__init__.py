"""The ticket page and the API routes for tickets."""
