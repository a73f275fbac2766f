"""The guided set-up, health probes, and customers' data."""
