"""The mail channel: what `ticket_agent.mail` reads and sends, joined to tickets."""
