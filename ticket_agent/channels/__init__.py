"""How messages arrive and replies leave. Each folder is one channel, which its channel.py declares."""
