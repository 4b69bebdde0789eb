"""The entries of the decision log as a table: parsing lines, and dropping doubles."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from walkgate.live.journal import END, FIELDS, REPEAT_AFTER

SCHEMA = pl.Schema(
    {
        "at": pl.Int64,
        "key": pl.String,
        "would_allow": pl.Boolean,
        "version": pl.Int64,
        "mode": pl.String,
        "reason": pl.String,
        "id": pl.Int64,
        "allow": pl.Boolean,
        "probability": pl.Float64,
        "recipe": pl.String,
        "trained_to": pl.Int64,
        "explore": pl.Float64,
        "missing": pl.String,
        "features": pl.String,
    }
)
BRIEF = [name for name in SCHEMA if name != "features"]

CHUNK = 32 << 20

_ANSWER = ("would_allow", "version", "mode", "reason")


def no_entries() -> pl.DataFrame:
    return pl.DataFrame(schema={name: SCHEMA[name] for name in BRIEF})


def parse(lines: bytes, columns: Sequence[str], keep: pl.Expr | None = None) -> pl.DataFrame:
    """Whole lines of a live file, without any that were cut short."""
    cells = pl.scan_csv(
        b"\t" * (len(FIELDS) - 1) + b"\n" + lines,
        has_header=False,
        schema=dict.fromkeys(FIELDS, pl.String),
        separator="\t",
        quote_char=None,
        encoding="utf8-lossy",
        truncate_ragged_lines=True,
    )

    def typed(name: str) -> pl.Expr:
        column = pl.col(name)
        if name == "key":
            escaped = pl.when(column.str.contains("\\", literal=True)).then(column)
            return pl.coalesce(
                escaped.str.json_decode(pl.String), column.str.strip_prefix('"').str.strip_suffix('"')
            ).alias(name)
        return column == "1" if SCHEMA[name] == pl.Boolean else column.cast(SCHEMA[name], strict=False)

    entries = cells.filter(pl.col("end") == END).select(map(typed, columns)).drop_nulls("at")
    return (entries if keep is None else entries.filter(keep)).collect()


def read_from(path: Path, offset: int, columns: Sequence[str]) -> Iterator[tuple[pl.DataFrame, int]]:
    """A live file's entries after `offset`, a piece at a time, each with the offset that it ends at."""
    with path.open("rb") as file:
        file.seek(offset)
        while lines := file.read(CHUNK) + file.readline():
            whole = lines.rfind(b"\n") + 1
            offset += whole
            yield parse(lines if whole == len(lines) else lines[:whole], columns), offset
            if whole < len(lines):
                return


def once(entries: pl.DataFrame) -> pl.DataFrame:
    """In time order, without what a race, a rerun, a crashed rotation or another host wrote twice."""
    entries = entries.sort("at", maintain_order=True) if not entries["at"].is_sorted() else entries
    suspects = entries.with_row_index("place").filter(pl.col("key").hash().is_duplicated())
    suspects = suspects.select("place", "at", "id", "key", answer=pl.struct(_ANSWER).hash())
    distinct = suspects.filter(pl.col("id").is_first_distinct()).sort(pl.col("key").hash(), "place")
    repeats = (pl.col("key") == pl.col("key").shift()) & (pl.col("answer") == pl.col("answer").shift())
    kept = _spaced(distinct.with_columns(repeat=(repeats & (pl.col("at").diff() < REPEAT_AFTER)).fill_null(False)))
    if len(kept) == suspects.height:
        return entries
    return entries.filter(
        pl.repeat(True, entries.height, eager=True).scatter(suspects["place"], False).scatter(kept, True)
    )


def _spaced(entries: pl.DataFrame) -> pl.Series:
    """The places to keep. A minute counts from the last entry kept, or hosts that take turns would hide each other."""
    started = pl.when(~pl.col("repeat")).then("at").forward_fill()
    late = entries.with_columns(started=started).filter(pl.col("at") - pl.col("started") >= REPEAT_AFTER)
    places, last, run = [], 0, None
    for place, at, *its_run in late.select("place", "at", "started", pl.col("key").hash(), "answer").iter_rows():
        if its_run != run or at - last >= REPEAT_AFTER:
            places.append(place)
            last, run = at, its_run
    firsts = entries.filter(~pl.col("repeat"))["place"]
    return pl.concat([firsts, pl.Series(places, dtype=firsts.dtype)])


def read_backwards(path: Path) -> Iterator[bytes]:
    """A live file's lines from the end, in growing pieces."""
    with path.open("rb") as file:
        end, size = file.seek(0, os.SEEK_END), 1 << 16
        while end:
            start = file.seek(max(end - size, 0))
            start += len(file.readline()) if start else 0
            if start >= end:  # one line is longer than the piece
                size *= 2
                continue
            yield file.read(end - start)
            end, size = start, min(size * 4, CHUNK)
