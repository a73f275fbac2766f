"""The checks that a draft must pass to be sent without review. Start reading at `checker`."""
