from bench.faults.command import main

__all__ = ["main"]
