"""What drafts are made from: articles, the search over them, and the triage classifier."""
