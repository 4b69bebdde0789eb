"""Rows with the wrong number of cells. Polars would pad or cut them, and values would shift in silence."""

import csv
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import polars as pl

from walkgate.core.errors import InputError, shown


class Header(NamedTuple):
    lines_above: int
    separator: str
    columns: list[str]
    """Empty for a column without a name, which is a row index or padding."""


def too_many_cells(row: int, name: str, header: Header) -> InputError:
    return InputError(
        f"Row {row} of {name} has more cells than the header's {len(header.columns)}. Put quotes around any value that "
        f"contains {header.separator!r}, with no space before them, and end every row alike."
    )


def check_widths(file: Path, name: str, header: Header) -> None:
    """Each row must be as wide as the header, unless all of them end in further separators."""
    columns = header.columns
    fits = range(max((place + 1 for place, column in enumerate(columns) if column), default=0), len(columns) + 1)

    def is_sound(widths: dict[int, int]) -> bool:
        is_padded = len(widths) == 1 and min(widths) >= fits.stop and sum(widths.values()) > 1
        return is_padded or all(width in fits for width in widths)

    # Counting by line is quick, and is wrong only where a quoted cell goes on over several.
    line = pl.col("line")
    lines = pl.scan_lines(file.resolve(), name="line", glob=False).slice(header.lines_above + 1)
    width = line.str.replace_all('"[^"]*"', "").str.count_matches(header.separator, literal=True) + 1
    filled = lines.filter(line.str.strip_chars(f'{header.separator} \t\r"') != "")
    widths = dict(filled.group_by(width).len().collect().iter_rows())
    if is_sound(widths) and max(widths, default=0) <= fits.stop:  # the reader has looked into one surplus cell
        return
    first, counts = dict[int, int](), dict[int, int]()
    for number, row in _rows(file, header):
        if any(map(str.strip, row[len(columns) :])):
            raise too_many_cells(number, name, header)
        first.setdefault(len(row), number)
        counts[len(row)] = counts.get(len(row), 0) + 1
    if is_sound(counts):
        return
    cells = min((cells for cells in counts if cells not in fits), key=counts.__getitem__)
    if cells > len(columns):
        raise too_many_cells(first[cells], name, header)
    raise InputError(
        f"Row {first[cells]} of {name} has {cells} of the header's {len(columns)} cells, so it may be cut short or "
        f"shifted. Complete or remove it; an empty cell still needs its {header.separator!r}."
    )


def _rows(file: Path, header: Header) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, with its number."""
    with file.open(encoding="utf-8-sig", newline="") as lines:
        for number, cells in enumerate(csv.reader(islice(lines, header.lines_above, None), delimiter=header.separator)):
            if number and any(map(str.strip, cells)):
                yield number, cells


def refuse_lone_quote(file: Path, name: str, header: Header) -> None:
    with file.open(encoding="utf-8", errors="replace") as lines:
        for number, line in enumerate(lines, 1):
            if number > header.lines_above and line.count('"') % 2:
                raise InputError(
                    f"{name} has a quote without its partner, perhaps in line {number}: {shown(line.strip())}. "
                    'Close it, or write a quote inside a quoted value twice, like "5"" disk".'
                )
