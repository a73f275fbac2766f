"""Running the whole product with one command. Start reading at up.py."""
