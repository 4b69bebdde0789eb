"""Text as numbers. Ten million quotes hold few distinct names and times, so the costly work is done once for each."""

from collections.abc import Callable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from walkgate.core.arrays import Ints

_SAMPLE = 1000


def once_each(text: pl.Series, read: Callable[[pl.Series, Ints], pl.Series]) -> pl.Series:
    """`read(values, rows)` of a column's distinct values and their first rows, spread back over the column."""
    if not len(text):
        return read(text, np.arange(0))
    head = text.head(_SAMPLE)
    if len(text) > _SAMPLE and (head == head.shift()).sum() > _SAMPLE / 2:
        # An event's quotes lie together, and comparing neighbours is cheaper than hashing them.
        opens = text.ne_missing(text.shift()).scatter(0, True)
        rows = opens.arg_true().to_numpy()
        return _each_distinct(text.gather(rows), lambda values, runs: read(values, rows[runs])).gather(
            opens.cum_sum() - 1
        )
    return _each_distinct(text, read)


def _each_distinct(text: pl.Series, read: Callable[[pl.Series, Ints], pl.Series]) -> pl.Series:
    physical = text.cast(pl.Categorical).to_physical()
    code = (physical + 1).fill_null(0).to_numpy() if physical.has_nulls() else physical.to_numpy()
    first = np.full(int(code.max(initial=0)) + 1, len(code), dtype=np.uint32)
    np.minimum.at(first, code, np.arange(len(code), dtype=np.uint32))
    rows = np.sort(first[first < len(code)]).astype(np.int64)
    place = np.searchsorted(rows, first).clip(max=len(rows) - 1)
    return read(text.gather(rows), rows).gather(place).gather(pl.Series(code))


def codes(names: pl.Series) -> NDArray[np.uint32]:
    return names.to_physical().to_numpy()


def joint_key(rows: pl.DataFrame, names: list[str]) -> Ints:
    """One number for each combination of some categories: grouping by it is several times faster than by them."""
    key, size = np.zeros(rows.height, dtype=np.int64), 1
    for name in names if rows.height else ():
        code = codes(rows[name])
        count = int(code.max()) + 1
        if size * count >= 2**63:
            key, size = np.unique(key, return_inverse=True)[1], rows.height
        key *= count
        key += code
        size *= count
    return key
