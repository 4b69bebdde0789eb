"""How large a table may be. docs/files.md lists every limit."""

from pathlib import Path

from walkgate.core.errors import InputError

MAX_COLUMNS = 5_000
MAX_CELL = 100_000
MAX_LINE = 8 << 20


def check_width(columns: int, name: str) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"{name} has at least {columns:,} columns, over the limit of {MAX_COLUMNS:,}. Drop some.")


def check_lines(file: Path, name: str) -> None:
    """Looks at one line in every few megabytes, which a much longer line cannot avoid."""
    with file.open("rb") as source:
        for offset in range(0, file.stat().st_size, MAX_LINE):
            source.seek(offset)
            if len(source.readline(MAX_LINE)) == MAX_LINE:
                raise InputError(
                    f"{name} has a line of over {MAX_LINE >> 20} MB, and a cell may hold {MAX_CELL:,} bytes at most. "
                    "Check that it is a table, or drop the long column."
                )
