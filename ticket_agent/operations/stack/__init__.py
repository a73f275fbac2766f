"""Running the whole product with one command: private servers and their supervisor."""
