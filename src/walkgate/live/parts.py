"""Reading one part of the decision log, be it a file of this host or something that the store holds."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from walkgate.live.entries import BRIEF, CHUNK, SCHEMA, no_entries, parse, read_backwards, read_from
from walkgate.store import decisions
from walkgate.store.archives import Archives
from walkgate.store.decisions import Archived, Shipped
from walkgate.store.home import Home

Part = Path | Shipped | Archived


def is_parquet(part: Part) -> bool:
    return isinstance(part, Archived) or (isinstance(part, Path) and part.suffix == ".parquet")


def state(part: Part) -> str:
    """Changes when the part does."""
    if not isinstance(part, Path):
        return repr(part)
    status = part.stat()
    return f"{part.name} {status.st_size} {status.st_mtime_ns}"


class Reader:
    """Its methods raise FileNotFoundError for a part that a rotation has taken away."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._files: dict[Path, tuple[int, int, pl.DataFrame]] = {}
        self._batches: dict[int, tuple[set[int], pl.DataFrame]] = {}

    @property
    def archives(self) -> Archives:
        return Archives(self._home.location.archive, self._home.folder)

    def scan(self, part: Part) -> pl.LazyFrame:
        """A part that is Parquet."""
        if isinstance(part, Archived):
            return pl.scan_parquet(io.BytesIO(decisions.read_archive(self._home.database, self.archives, part)))
        assert isinstance(part, Path)
        return pl.scan_parquet(part, glob=False)

    def batches(
        self, numbers: Sequence[int], columns: Sequence[str], keep: pl.Expr | None = None
    ) -> Iterator[pl.DataFrame]:
        return (parse(lines, columns, keep) for lines in decisions.batch_lines(self._home.database, numbers, CHUNK))

    def pieces(self, part: Part, columns: Sequence[str], keep: pl.Expr) -> Iterator[pl.DataFrame]:
        if isinstance(part, Shipped):
            yield from self.batches(decisions.batch_numbers(self._home.database, part.day), columns, keep)
        elif isinstance(part, Archived) or is_parquet(part):
            yield self.scan(part).filter(keep).select(columns).collect()
        else:
            yield from (piece.filter(keep) for piece, _ in read_from(part, 0, columns))

    def newest_pieces(self, part: Part, keep: pl.Expr) -> Iterator[pl.DataFrame]:
        """Whole entries from the end, where those that people ask for usually are."""
        if isinstance(part, Shipped):
            numbers, size = decisions.batch_numbers(self._home.database, part.day), 16
            while numbers:
                yield from self.batches(numbers[-size:], list(SCHEMA), keep)
                numbers, size = numbers[:-size], size * 4
        elif isinstance(part, Archived) or is_parquet(part):
            yield from self.pieces(part, list(SCHEMA), keep)
        else:
            yield from (parse(lines, list(SCHEMA), keep) for lines in read_backwards(part))

    def end(self, part: Part, count: int) -> pl.DataFrame:
        """At least its last `count` whole entries."""
        if is_parquet(part):
            return self.scan(part).tail(count).collect()
        found = SCHEMA.to_frame()
        for piece in self.newest_pieces(part, pl.lit(True)):
            if (found := pl.concat([piece, found])).height >= count:
                break
        return found

    def remembered(self, part: Part) -> pl.DataFrame:
        """Its entries less their features, reading only those that are new since the last call."""
        if isinstance(part, Shipped):
            numbers = set(decisions.batch_numbers(self._home.database, part.day))
            known, entries = self._batches.get(part.day, (set(), no_entries()))
            if not known <= numbers:
                known, entries = set(), no_entries()
            self._batches[part.day] = numbers, pl.concat([entries, *self.batches(sorted(numbers - known), BRIEF)])
            return self._batches[part.day][1]
        if isinstance(part, Archived) or is_parquet(part):
            return self.scan(part).select(BRIEF).collect()
        for gone in [path for path in self._files if not path.exists()]:
            del self._files[gone]
        inode = part.stat().st_ino
        seen, offset, entries = self._files.get(part, (None, 0, no_entries()))
        if seen != inode:
            offset, entries = 0, no_entries()
        for piece, offset in read_from(part, offset, BRIEF):  # noqa: B020
            entries = pl.concat([entries, piece])
            self._files[part] = inode, offset, entries
        return entries

    def forget(self, day: int) -> None:
        self._batches.pop(day, None)
