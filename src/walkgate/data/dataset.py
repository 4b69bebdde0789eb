"""The validated rows that every fit and every forecast works on."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from walkgate.core.arrays import Bools, Floats, Ints, Rows
from walkgate.data.target import Target
from walkgate.splits.forward import ready_times
from walkgate.stats.losses import Facts, Loss, row_losses, take_facts
from walkgate.stats.units import Timing


class Column(NamedTuple):
    """Numbers, or positions in `categories`; NaN where missing."""

    values: Floats
    categories: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Dataset:
    """Rows in time order. Ties are broken by content, so the order of the input leaves no trace."""

    target: Target
    timing: Timing
    known: Ints
    """When each label was known; NEVER while there is none."""
    ready: Ints
    """The earliest cut that each row may train."""
    label: Floats
    columns: Mapping[str, Column]
    row: Ints
    """Each row's position in the table that it came from."""
    gap: int = 0
    segment: str | None = None
    judge: Floats | None = None
    facts: Facts = field(default_factory=dict)
    lot: Floats | None = None
    """Set only to imitate a shuffled validation: inner splits then draw lots instead of going forward."""

    def __len__(self) -> int:
        return len(self.label)

    @property
    def time(self) -> Ints:
        return self.timing.time

    @property
    def settled(self) -> Bools:
        return ~np.isnan(self.label)

    def take(self, rows: Rows) -> Self:
        return replace(
            self,
            timing=self.timing.take(rows),
            known=self.known[rows],
            ready=self.ready[rows],
            label=self.label[rows],
            columns={name: Column(column.values[rows], column.categories) for name, column in self.columns.items()},
            row=self.row[rows],
            judge=None if self.judge is None else self.judge[rows],
            facts=take_facts(self.facts, rows),
            lot=None if self.lot is None else self.lot[rows],
        )

    def select(self, names: Iterable[str]) -> Self:
        return replace(self, columns={name: self.columns[name] for name in names})

    def losses(self, loss: Loss, prediction: Floats) -> Floats:
        return row_losses(loss, self.label, prediction, self.facts)

    def known_at(self, known: Ints) -> Self:
        """The same rows, with other times at which their labels were known."""
        return replace(self, known=known, ready=ready_times(self.time, known, self.timing.group, self.gap))

    def with_horizon(self, horizon: int) -> Self:
        timing = replace(self.timing, horizon=horizon)
        return replace(self, timing=timing).known_at(np.maximum(self.known, self.time + horizon))

    def digest(self, *, labels: bool = True) -> str:
        """A hash of all that a fit, or without `labels` a forecast, can see of these rows."""
        digest = hashlib.sha256()
        for array in (self.time, self.ready, self.label, self.lot, *self.facts.values()) if labels else ():
            digest.update(b"" if array is None else array.tobytes())
        for name, (values, categories) in sorted(self.columns.items()):
            digest.update(name.encode())
            if categories is not None:
                # Positions shift when a later row brings a new category; ranks among those present do not.
                codes = np.nan_to_num(values, nan=-1).astype(np.int64) + 1
                present = np.bincount(codes, minlength=1) > 0
                digest.update(repr([categories[code] for code in np.flatnonzero(present[1:])]).encode())
                values = (np.cumsum(present) - 1.0 * present[0])[codes]
            digest.update(values.tobytes())
        return digest.hexdigest()
