"""The one encoder: named features to a matrix, in training and in serving."""

from collections.abc import Mapping, Sequence
from typing import Self

import msgspec
import numpy as np

from walkgate.core.arrays import Floats
from walkgate.data.dataset import Column

MAX_CATEGORIES = 1_000


class Encoder(msgspec.Struct, frozen=True):
    """A category becomes its position among those seen in training. Unseen, missing and infinite become NaN."""

    names: tuple[str, ...]
    categories: tuple[tuple[str, ...] | None, ...]

    @classmethod
    def learn(cls, columns: Mapping[str, Column], names: Sequence[str]) -> Self:
        return cls(tuple(names), tuple(_commonest(columns[name]) for name in names))

    def places(self, names: Sequence[str]) -> list[int]:
        return [self.names.index(name) for name in names]

    def select(self, names: Sequence[str]) -> Self:
        return type(self)(tuple(names), tuple(self.categories[place] for place in self.places(names)))

    def codes(self) -> list[dict[str, float] | None]:
        """For each text feature, the code of each category."""
        return [
            None if seen is None else {name: float(code) for code, name in enumerate(seen)} for seen in self.categories
        ]

    def encode(self, columns: Mapping[str, Column]) -> Floats:
        X = np.empty((len(columns[self.names[0]].values), len(self.names)))
        for place, (name, codes) in enumerate(zip(self.names, self.codes(), strict=True)):
            values, categories = columns[name]
            if codes is not None and categories is not None:
                lookup = np.array([*(codes.get(category, np.nan) for category in categories), np.nan])
                values = lookup[np.nan_to_num(values, nan=-1).astype(np.int64)]
            X[:, place] = values if (codes is None) == (categories is None) else np.nan
        X[np.isinf(X)] = np.nan
        return X

    def decode(self, X: Floats) -> dict[str, np.ndarray]:
        """Columns by name, with categories as text again, for models that want them so."""
        columns: dict[str, np.ndarray] = {}
        for name, seen, values in zip(self.names, self.categories, np.ascontiguousarray(X.T), strict=True):
            if seen is None:
                columns[name] = values
            else:
                columns[name] = np.array([*seen, None], dtype=object)[np.nan_to_num(values, nan=-1).astype(np.int64)]
        return columns


def _commonest(column: Column) -> tuple[str, ...] | None:
    values, categories = column
    if categories is None:
        return None
    counts = np.bincount(values[~np.isnan(values)].astype(np.int64))
    commonest = np.argsort(-counts, kind="stable")[:MAX_CATEGORIES]
    return tuple(categories[code] for code in commonest if counts[code])
