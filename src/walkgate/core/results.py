"""The base of every result: immutable, and plain data on request."""

import importlib
import math
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any, ClassVar

import msgspec

Progress = Callable[[str], None]
"""Told, in a few words, what a long job is doing."""


def quiet(message: str) -> None:
    """The Progress that shows nothing."""


class Result(msgspec.Struct, frozen=True):
    """Undefined numbers are NaN as attributes and None in `to_dict()`."""

    not_in_dict: ClassVar[tuple[str, ...]] = ()

    def to_dict(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        return {name: _plain(getattr(self, name)) for name in self.__struct_fields__ if name not in self.not_in_dict}

    def _repr_html_(self) -> str:
        """Tables and charts, in a notebook. Looked up by name, since reports are a higher layer."""
        return str(importlib.import_module("walkgate.reports.html").notebook_html(self))


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, Result):
        return value.to_dict()
    if isinstance(value, datetime):
        return value.isoformat().replace("+00:00", "Z")
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value
