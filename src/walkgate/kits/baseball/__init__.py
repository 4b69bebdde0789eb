"""An MLB game predictor, kept honest by the nightly loop. docs/baseball.md is its manual."""

import lazy_loader

# The names in __init__.pyi are imported on first use: the dashboard loads `pages` for every project, baseball or not.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
