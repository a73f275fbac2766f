"""A self-hosted support ticket engine.

The names in `__init__.pyi` are the API for extensions, which docs/extensions.md describes. Everything else is internal.
Each name is imported on first use, so that `ticket-agent --help` does not wait for the engine's libraries.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
