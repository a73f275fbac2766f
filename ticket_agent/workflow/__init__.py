"""The LangGraph graph, the runs that take a ticket through it, and replay."""
