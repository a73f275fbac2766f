"""Memory for drafts: a summary of the ticket's own older messages, and the same customer's other tickets."""
