"""Earning the right to send without review, from reviewers' own decisions."""
