"""Names as small numbers. Ten million quotes hold few distinct names, and an array is far quicker than a hash table."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from walkgate.core.arrays import Bools, Ints, per_group

_SAMPLE = 1000


def category(field: str) -> pl.Categorical:
    """The type of a field's names. Events, markets and books are each counted apart, which keeps all codes small."""
    return pl.Categorical(pl.Categories(field if field in ("event", "market", "book") else "outcome", "walkgate"))


def once_each(text: pl.Series, read: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """`read` of a column's distinct values, spread back over the column."""
    head = text.head(_SAMPLE)
    if (head == head.shift()).sum() > _SAMPLE / 2:
        # An event's quotes lie together, and comparing neighbours is cheaper than hashing them.
        lengths, values = text.rle().struct.unnest()
        runs = np.arange(len(values), dtype=np.uint32).repeat(lengths.to_numpy())
        return once_each(values, read).gather(pl.Series(runs)).alias(text.name)
    # Looking names up in a list is twice as quick as making the list, and a sample usually holds them all.
    sample = text.sample(min(len(text), _SAMPLE), with_replacement=True, seed=0)
    names, codes = _coded(text, sample if sample.n_unique() < _SAMPLE / 2 else text)
    if codes.null_count() > text.null_count():
        rows = codes.is_null().arg_true()
        others = text.gather(rows)
        rare, rare_codes = _coded(others, others)
        codes = codes.cast(pl.UInt32).scatter(rows, rare_codes.cast(pl.UInt32) + len(names))
        names = pl.concat([names, rare])
    return read(names).gather(codes)


def _coded(text: pl.Series, known: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The distinct values of `known`, and each cell's position among them."""
    names = known.unique(maintain_order=True).drop_nulls().cast(pl.String)
    return names, text.cast(pl.Enum(names), strict=False).to_physical()


def numbered(rows: pl.DataFrame, names: Sequence[str]) -> Ints:
    """One number for each combination of some columns, at most a few times the count of rows. Empty cells are alike."""
    key, size = np.zeros(rows.height, dtype=np.int64), 1
    for column in (rows[name] for name in names if rows[name].null_count() < rows.height):
        code = column.to_physical() if isinstance(column.dtype, pl.Categorical) else column.rank("dense")
        codes = ((code + 1).fill_null(0) if code.has_nulls() else code).to_numpy()
        least = int(codes.min())
        count = int(codes.max()) - least + 1
        if size * count >= 2**63:
            key, size = _folded(key), 2 * rows.height
        key *= count
        key += codes - least
        size *= count
    return _folded(key) if size > 4 * rows.height else key


def _folded(key: Ints) -> Ints:
    """Each key's remainder. Where keys share one, all but one of them get new numbers."""
    size = len(key) | 1
    slot, owner = key % size, np.empty(size, dtype=np.int64)
    owner[slot] = key
    clashing = np.flatnonzero(owner[slot] != key)
    slot[clashing] = size + np.unique(key[clashing], return_inverse=True)[1]
    return slot


def is_first(group: Ints) -> Bools:
    place = np.arange(len(group))
    return np.equal(per_group(np.minimum, place, group), place)


def looked_up(rows: pl.DataFrame, other: pl.DataFrame, on: Sequence[str]) -> pl.DataFrame:
    """`rows`, with the columns of the one row of `other` that matches each; empty where none does."""
    key = numbered(pl.concat([rows.select(on), other.select(on)]), on)
    place = np.full(int(key.max(initial=0)) + 1, other.height, dtype=np.uint32)
    place[key[rows.height :]] = np.arange(other.height)
    found = pl.concat([other, other.clear(1)], rechunk=True).drop(on)[pl.Series(place[key[: rows.height]])]
    return rows.hstack(found)
