"""Knowing that an installation is well: troubles, alerts, probes and metrics."""
