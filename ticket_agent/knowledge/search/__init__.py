"""Finding the articles that answer a question."""
