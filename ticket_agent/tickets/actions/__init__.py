"""Calls to writing tools, such as a refund. Each needs a person's approval and leaves through the outbox."""
