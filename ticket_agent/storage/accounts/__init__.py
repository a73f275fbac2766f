"""Who may do what: staff accounts, sign-ins and API tokens."""
