"""Files to frames. Every format but Parquet gives text, so that all read alike."""

import csv
import glob
import json
from collections.abc import Collection, Sequence
from itertools import islice
from pathlib import Path

import polars as pl

from walkgate.core.errors import InputError, WalkgateError, listed
from walkgate.core.extras import require
from walkgate.core.parallel import each
from walkgate.data.delimited import read_delimited
from walkgate.data.limits import check_width
from walkgate.data.unpacking import as_utf8, scratch_file, unpacked

_SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
_RECORDS_AT_ONCE = 20_000
# As written: an id of 78 digits is no float, and Python writes a missing number as NaN.
_JSON = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)


def matching(pattern: str) -> list[str]:
    """One path, every path that a glob matches, or "-" for standard input."""
    paths = [pattern] if pattern == "-" or Path(pattern).exists() else sorted(glob.glob(pattern, recursive=True))  # noqa: PTH207
    if not paths:
        raise InputError(f"There is no file {pattern!r}. Check the path, which is relative to the current folder.")
    return paths


def read_file(path: str, names: Sequence[str], texts: Collection[str] | None = None) -> pl.DataFrame:
    try:
        with unpacked(path) as (file, ending):
            if ending == ".parquet" or _start(file).startswith(b"PAR1"):
                return _read_parquet(file, path)
            if ending in _SPREADSHEETS:
                return _read_sheet(file, path, names)
            with as_utf8(file, path) as text:
                if ending in (".json", ".jsonl", ".ndjson") or _start(text).startswith((b'{"', b"[{")):
                    return _read_json(text, path)
                return read_delimited(text, path, names, texts)
    except (WalkgateError, MemoryError):
        raise
    except Exception as error:  # each reader and decompressor has error types of its own
        cause = listed(str(error).strip().splitlines()[:1])
        raise InputError(f"Cannot read {path}: {cause}. Check that it is a whole table, or export it again.") from None


def _start(file: Path) -> bytes:
    with file.open("rb") as source:
        return b"".join(source.read(64).removeprefix(b"\xef\xbb\xbf").split())


def _read_parquet(file: Path, name: str) -> pl.DataFrame:
    """A column at a time and each in one piece, which NumPy can then share instead of copy."""
    scan = pl.scan_parquet(file.resolve(), glob=False)
    check_width(width := len(scan.collect_schema()), name)
    return pl.DataFrame(each(lambda place: scan.select(pl.nth(place)).collect().to_series().rechunk(), range(width)))


def _read_sheet(file: Path, name: str, names: Sequence[str]) -> pl.DataFrame:
    with file.open("rb") as source, scratch_file() as text:
        sheet = require("python_calamine", "excel").load_workbook(source).get_sheet_by_index(0, load_merged_cells=False)
        with text.open("w", encoding="utf-8", newline="") as target:
            csv.writer(target).writerows(map(_as_typed, row) for row in sheet.iter_rows(preserve_errors=True))
        return read_delimited(text, name, names, None)


def _as_typed(cell: object) -> object:
    """A spreadsheet holds every number as a float, ids too."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15 else cell


def _read_json(file: Path, name: str) -> pl.DataFrame:
    """A list of objects, or an object on each line."""
    frames = [pl.DataFrame()]
    with file.open(encoding="utf-8-sig") as source:
        if _start(file).startswith(b"["):
            records = iter(_JSON.decode(source.read()))
        else:
            records = (_record(line, number, name) for number, line in enumerate(source, 1) if line.strip())
        while batch := list(islice(records, _RECORDS_AT_ONCE)):
            check_width(len(set().union(*batch)), name)
            frames.append(pl.from_dicts(batch, infer_schema_length=None, strict=False))
    return pl.concat(frames, how="diagonal_relaxed")


def _record(line: str, number: int, name: str) -> object:
    try:
        return _JSON.decode(line)
    except json.JSONDecodeError as error:
        raise InputError(
            f"Line {number} of {name} is not JSON ({error.msg}, at column {error.colno}). "
            "Write one object on each line, or one list of objects."
        ) from None
