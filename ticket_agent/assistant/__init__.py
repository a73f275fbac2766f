"""What the graph's nodes call: drafting, checks, memory, look-ups, and the policy for automatic replies."""
