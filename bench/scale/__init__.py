from bench.scale.command import main

__all__ = ["main"]
