"""Optional dependencies."""

import importlib
from types import ModuleType

from walkgate.core.errors import InputError


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"This needs {module.partition('.')[0]}, which is not installed. "
            f'In your walkgate checkout, run: pip install ".[{extra}]"'
        ) from error
