"""The HTTP tools that an admin declares: look-ups, which only read, and actions, which a person must approve."""
