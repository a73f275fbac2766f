"""How a team works its queue: who holds what, deadlines, alerts, rules, saved replies and incident notices."""
