"""Writing a reply from articles, and checking it."""
