"""An installation's health: finding problems, alerting staff, `doctor` and metrics."""
