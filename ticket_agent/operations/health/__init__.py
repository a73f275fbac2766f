"""Knowing that an installation is well: problems, alerts, probes and metrics."""
