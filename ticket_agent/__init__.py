"""The domain: everything that the web process, the workers and the command line share."""
