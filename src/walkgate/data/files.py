"""Files to frames. Delimited text is read as text: `cells` decides what each column holds."""

import csv
import glob
import importlib
import io
import re
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from walkgate.core.errors import InputError, WalkgateError, listed
from walkgate.core.extras import require

MAX_COLUMNS = 5_000

_COMPRESSED = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
_SEPARATORS = ",;\t|"
_LINES_ABOVE_HEADER = 30


def check_width(columns: int, name: str) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"{name} has at least {columns:,} columns, over the limit of {MAX_COLUMNS:,}. Drop some.")


def read_files(pattern: str, names: Sequence[str]) -> pl.DataFrame:
    """One file, every file that a glob matches, or standard input for "-"."""
    paths = [pattern] if pattern == "-" or Path(pattern).exists() else sorted(glob.glob(pattern))  # noqa: PTH207
    if not paths:
        raise InputError(f"There is no file {pattern!r}. Check the path, which is relative to the current folder.")
    frames = []
    for path in paths:
        try:
            if path.lower().endswith(".parquet"):
                frames.append(_read_parquet(path))
                continue
            content = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
            frames.append(_parse(content, path, names))
        except (WalkgateError, MemoryError):
            raise
        except Exception as error:  # each reader and decompressor has error types of its own
            cause = listed(str(error).strip().splitlines()[:1])
            raise InputError(
                f"Cannot read {path}: {cause}. Check that it is a whole table, or export it again."
            ) from None
    return frames[0] if len(frames) == 1 else pl.concat(frames, how="diagonal_relaxed")


def _read_parquet(path: str) -> pl.DataFrame:
    """A column at a time and each in one piece, which NumPy can then share instead of copy."""
    file = pl.scan_parquet(Path(path).resolve(), glob=False)
    names = file.collect_schema().names()
    check_width(len(names), path)
    return pl.DataFrame([file.select(pl.nth(place)).collect().to_series().rechunk() for place in range(len(names))])


def _parse(content: bytes, path: str, names: Sequence[str]) -> pl.DataFrame:
    suffix = Path(path).suffix.lower()
    if suffix in _COMPRESSED:
        content, suffix = (
            importlib.import_module(_COMPRESSED[suffix]).decompress(content),
            Path(path[: -len(suffix)]).suffix,
        )
    elif suffix == ".zip":
        import zipfile

        archive = zipfile.ZipFile(io.BytesIO(content))
        members = [name for name in archive.namelist() if not name.startswith("__MACOSX") and not name.endswith("/")]
        if len(members) != 1:
            raise InputError(f"{path} holds {len(members)} files, but a zipped table is one. Unpack it, and name one.")
        content, suffix = archive.read(members[0]), Path(members[0]).suffix
    if content.startswith(b"PAR1") or suffix.lower() == ".parquet":
        return pl.read_parquet(content)
    if suffix.lower() in (".xlsx", ".xlsm", ".xls", ".ods"):
        require("fastexcel", "excel")
        cells = pl.read_excel(content, has_header=False, infer_schema_length=0, drop_empty_rows=False)
        return _delimited(cells.write_csv(include_header=False).encode(), path, names)
    text = _as_utf8(content, path)
    if suffix.lower() in (".jsonl", ".ndjson"):
        return pl.read_ndjson(text, infer_schema_length=None)
    if suffix.lower() == ".json":
        return pl.read_json(text, infer_schema_length=None)
    return _delimited(text, path, names)


def _as_utf8(content: bytes, path: str) -> bytes:
    from charset_normalizer import from_bytes

    match = from_bytes(content, cp_isolation=["ascii", "utf_8", "utf_16", "cp1252"], threshold=1.0).best()
    if match is None:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV in UTF-8.")
    return content if match.encoding in ("ascii", "utf_8") and not match.bom else match.output()


def _delimited(text: bytes, path: str, names: Sequence[str]) -> pl.DataFrame:
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    lines = text[:2_000_000].decode(errors="ignore").split("\n", _LINES_ABOVE_HEADER)[:_LINES_ABOVE_HEADER]
    if not any(line.strip() for line in lines):
        raise InputError(f"{path} is empty. Export it again, with a header and its rows.")
    wanted = {name.strip().casefold() for name in names}

    def fitness(line: str) -> tuple[int, bool]:
        cells = {cell.strip(' "') for cell in re.split(f"[{_SEPARATORS}]", line.casefold())} - {""}
        return len(wanted & cells), len(cells) > 1

    check_width(max(max(map(line.count, _SEPARATORS)) for line in lines), path)
    # The header is the line that names most of the expected columns, so a title above it does no harm.
    header = max(lines, key=fitness)
    separator = csv.Sniffer().sniff(header, _SEPARATORS).delimiter if set(header) & set(_SEPARATORS) else ","
    columns = [name.strip() for name in next(csv.reader([header], delimiter=separator, skipinitialspace=True))]
    if twice := [name for name, count in Counter(columns).items() if name and count > 1]:
        raise InputError(f"The header of {path} has {listed(twice)} more than once. Give each column its own name.")
    # One spare column catches a row with too many cells, which would otherwise shift values in silence.
    cells = pl.read_csv(
        text,
        separator=separator,
        has_header=False,
        skip_lines=lines.index(header),
        schema={f"column_{place}": pl.String for place in range(len(columns) + 1)},
        missing_columns="insert",
        truncate_ragged_lines=True,
    )[1:]
    *named, spare = cells.get_columns()
    if len(too_long := (spare.str.strip_chars() != "").arg_true()):
        raise InputError(
            f"Row {too_long[0] + 1} of {path} has more cells than the header's {len(columns)}. "
            f"Put quotes around any value that contains {separator!r}."
        )
    # A column without a name is a row index or padding.
    return pl.DataFrame([column.alias(name) for name, column in zip(columns, named, strict=True) if name])
