"""Alerts to staff, by Slack or by signed webhook."""
