"""What a draft must pass before it may go out unreviewed."""
