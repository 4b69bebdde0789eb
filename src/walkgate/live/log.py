"""Reading the decision log, live and archived as one; and archiving it."""

import contextlib
import hashlib
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from datetime import date
from functools import partial
from pathlib import Path

import polars as pl

from walkgate.core.atomic import replacing
from walkgate.core.durations import DAY
from walkgate.core.errors import StoreError
from walkgate.core.locks import alone
from walkgate.live.journal import END, FIELDS, FOLDER, REPEAT_AFTER, day_name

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

_ANSWER = ("would_allow", "version", "mode", "reason")
_ENDINGS = (".parquet", ".aside", ".log")
_CHUNK = 32 << 20
_ATTEMPTS = 10
_LOCK_SECONDS = 600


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
        while lines := file.read(_CHUNK) + file.readline():
            whole = lines.rfind(b"\n") + 1
            offset += whole
            yield parse(lines if whole == len(lines) else lines[:whole], columns), offset
            if whole < len(lines):
                return


def _once(entries: pl.DataFrame) -> pl.DataFrame:
    """In time order, without what a race, a rerun or a crashed rotation wrote twice."""
    entries = entries.sort("at", maintain_order=True) if not entries["at"].is_sorted() else entries
    suspects = entries.with_row_index("place").filter(pl.col("key").hash().is_duplicated())
    suspects = suspects.select("place", "at", "id", "key", answer=pl.struct(_ANSWER).hash())
    distinct = suspects.filter(pl.col("id").is_first_distinct()).sort(pl.col("key").hash(), "place")
    repeats = (pl.col("key") == pl.col("key").shift()) & (pl.col("answer") == pl.col("answer").shift())
    kept = distinct.filter(~(repeats & (pl.col("at").diff() < REPEAT_AFTER)).fill_null(False))["place"]
    if len(kept) == suspects.height:
        return entries
    return entries.filter(
        pl.repeat(True, entries.height, eager=True).scatter(suspects["place"], False).scatter(kept, True)
    )


def is_archived(paths: list[Path]) -> bool:
    return [path.suffix for path in paths] == [".parquet"]


def _archived(path: Path, keep: pl.Expr, columns: Sequence[str]) -> pl.DataFrame:
    return pl.scan_parquet(path, glob=False).filter(keep).select(columns).collect()


def _with_ids(ids: pl.Series, paths: list[Path]) -> pl.DataFrame:
    """Live files are searched from the end, where the entries that people ask for usually are."""
    wanted, parts = pl.col("id").is_in(ids.implode()), [SCHEMA.to_frame()]
    for path in reversed(paths):
        if path.suffix == ".parquet":
            parts.append(_archived(path, wanted, list(SCHEMA)))
            continue
        with path.open("rb") as file:
            end, size = file.seek(0, os.SEEK_END), 1 << 16
            while end and pl.concat(parts)["id"].n_unique() < len(ids):
                start = file.seek(max(end - size, 0))
                start += len(file.readline()) if start else 0
                if start >= end:  # one line is longer than the piece
                    size *= 2
                    continue
                parts.append(parse(file.read(end - start), list(SCHEMA), wanted))
                end, size = start, min(size * 4, _CHUNK)
    return pl.concat(parts)


