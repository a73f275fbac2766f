"""The reviewers' work: the queue, deadlines, insights, and certifying automatic replies from their decisions."""
