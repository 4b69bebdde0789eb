"""The validated rows that every fit and every forecast works on."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from walkgate.core.arrays import Bools, Floats, Ints, Rows
from walkgate.data.target import Target
from walkgate.splits.forward import ready_times
from walkgate.stats.losses import Facts, Loss, row_losses, take_facts
from walkgate.stats.units import Timing

_WORTH_DEFERRING = 20_000_000


class Column(NamedTuple):
    """Numbers, or positions in `categories`; NaN where missing."""

    values: Floats
    categories: tuple[str, ...] | None = None


class _Taken(Mapping[str, Column]):
    """Some rows of the columns, copied a column at a time when asked for: a fold would otherwise double the memory."""

    def __init__(self, whole: Mapping[str, Column], rows: Rows) -> None:
        self.whole, self.rows = whole, rows

    @classmethod
    def of(cls, columns: Mapping[str, Column], rows: Rows) -> Mapping[str, Column]:
        taken = cls(columns.whole, columns.rows[rows]) if isinstance(columns, _Taken) else cls(columns, rows)
        return taken if len(rows) * len(columns) > _WORTH_DEFERRING else dict(taken)

    def __getitem__(self, name: str) -> Column:
        values, categories = self.whole[name]
        return Column(values[self.rows], categories)

    def __iter__(self) -> Iterator[str]:
        return iter(self.whole)

    def __len__(self) -> int:
        return len(self.whole)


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
            columns=_Taken.of(self.columns, np.flatnonzero(rows) if rows.dtype == bool else rows),
            row=self.row[rows],
            judge=None if self.judge is None else self.judge[rows],
            facts=take_facts(self.facts, rows),
            lot=None if self.lot is None else self.lot[rows],
        )

    def select(self, names: Iterable[str]) -> Self:
        if isinstance(self.columns, _Taken):
            return replace(self, columns=_Taken({name: self.columns.whole[name] for name in names}, self.columns.rows))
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
