"""Honest validation and evidence-based promotion for models retrained on time-ordered data."""

import lazy_loader

# The public names are in __init__.pyi. Each is imported when it is first used, so a bot or `--help` pays for no more.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
