"""From a table and its roles to a Dataset."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from walkgate.core.arrays import Ints
from walkgate.core.durations import NEVER, format_duration, parse_duration
from walkgate.core.errors import InputError, shown
from walkgate.core.findings import Finding, finding
from walkgate.data.cells import as_feature, as_number, as_text, is_time_like
from walkgate.data.dataset import Column, Dataset
from walkgate.data.labels import as_labels, find_target
from walkgate.data.roles import Roles, in_order
from walkgate.data.table import Table, read_table
from walkgate.data.target import Target
from walkgate.data.times import as_instants
from walkgate.splits.forward import ready_times
from walkgate.stats.dependence import dependence_length
from walkgate.stats.losses import Loss, loss_columns
from walkgate.stats.units import Timing

VOID = "walkgate:void"
LATE = "walkgate:label_arrived"
"""For a label that came after its row: the data time by which it was known."""

TIME_RULE = "every row needs a time. Fill it in, or remove the row."


@dataclass(frozen=True)
class Loaded:
    table: Table
    roles: Roles
    frame: pl.DataFrame
    """The table's used columns, typed, in the table's order."""
    data: Dataset
    features: tuple[str, ...]


def open_table(source: Any, roles: Roles, also: Sequence[str] = ()) -> Table:
    """Read a table that must have every column that the roles name."""
    table = read_table(source, (*roles.named, *also), texts=(*roles.reserved, *roles.texts))
    for name in (*roles.named, *also):
        table[name]
    return table


def load(
    source: Any, roles: Roles, *, also: Sequence[str] = (), with_features: bool = True, as_project: bool = False
) -> Loaded:
    """Read, check and sort a table. `also` names further columns to keep.

    A row that several files hold counts once if it has an id or, `as_project`, by its content.
    """
    table = open_table(source, roles, also)
    features = default_features(table.frame, roles) if with_features else ()
    target = find_target(table, roles.label, roles.label_type)
    kept = tuple(dict.fromkeys([*features, *also, *([roles.segment] if roles.segment else [])]))
    frame = typed(table, roles, target, [name for name in kept if name not in roles.reserved])
    if table.parts and (roles.id or as_project):
        table, frame = once_across_files(table, frame, roles.identity(features), roles.label)
    check_rows(table, frame, roles)
    if roles.id:
        check_ids(table, frame, roles.id)
    return Loaded(table, roles, frame, build(frame, roles, target, kept), features)


def default_features(frame: pl.DataFrame, roles: Roles) -> tuple[str, ...]:
    """The listed features, or every column that has no role and holds no times. Sorted, so column order is nothing."""
    if roles.features:
        names = [name for name in roles.features if name not in roles.exclude]
    else:
        taken = {*roles.reserved, *roles.exclude}
        names = [column.name for column in frame.get_columns() if column.name not in taken and not is_time_like(column)]
    if not names:
        raise InputError("No column is left as a feature. Add one to the table, or take one out of `exclude`.")
    return in_order(names)


def typed(table: Table, roles: Roles, target: Target, features: Iterable[str]) -> pl.DataFrame:
    """Those of the role columns that the table has, and `features`, each in its type."""
    columns: dict[str, pl.Series] = {}
    for name in (roles.time, roles.known_at):
        if name and name in table:
            columns[name] = as_instants(table, name, roles.timezone, roles.date_order)
    if roles.label in table:
        columns[roles.label], columns[VOID] = as_labels(table, roles.label, target)
    columns |= {name: as_text(table[name]) for name in roles.texts if name in table}
    numbers = [name for name in (roles.judge, *roles.value) if name and name in table and name not in columns]
    columns |= {name: as_number(table, name).fill_nan(None) for name in numbers}
    if roles.judge in columns:
        if target.kind != "binary":
            raise InputError("A `judge` is a probability of a 0/1 label, and this label is not 0/1. Remove the role.")
        table.refuse(roles.judge, ~columns[roles.judge].is_between(0, 1), "a judge is a probability, from 0 to 1.")
    columns |= {name: as_feature(table, name) for name in features if name not in columns}
    return pl.DataFrame(columns)


def once_across_files(table: Table, new: pl.DataFrame, names: Sequence[str], label: str) -> tuple[Table, pl.DataFrame]:
    """Exports overlap. A typed row that a later file has too, going by `names`, is one row, which that file updates."""
    identity = pl.struct(pl.selectors.by_name([table[name].name for name in names]))
    file = pl.Series([part.rows_before for part in table.parts]).search_sorted(table.numbers)
    occurrence = new.select(pl.int_range(pl.len()).over(identity, file)).to_series().alias("walkgate:occurrence")
    row = pl.struct(identity, occurrence)
    is_last = new.select(row.is_last_distinct()).to_series()
    if label in new.columns:  # a void erases the label before it, and a pending row erases neither
        new = new.with_columns(pl.when(pl.col(VOID) | pl.col(label).is_not_null()).then(pl.col(VOID)))
    new = new.select(pl.all().forward_fill().over(row)).filter(is_last)
    return table.take(is_last), new.with_columns(pl.selectors.by_name(VOID, require_all=False).fill_null(False))


def check_rows(table: Table, frame: pl.DataFrame, roles: Roles) -> None:
    """Refuse rows of a typed `frame` that contradict their roles."""
    time = frame[roles.time]
    table.refuse(roles.time, time.is_null(), TIME_RULE)
    if roles.known_at:
        known = frame[roles.known_at]
        rule = (
            f"a label cannot be known before its row's {shown(roles.time)}. "
            "Correct the cell, and check that the two columns are not swapped and share a time zone."
        )
        if roles.known_at in table:
            table.refuse(roles.known_at, known < time, rule)
        elif roles.time in table:
            table.refuse(roles.time, known < time, "that is after the row's stored `known_at`. Import both columns.")
        undated = known.is_null() & frame[roles.label].is_not_null()
        if LATE in frame.columns:
            undated &= frame[LATE].is_null()
        rule = f"a row with a label needs {shown(roles.known_at)}, the time when it was known. Fill that in."
        table.refuse(roles.known_at if roles.known_at in table else roles.label, undated, rule)


def check_ids(table: Table, frame: pl.DataFrame, column: str) -> None:
    ids = frame[column]
    table.refuse(column, ids.is_null(), "every row needs an id. Fill it in, or drop the `id` role.")
    if ids.n_unique() < len(ids):
        distinct = frame.select(pl.struct(pl.all()).is_first_distinct()).to_series()
        rule = "another row has that id with other values. Give each row its own id, or remove the wrong row."
        table.refuse(column, distinct & ~ids.is_first_distinct(), rule)


def with_facts(data: Dataset, table: Table, loss: Loss) -> Dataset:
    """`data` with the columns of `table` that the loss reads."""
    facts = {}
    for name in loss_columns(loss):
        values = as_number(table, name)
        settled = np.zeros(len(values), dtype=bool)
        settled[data.row] = data.settled
        table.refuse(name, pl.Series(settled) & ~values.is_finite().fill_null(False), "the loss needs it. Fill it in.")
        facts[name] = values.to_numpy()[data.row]
    return replace(data, facts=facts)


def to_column(series: pl.Series) -> Column:
    if series.dtype != pl.String:
        return Column(series.cast(pl.Float64).to_numpy())
    categories = series.drop_nulls().unique().sort()
    return Column(series.cast(pl.Enum(categories)).to_physical().cast(pl.Float64).to_numpy(), tuple(categories))


def group_codes(series: pl.Series) -> Ints:
    """A number for each group, in sorted order. A row without a group is a group of its own."""
    codes = series.rank("dense").cast(pl.Int64).fill_null(0).to_numpy() - 1
    alone = codes < 0
    return np.asarray(np.where(alone, codes.max(initial=-1) + np.cumsum(alone), codes))


def build(frame: pl.DataFrame, roles: Roles, target: Target, columns: Sequence[str]) -> Dataset:
    """The Dataset of a typed and checked `frame`."""
    keys = [roles.time]
    if frame[roles.time].n_unique() < frame.height:
        ties = [roles.id] if roles.id else [roles.group, roles.key, *in_order(columns), roles.known_at, roles.label]
        keys += [name for name in ties if name]
    by = pl.DataFrame({f"key{place}": frame[name] for place, name in enumerate(dict.fromkeys(keys))})
    order = by.select(pl.arg_sort_by(by.columns, maintain_order=True)).to_series()

    in_place = order.is_sorted()

    def ordered(name: str) -> pl.Series:
        return frame[name] if in_place else frame[name].gather(order)

    time, label = ordered(roles.time).to_numpy(), ordered(roles.label).to_numpy()
    horizon, gap = parse_duration(roles.horizon, "horizon"), parse_duration(roles.gap, "gap")
    known, delay = time + horizon, None
    if LATE in frame.columns and not roles.horizon:
        known = np.maximum(known, ordered(LATE).fill_null(-NEVER).to_numpy())
    if roles.known_at:
        declared = ordered(roles.known_at).fill_null(NEVER).to_numpy()
        known, delay = np.where(declared < NEVER, declared, known), np.where(declared < NEVER, declared - time, 0)
    known = np.where(np.isnan(label), NEVER, known)
    group = group_codes(ordered(roles.group)) if roles.group else None
    return Dataset(
        target=target,
        timing=Timing(time, group, horizon, delay),
        known=known,
        ready=ready_times(time, known, group, gap),
        label=label,
        columns={name: to_column(ordered(name)) for name in columns},
        row=order.cast(pl.Int64).to_numpy(),
        gap=gap,
        segment=roles.segment,
        judge=ordered(roles.judge).to_numpy() if roles.judge else None,
    )


def label_overlap(data: Dataset) -> int:
    """The duration over which the labels resemble each other, or 0."""
    settled = data.select(()).take(data.settled)
    label = (settled.label == 0) * 1.0 if data.target.classes else settled.label
    return dependence_length(settled.time, label, settled.timing.group)


def horizon_findings(roles: Roles, overlap: int) -> list[Finding]:
    """What to say when no role tells when labels were known; `overlap` is then purged instead."""
    if roles.known_at or roles.horizon:
        return []
    fix = "Set `known_at` to the column that says when each label was known, or `horizon` to a fixed wait such as 24h."
    if not overlap:
        message = "Neither `known_at` nor `horizon` is set, so nothing was purged for labels that were not yet known."
        return [finding("no_horizon", message, fix)]
    message = (
        f"Labels overlap: rows up to {format_duration(overlap)} apart share their outcome, so that much was purged."
    )
    return [
        finding("no_horizon", "Neither `known_at` nor `horizon` is set, so the purge is a guess from the labels.", fix),
        finding("overlapping_labels", message, fix, [roles.label]),
    ]
