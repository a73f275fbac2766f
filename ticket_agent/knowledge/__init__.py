"""Articles: importing, versioning, indexing and searching them."""
