"""What a ticket is about, how urgent it is, and how sure we are."""
