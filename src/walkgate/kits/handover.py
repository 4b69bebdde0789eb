"""What the kits' commands share: reading settings, times and names, and handing a table over with the roles to use next."""

import math
import os
import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, get_args

import polars as pl

from walkgate.core.durations import to_instant
from walkgate.core.errors import InputError, shown, unknown
from walkgate.data.cells import as_text
from walkgate.data.export import write_table
from walkgate.data.files import matching
from walkgate.data.roles import DateOrder
from walkgate.data.table import Table
from walkgate.data.times import instants_of
from walkgate.reports.document import Block, Heading, Text

Place = str | os.PathLike[str]
Clock = Callable[[], datetime]
RoleNames = dict[str, str | list[str]]

UTC_TIME = pl.Datetime("us", "UTC")
_LINE = 76
_ESCAPED = r"^'([=@\t\r+-])"


def wall_clock() -> datetime:
    return datetime.now(UTC)


def instant(value: Any, setting: str, clock: Clock, timezone: str | None = None) -> int:
    """A time given as a setting; None and "now" read the clock."""
    return to_instant(clock()) if value is None or value == "now" else instants_of([value], setting, timezone)[0]


def unescaped(text: pl.Series) -> pl.Series:
    """Without the apostrophe that a written CSV puts before text like -25 bps, so that it is no formula."""
    return text.str.replace(_ESCAPED, "${1}") if text.str.starts_with("'").any() else text


def tidy_names(names: pl.Series) -> pl.Series:
    """Text without wide or styled letters, in which any run of spaces is one space."""
    text = unescaped(as_text(names))
    is_plain = not text.str.contains(r"[^ -~]|  ").any()
    return text if is_plain else text.str.normalize("NFKC").str.replace_all(r"\s+", " ")


def refuse_rows(table: Table, column: str, rows: pl.Series, rule: str) -> None:
    """`Table.refuse`, for the positions of the bad rows."""
    if len(rows):
        table.refuse(column, pl.repeat(False, table.frame.height, eager=True).scatter(rows.unique().sort(), True), rule)


def one_of(value: str, setting: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise unknown(setting, value, choices)


def check_date_order(date_order: str | None) -> None:
    if date_order is not None:
        one_of(date_order, "date order", get_args(DateOrder))


def check_amount(value: float, setting: str, below: float = math.inf) -> None:
    if not isinstance(value, int | float) or not 0 <= value < below:
        limit = f" and under {below:g}" if below < math.inf else ""
        raise InputError(f"{setting} is {shown(value)}, but must be a number of at least 0{limit}. Correct it.")


def hand_over(table: pl.DataFrame, out: Place | None, *sources: Any) -> str | None:
    """Write `table` if asked to, but never over what it was made from."""
    if out is None:
        return None
    files = [file for one in sources if isinstance(one, str | os.PathLike) for file in matching(os.fspath(one))]
    if Path(out).resolve() in (Path(file).resolve() for file in files):
        raise InputError(f"{out} is also an input, and would be overwritten. Choose another name for the output.")
    write_table(table, Path(out))
    return os.fspath(out)


def flags(roles: Mapping[str, str | list[str]]) -> str:
    return shlex.join(
        word
        for role, names in roles.items()
        for word in (f"--{role.replace('_', '-')}", names if isinstance(names, str) else ",".join(names))
    )


def next_step(out: str | None, roles: RoleNames) -> Iterator[Block]:
    yield Heading("Next" if out else "Next, once the table is written with --out FILE")
    yield command_text(f"walkgate audit {shlex.quote(out or 'FILE')} {flags(roles)}")


def command_text(command: str) -> Text:
    """Broken with backslashes, since a line that the terminal wraps could not be pasted."""
    lines = [""]
    for part in [command] if "'" in command else re.split(r"(?<=,)|(?<= )(?=--)", command):
        if lines[-1] and len(lines[-1] + part) > _LINE:
            lines.append("")
        lines[-1] += part
    return Text("\\\n".join(lines))
