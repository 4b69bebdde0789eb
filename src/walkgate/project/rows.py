"""A project's rows as arrays, with their marks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from walkgate.core.arrays import Bools, Ints, per_group
from walkgate.core.durations import NEVER
from walkgate.core.errors import unknown
from walkgate.data.cells import as_feature, as_number, as_text
from walkgate.data.dataset import Dataset
from walkgate.data.load import build, with_facts
from walkgate.data.roles import Roles
from walkgate.data.table import Table
from walkgate.project.holdout import HELD_OUT
from walkgate.project.importing import BACKFILLED, LABELLED, user_columns
from walkgate.stats.losses import Loss
from walkgate.store.ledger import Origin
from walkgate.store.row_log import ROW


@dataclass(frozen=True)
class ProjectRows:
    data: Dataset
    held_out: Bools
    backfilled: Bools
    labelled: Ints
    """The import that first brought each label; NEVER if none has."""
    last_import: int

    @classmethod
    def of(
        cls, frame: pl.DataFrame, origin: Origin, roles: Roles, columns: Sequence[str], loss: Loss, last_import: int
    ) -> Self:
        columns = list(dict.fromkeys([*columns, *filter(None, [roles.segment])]))
        for name in (*columns, *filter(None, [roles.judge])):
            if name not in frame.columns:
                raise unknown("column", name, user_columns(frame), " in the project's rows")
        # Columns that nothing used were stored leniently, and a role may have been given since.
        table = Table(frame, frame[ROW] + 1, "the project's rows")
        retyped = [as_text(frame[name]) for name in columns if name in roles.texts and frame[name].dtype != pl.String]
        retyped += [as_number(table, roles.judge)] if roles.judge else []
        for name in set(columns) - {*origin.columns, *roles.texts}:
            as_feature(table, name)
        data = with_facts(build(frame.with_columns(retyped), roles, origin.target, columns), table, loss)
        if origin.overlap and not (roles.known_at or roles.horizon):
            data = data.with_horizon(origin.overlap)
        marks = (frame[HELD_OUT], frame[BACKFILLED], frame[LABELLED].fill_null(NEVER))
        held_out, backfilled, labelled = (column.to_numpy()[data.row] for column in marks)
        return cls(data, held_out, backfilled, labelled, last_import)

    @cached_property
    def trains(self) -> Bools:
        # By group, since a group that was filled in later may hold rows of both kinds.
        held_out = per_group(np.maximum, self.held_out.astype(np.int64), self.data.timing.group).astype(np.bool_)
        return self.data.settled & ~held_out

    @cached_property
    def training(self) -> Dataset:
        """All that a fit, a tuner or a validation report may see."""
        return self.data.take(self.trains)

    @cached_property
    def as_of(self) -> int:
        """The earliest time for which a model fitted on `training` knew nothing too soon."""
        training = self.training
        return int(np.maximum(training.time + 1, training.known).max(initial=-NEVER)) + training.gap

    @cached_property
    def frontier(self) -> tuple[int, int]:
        """The time of the newest settled row, and of the latest label."""
        settled = self.data.settled
        return int(self.data.time.max(initial=-NEVER, where=settled)), int(
            self.data.known.max(initial=-NEVER, where=settled)
        )

    @cached_property
    def position(self) -> Ints:
        """By row number, the row's position in `data`."""
        position = np.full(int(self.data.row.max(initial=-1)) + 1, -1)
        position[self.data.row] = np.arange(len(self.data))
        return position

    @cached_property
    def _group_first_trained(self) -> Ints:
        return per_group(np.minimum, np.where(self.held_out, NEVER, self.labelled), self.data.timing.group)

    def unseen_by(self, as_of: int, last_import: int) -> Bools:
        """The rows that a version may forecast: it had seen neither their group nor any label unknown at their time."""
        return (self.data.time >= as_of) & (self._group_first_trained > last_import)
