"""Delimited text to a frame of text: `cells` decides what each column holds."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

import polars as pl

from walkgate.core.errors import InputError, listed
from walkgate.data.limits import check_width

LARGE_BYTES = 256 << 20

_SEPARATORS = ",;\t|"
_LINES_ABOVE_HEADER = 30
_START = 2_000_000
_SPARE = "walkgate:spare"
_USUAL_GAPS = ["NA", "N/A", "#N/A", "null", "NULL"]


def read_delimited(file: Path, name: str, names: Sequence[str], texts: Collection[str] | None) -> pl.DataFrame:
    """`file` is UTF-8. If it is large and `texts` is given, the other columns' numbers are not kept as text."""
    with file.open("rb") as source:
        lines = source.read(_START).decode("utf-8-sig", "ignore").replace("\r", "").split("\n")
    if not any(line.strip() for line in lines[:_LINES_ABOVE_HEADER]):
        raise InputError(f"{name} is empty. Export it again, with a header and its rows.")
    check_width(max(max(map(line.count, _SEPARATORS)) for line in lines[:_LINES_ABOVE_HEADER]), name)
    above = _lines_above_header(lines[:_LINES_ABOVE_HEADER], names)
    header = lines[above]
    separator = csv.Sniffer().sniff(header, _SEPARATORS).delimiter if set(header) & set(_SEPARATORS) else ","
    # A quoted name may go on over several lines.
    headings = next(csv.reader((f"{line} " for line in lines[above:]), delimiter=separator, skipinitialspace=True))
    columns = [heading.strip() for heading in headings]
    if twice := [column for column, count in Counter(columns).items() if column and count > 1]:
        raise InputError(f"The header of {name} has {listed(twice)} more than once. Give each column its own name.")
    # A column without a name is a row index or padding.
    named = {f"column_{place}": column for place, column in enumerate(columns) if column}
    is_large = texts is not None and file.stat().st_size > LARGE_BYTES
    # One spare column catches a row with too many cells, which would otherwise shift values in silence.
    scan = pl.scan_csv(
        file.resolve(),
        glob=False,
        separator=separator,
        has_header=False,
        skip_lines=above,
        schema=dict.fromkeys([*(f"column_{place}" for place in range(len(columns))), _SPARE], pl.String),
        missing_columns="insert",
        truncate_ragged_lines=True,
    ).select(*named, pl.col(_SPARE).str.strip_chars() != "")[1:]
    spelled = {text.strip().casefold() for text in texts or ()}
    numbers = _numbers(scan, [key for key in named if named[key].casefold() not in spelled]) if is_large else {}
    cells = scan.drop(numbers).collect()
    if len(too_long := cells[_SPARE].arg_true()):
        raise InputError(
            f"Row {too_long[0] + 1} of {name} has more cells than the header's {len(columns)}. "
            f"Put quotes around any value that contains {separator!r}."
        )
    return pl.DataFrame(
        [(numbers[key] if key in numbers else cells[key]).alias(column) for key, column in named.items()]
    )


def _lines_above_header(lines: list[str], names: Sequence[str]) -> int:
    """The header is the line that names most of the expected columns; failing that, the first that is mostly filled."""
    wanted = {name.strip().casefold() for name in names}
    cells = [
        [cell for part in re.split(f"[{_SEPARATORS}]", line.casefold()) if (cell := part.strip(' "'))] for line in lines
    ]
    usual = sorted(len(own) for own in cells if own or not any(cells))
    return max(
        range(len(lines)),
        key=lambda place: (len(wanted & set(cells[place])), len(cells[place]) > max(usual[len(usual) // 2] / 2, 1)),
    )


def _numbers(scan: pl.LazyFrame, keys: list[str]) -> dict[str, pl.Series]:
    """Those of the columns that hold only plain numbers, read a batch at a time: as text they take twice the memory."""
    parts: dict[str, list[pl.Series]] = {key: [] for key in keys}
    for batch in scan.select(keys).collect_batches() if keys else ():
        for key in list(parts):
            text = batch[key]
            numbers = text.cast(pl.Float64, strict=False)
            gaps_only = (
                numbers.null_count() == text.null_count() or text.filter(numbers.is_null()).is_in(_USUAL_GAPS).all()
            )
            if gaps_only and not is_code(text, numbers):
                parts[key].append(numbers)
            else:
                del parts[key]
    return {key: pl.concat(parts.pop(key), rechunk=True) for key in list(parts) if parts[key]}


def is_code(text: pl.Series, numbers: pl.Series) -> bool:
    """Whole numbers with a leading zero, or too long for a float, name something."""
    return bool((numbers == numbers.floor()).all() and text.str.contains(r"^(0\d+|\d{17,})$").any())
