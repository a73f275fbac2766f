"""Running a ticket again from one of its checkpoints, perhaps with edits."""
