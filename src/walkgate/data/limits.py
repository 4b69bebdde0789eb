"""How large a table may be. docs/files.md lists every limit."""

from walkgate.core.errors import InputError

MAX_COLUMNS = 5_000
MAX_CELL = 100_000


def check_width(columns: int, name: str) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"{name} has at least {columns:,} columns, over the limit of {MAX_COLUMNS:,}. Drop some.")
