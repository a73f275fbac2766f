"""Reading articles from a folder or a file, and storing what has changed."""
