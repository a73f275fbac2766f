"""The outbox. An item goes through `enqueue`, `claims`, an attempt by its channel, and `outcomes`."""
