"""What the graph's nodes use: drafting, checks, memory, look-ups, and the policy that allows automatic replies."""
