"""The audit events of recalls in plain words. Each follows its actor's name."""

SENTENCES = {
    "correction_dismissed": "dismissed a correction, so that it is no longer owed",
    "correction_wanted": "asked for a correction to be drafted",
}
