"""The mail channel. It joins mail to tickets, and leaves formats and protocols to `ticket_agent.base.mail`."""
