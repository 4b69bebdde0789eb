"""The errors that walkgate raises. Each gives the value, the rule and the next step."""

import difflib
from collections.abc import Iterable


class WalkgateError(Exception):
    """The base of every error that walkgate raises on purpose."""


class InputError(WalkgateError, ValueError):
    """A table, an option or a config file breaks a rule."""


class FitError(WalkgateError):
    """A model could not be fitted, loaded or run."""


class StoreError(WalkgateError):
    """The project's database could not be read or written. Nothing acknowledged was lost."""


class BusyError(WalkgateError):
    """Another job holds the project, or changed it first."""


def shown(value: object) -> str:
    """A user's value, quoted and short enough for a message."""
    text = repr(value)
    return text if len(text) <= 70 else f"{text[:66]}...'"


def listed(names: Iterable[object], most: int = 12) -> str:
    """Names joined by commas, cut off after `most`."""
    items = [str(name) for name in names]
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def unknown(kind: str, name: object, choices: Iterable[str], where: str = "") -> InputError:
    """An error for a name that is not among `choices`, with the nearest one."""
    known = list(choices)
    close = difflib.get_close_matches(str(name), known, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return InputError(f"There is no {kind} {shown(name)}{where}.{hint} Use one of: {listed(known, 30) or '(none)'}.")
