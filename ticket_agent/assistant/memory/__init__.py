"""What a draft remembers: of its own ticket, and of the same customer's earlier ones."""
