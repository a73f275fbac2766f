"""Taking tickets through the graph: claiming, executing and committing runs."""
