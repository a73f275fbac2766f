"""The pages and API routes for articles and categories."""
