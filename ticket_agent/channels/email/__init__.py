"""The mail channel: what `ticket_agent.base.mail` reads and sends, joined to tickets."""
