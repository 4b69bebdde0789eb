"""Delimited text to a frame of text: `cells` decides what each column holds."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

import polars as pl

from walkgate.core.errors import InputError, listed
from walkgate.data.limits import check_lines, check_width
from walkgate.data.ragged import Header, check_widths, refuse_lone_quote, too_many_cells
from walkgate.data.values import EMPTY_WORDS

LARGE_BYTES = 256 << 20

_SEPARATORS = ",;\t|"
_LINES_ABOVE_HEADER = 30
_START = 2_000_000
_SPARE = "walkgate:spare"


def read_delimited(file: Path, name: str, names: Sequence[str], texts: Collection[str] | None) -> pl.DataFrame:
    """`file` is UTF-8. If it is large and `texts` is given, the other columns' numbers are not kept as text."""
    above, separator, columns = header = _header(file, name, names)
    check_lines(file, name)
    keys = [f"column_{place}" for place in range(len(columns))]
    named = {key: column for key, column in zip(keys, columns, strict=True) if column}
    # A spare column shows whether rows that are wider than the header hold anything there.
    # The header is dropped only once all is read: a lazy slice would hide a malformed file.
    scan = pl.scan_csv(
        file.resolve(),
        glob=False,
        separator=separator,
        has_header=False,
        skip_lines=above,
        schema=dict.fromkeys([*keys, _SPARE], pl.String),
        missing_columns="insert",
        truncate_ragged_lines=True,
    ).select(*named, pl.col(_SPARE).str.strip_chars() != "")
    try:
        numbers = {}
        if texts is not None and file.stat().st_size > LARGE_BYTES:
            spelled = {text.strip().casefold() for text in texts}
            numbers = _numbers(scan, [key for key in named if named[key].casefold() not in spelled])
        cells = scan.drop(numbers).collect()[1:]
    except pl.exceptions.ComputeError:
        refuse_lone_quote(file, name, header)
        raise
    if len(too_long := cells[_SPARE].arg_true()):
        raise too_many_cells(too_long[0] + 1, name, header)
    check_widths(file, name, header)
    return pl.DataFrame(
        [(numbers[key] if key in numbers else _unquoted(cells[key])).alias(named[key]) for key in named]
    )


def _unquoted(column: pl.Series) -> pl.Series:
    """Polars keeps the quotes of a cell that has a space before them."""
    return column.str.replace(r'^ +"(.*)" *$', "${1}") if column.str.starts_with(' "').any() else column


def _header(file: Path, name: str, names: Sequence[str]) -> Header:
    with file.open("rb") as source:
        lines = (
            source.read(_START)
            .decode("utf-8-sig", "ignore")
            .replace("\r", "")
            .split("\n", _LINES_ABOVE_HEADER)[:_LINES_ABOVE_HEADER]
        )
    if not any(line.strip() for line in lines):
        raise InputError(f"{name} is empty. Export it again, with a header and its rows.")
    check_width(max(max(map(line.count, _SEPARATORS)) for line in lines), name)
    line = lines[above := _lines_above_header(lines, names)]
    sniffer = csv.Sniffer()
    sniffer.preferred = sorted(_SEPARATORS, key=line.count, reverse=True)
    separator = sniffer.sniff(line, _SEPARATORS).delimiter if set(line) & set(_SEPARATORS) else ","
    # A quoted name may go on over several lines.
    rows = csv.reader((f"{line} " for line in lines[above:]), delimiter=separator, skipinitialspace=True)
    columns = [column.strip() for column in next(rows)]
    if twice := [column for column, count in Counter(columns).items() if column and count > 1]:
        raise InputError(f"The header of {name} has {listed(twice)} more than once. Give each column its own name.")
    return Header(above, separator, columns)


def _lines_above_header(lines: list[str], names: Sequence[str]) -> int:
    """The header is the first line that names most of the expected columns, or else the first that is mostly filled."""
    wanted = {name.strip().casefold() for name in names}
    cells = [
        [cell for part in re.split(f"[{_SEPARATORS}]", line.casefold()) if (cell := part.strip(' "'))] for line in lines
    ]
    named, widths = [len(wanted & set(own)) for own in cells], sorted(len(own) for own in cells if own) or [0]
    least = max(widths[len(widths) // 2] / 2, 1)
    return max(range(len(lines)), key=lambda place: (named[place] > max(named) / 2, len(cells[place]) > least))


def _numbers(scan: pl.LazyFrame, keys: list[str]) -> dict[str, pl.Series]:
    """Those of the columns that hold only plain numbers, read a batch at a time: as text they take twice the memory."""
    parts: dict[str, list[pl.Series]] = {key: [] for key in keys}
    for number, batch in enumerate(scan.select(keys).collect_batches() if keys else ()):
        for key in list(parts):
            text = batch[key] if number else batch[key][1:]
            numbers = text.cast(pl.Float64, strict=False)
            gaps_only = numbers.null_count() == text.null_count() or (
                text.filter(numbers.is_null()).str.to_lowercase().is_in(list(EMPTY_WORDS)).all()
            )
            if gaps_only and not is_code(text, numbers):
                parts[key].append(numbers)
            else:
                del parts[key]
    return {key: pl.concat(parts.pop(key), rechunk=True) for key in list(parts) if parts[key]}


def is_code(text: pl.Series, numbers: pl.Series) -> bool:
    """Whole numbers with a leading zero, or too long for a float, name something."""
    return bool((numbers == numbers.floor()).all() and text.str.contains(r"^(0\d+|\d{17,})$").any())