class DecisionLog:
    """With `remember`, the live files are kept in memory, less their features, and only new lines are read."""

    def __init__(self, project: Path) -> None:
        self.folder, self.remember = project / FOLDER, False
        self._read: dict[Path, tuple[int, int, pl.DataFrame]] = {}
        self._whole: dict[int, tuple[object, pl.DataFrame]] = {}

    def files(self, pattern: str = "????-??-??") -> dict[int, list[Path]]:
        """By day since 1970: the archive, then any file that a rotation has set aside, then the live one."""
        by_day = defaultdict(list)
        for path in self.folder.glob(f"{pattern}.*"):
            with contextlib.suppress(ValueError):
                if path.suffix in _ENDINGS:
                    by_day[(date.fromisoformat(path.name[:10]) - date(1970, 1, 1)).days].append(path)
        return {
            day: sorted(by_day[day], key=lambda path: (_ENDINGS.index(path.suffix), path.name))
            for day in sorted(by_day)
        }

    def fingerprint(self) -> str:
        """Changes whenever the log does, and reads no entry."""
        state = []
        for path in sorted(self.folder.glob("????-??-??.*")):
            with contextlib.suppress(FileNotFoundError):
                status = path.stat()
                state.append((path.name, status.st_size, status.st_mtime_ns))
        return hashlib.sha256(repr(state).encode()).hexdigest()

    def day(self, day: int, paths: list[Path], keep: pl.Expr | None = None) -> pl.DataFrame:
        """A day's entries in time order, less their features. `keep` must choose whole keys, or repeats would show."""
        return self._steadily(
            day, paths, lambda files: self._entries(day, files, pl.lit(True) if keep is None else keep, BRIEF)
        )

    def with_features(self, entries: pl.DataFrame) -> pl.DataFrame:
        """The whole entries, in time order, for some that `day` gave."""
        parts = [SCHEMA.to_frame()]
        for (day,), part in entries.group_by(pl.col("at") // DAY):
            parts.append(self._steadily(day, self._files_of(day), partial(_with_ids, part["id"])))
        order = entries.select("id").with_row_index("place")
        return pl.concat(parts).join(order, on="id").unique("id").sort("at", "place").drop("place")

    def _steadily(self, day: int, paths: list[Path], read: Callable[[list[Path]], pl.DataFrame]) -> pl.DataFrame:
        """Read again if a rotation moved lines between the files meanwhile."""
        for _ in range(_ATTEMPTS):
            try:
                entries = read(paths)
                if is_archived(paths) or self._files_of(day) == paths:
                    return entries
            except FileNotFoundError:
                pass
            except (OSError, pl.exceptions.PolarsError) as error:
                raise StoreError(
                    f"Cannot read the decisions of {day_name(day)}: {error}. Restore that day's file."
                ) from None
            paths = self._files_of(day)
        raise StoreError(f"The decisions of {day_name(day)} kept moving while they were read. Run this again.")

    def _files_of(self, day: int) -> list[Path]:
        return self.files(day_name(day)).get(day, [])

    def _entries(self, day: int, paths: list[Path], keep: pl.Expr, columns: list[str]) -> pl.DataFrame:
        parts = [SCHEMA.to_frame().select(columns)]
        if is_archived(paths):
            return _archived(paths[0], keep, columns)
        if self.remember and columns == BRIEF:
            state = [(path, path.stat().st_size) for path in paths]
            if day not in self._whole or self._whole[day][0] != state:
                self._whole[day] = state, _once(pl.concat([*parts, *map(self._remembered, paths)]))
            return self._whole[day][1].filter(keep)
        for path in paths:
            if path.suffix == ".parquet":
                parts.append(_archived(path, keep, columns))
            else:
                parts += [piece.filter(keep) for piece, _ in read_from(path, 0, columns)]
        return _once(pl.concat(parts))

    def _remembered(self, path: Path) -> pl.DataFrame:
        if path.suffix == ".parquet":
            return _archived(path, pl.lit(True), BRIEF)
        for gone in [known for known in self._read if not known.exists()]:
            del self._read[gone]
        inode = path.stat().st_ino
        known, offset, entries = self._read.get(path, (None, 0, pl.DataFrame()))
        if known != inode:
            offset, entries = 0, SCHEMA.to_frame().select(BRIEF)
        for piece, offset in read_from(path, offset, BRIEF):  # noqa: B020
            entries = pl.concat([entries, piece])
            self._read[path] = inode, offset, entries
        return entries

    def days(self, *, newest_first: bool = False) -> Iterator[pl.DataFrame]:
        """A day at a time, so that memory does not grow with the log."""
        files = list(self.files().items())
        for day, paths in reversed(files) if newest_first else files:
            if (entries := self.day(day, paths)).height:
                yield entries

    def first(self) -> int | None:
        """The time of the first decision."""
        for day, paths in self.files().items():
            entries = (
                pl.scan_parquet(paths[0], glob=False).head(1).collect() if is_archived(paths) else self.day(day, paths)
            )
            if entries.height:
                return int(entries["at"][0])
        return None

    def count(self) -> int:
        def of_day(day: int, paths: list[Path]) -> int:
            if is_archived(paths):
                with contextlib.suppress(OSError, pl.exceptions.PolarsError):
                    return int(pl.scan_parquet(paths[0], glob=False).select(pl.len()).collect().item())
            return self.day(day, paths).height

        return sum(of_day(day, paths) for day, paths in self.files().items())

    def unmoved(self) -> AbstractContextManager[None]:
        """Keeps any other rotation or backup waiting. Writers go on."""
        return alone(self.folder.parent, "rotation", _LOCK_SECONDS)

    def rotate(self, before: int) -> tuple[int, int]:
        """Archive each day that ended before an instant. Returns the days, and the entries now in their archives."""
        due = [day for day, paths in self.files().items() if (day + 1) * DAY <= before and not is_archived(paths)]
        if not due:
            return 0, 0
        with self.unmoved():
            for draft in self.folder.glob(".*.draft"):
                draft.unlink()
            return len(due), sum(map(self._archive, due))

    def _archive(self, day: int) -> int:
        """A crash at any step leaves every entry in some file, and readers drop doubles."""
        live = self.folder / f"{day_name(day)}.log"
        # A writer notices the rename and starts a new file. Windows refuses it while one has the file open.
        with contextlib.suppress(FileNotFoundError, PermissionError):
            live.rename(live.with_suffix(f".{time.time_ns()}.aside"))
        settled = [path for path in self._files_of(day) if path != live]
        entries = self._entries(day, settled, pl.lit(True), list(SCHEMA))
        with replacing(live.with_suffix(".parquet")) as draft:
            entries.write_parquet(draft, compression="zstd")
        for path in settled:
            if path.suffix == ".aside":
                path.unlink()
        return entries.height
