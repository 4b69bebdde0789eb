"""Merging a table into the stored rows. Absent rows, absent columns and empty cells erase nothing."""

import json
from collections.abc import Collection
from typing import NamedTuple

import polars as pl

from walkgate.core.errors import InputError, listed
from walkgate.core.findings import Finding, finding
from walkgate.data.cells import as_feature, as_number, as_text
from walkgate.data.load import LATE, VOID, check_ids, check_rows, once_across_files, typed
from walkgate.data.roles import Roles, in_order
from walkgate.data.table import Table
from walkgate.evaluation.table_checks import similar_categories
from walkgate.project.holdout import HELD_OUT, mark
from walkgate.project.matching import match
from walkgate.store.ledger import Origin
from walkgate.store.row_log import IMPORT, ROW

BACKFILLED = "walkgate:backfilled"
LABELLED = "walkgate:labelled_in"
"""The import that first brought the row's label."""

_MARKS = {
    ROW: pl.Int64,
    HELD_OUT: pl.Boolean,
    BACKFILLED: pl.Boolean,
    LATE: pl.Int64,
    LABELLED: pl.Int64,
    VOID: pl.Boolean,
}


class Merged(NamedTuple):
    changed: pl.DataFrame
    added: int
    updated: int
    labelled: int
    corrected: int
    findings: list[Finding]


def user_columns(frame: pl.DataFrame) -> list[str]:
    return [name for name in frame.columns if not name.startswith("walkgate:")]


def merge(
    table: Table,
    stored: pl.DataFrame | None,
    origin: Origin,
    roles: Roles,
    in_use: Collection[str],
    number: int,
    frontier: tuple[int, int] | None,
) -> Merged:
    """The entries that import `number` adds to the log. `frontier` is how far the last retrain had seen."""
    if clash := [name for name in table.frame.columns if name.startswith("walkgate:")]:
        raise InputError(f"The names {listed(clash)} are walkgate's own. Rename those columns.")
    new = _typed_like(table, stored, origin, roles, in_use)
    if table.parts:
        table, new = once_across_files(table, new, origin.identity, roles.label)
    if roles.id:
        table[roles.id]
        check_ids(table, new, roles.id)
    first = stored is None
    if stored is None:
        stored = pl.DataFrame(schema={**new.schema, **_MARKS})
    found = [] if first else _column_findings(new, stored, in_use, roles)
    stored = stored.with_columns(
        as_text(stored[name])
        for name in new.columns
        if name in stored.columns and new[name].dtype == pl.String != stored[name].dtype
    )
    rows = match(table, new, stored, origin)
    is_new = rows.is_null()
    if roles.time not in table:
        table.refuse(str(roles.id), is_new, f"no stored row has that id, and a new row needs {roles.time!r}. Add it.")
    old = stored.clear(len(rows)) if is_new.all() else stored.select(pl.all().gather(rows))
    merged = _overlay(new, old, roles)

    had_label, has_label = old[roles.label].is_not_null(), merged[roles.label].is_not_null()
    labelled = has_label & old[LABELLED].is_null()
    newest = pl.concat([merged[roles.time], stored[roles.time].filter(stored[roles.label].is_not_null())]).max()
    merged = merged.with_columns(
        pl.when(labelled & ~is_new).then(pl.lit(newest, pl.Int64)).otherwise(pl.col(LATE)).alias(LATE),
        pl.when(labelled).then(number).otherwise(pl.col(LABELLED)).alias(LABELLED),
    )
    check_rows(table, merged, roles)

    differs = is_new.clone()
    for name in new.columns:
        differs |= merged[name].ne_missing(old[name]) if name in old.columns else merged[name].is_not_null()
    if roles.id:
        differs &= merged[roles.id].is_first_distinct()
    outcome_differs = merged[roles.label].ne_missing(old[roles.label]) | merged[VOID].ne_missing(old[VOID])
    corrected = int((differs & outcome_differs & (had_label | old[VOID].fill_null(False))).sum())
    updates, additions = (
        merged.filter(differs & ~is_new),
        _added(merged.filter(differs & is_new), stored, origin, roles, frontier),
    )
    if not additions.height:
        found = [one for one in found if one.code != "absent_columns"]
    if backfilled := int(additions[BACKFILLED].sum()):
        message = f"{backfilled:,} new rows are from before the last retrain. They train, but enter no open trial."
        found.append(finding("backfilled_rows", message, "Nothing, if you meant to add history."))
    if corrected:
        message = f"{corrected:,} labels were corrected. The old values are kept, and stored forecasts are rescored."
        found.append(finding("labels_corrected", message, "`walkgate history` lists them.", [roles.label]))
    changed = pl.concat([updates, additions]).with_columns(pl.lit(number, pl.Int64).alias(IMPORT))
    return Merged(changed, additions.height, updates.height, int((labelled & differs).sum()), corrected, found)


def _typed_like(
    table: Table, stored: pl.DataFrame | None, origin: Origin, roles: Roles, in_use: Collection[str]
) -> pl.DataFrame:
    """The table in the stored types. Only a column that is in use is held to them: the rest may become text."""
    columns = {column.name: column for column in typed(table, roles, origin.target, ()).get_columns()}
    for name in table.frame.columns:
        if name in columns:
            continue
        before = stored[name] if stored is not None and name in stored.columns else pl.Series()
        if table[name].dtype.is_nested() and name not in in_use:
            columns[name] = pl.Series(name, [json.dumps(cell, default=str) for cell in table[name].to_list()])
        elif before.null_count() == len(before):
            columns[name] = as_feature(table, name, strict=name in in_use)
        elif before.dtype == pl.String:
            columns[name] = as_text(table[name])
        else:
            columns[name] = (
                as_number(table, name).fill_nan(None) if name in in_use else as_feature(table, name, strict=False)
            )
    return pl.DataFrame(columns)


def _overlay(new: pl.DataFrame, old: pl.DataFrame, roles: Roles) -> pl.DataFrame:
    """`old`, with every cell that `new` fills."""
    columns = {column.name: column for column in old.get_columns()}
    for column in new.get_columns():
        before = columns.get(column.name)
        columns[column.name] = (
            column if before is None or before.null_count() == len(before) else column.fill_null(before)
        )
    columns[VOID] = old[VOID].fill_null(False)
    if roles.label in new.columns:
        columns[VOID] = new[VOID] | (columns[VOID] & new[roles.label].is_null())
        columns[roles.label] = columns[roles.label].clone().scatter(columns[VOID].arg_true(), None)
    return pl.DataFrame(columns)


def _added(
    rows: pl.DataFrame, stored: pl.DataFrame, origin: Origin, roles: Roles, frontier: tuple[int, int] | None
) -> pl.DataFrame:
    """New rows with their numbers and their marks, which never change."""
    keys = [roles.time, *origin.identity, *(() if roles.id else in_order(user_columns(rows)))]
    rows = rows.sort([rows[name] for name in dict.fromkeys(keys)])
    time = rows[roles.time]
    backfilled = time.is_null()
    if frontier is not None:
        # A trade that was placed earlier but settled since is late, not history.
        known = rows[roles.known_at].fill_null(time) if roles.known_at else time
        backfilled = (time < frontier[0]) & (known < frontier[1])
    return rows.with_columns(
        pl.int_range(stored.height, stored.height + rows.height, eager=True).alias(ROW),
        pl.Series(HELD_OUT, mark(origin.holdout, time, rows[roles.group] if roles.group else None, stored), pl.Boolean),
        backfilled.alias(BACKFILLED),
    )


def _column_findings(new: pl.DataFrame, stored: pl.DataFrame, in_use: Collection[str], roles: Roles) -> list[Finding]:
    found = []
    if fresh := [name for name in user_columns(new) if name not in stored.columns]:
        fix = "To try it, list it in the `features` of a new recipe, or run `walkgate ablate`."
        found.append(
            finding("new_column", f"{listed(fresh)}: new, and stored, but unused until a recipe lists it.", fix, fresh)
        )
    if absent := [name for name in in_use if name in stored.columns and name not in new.columns]:
        message = f"The new rows lack {listed(absent)}, which the project uses; they are stored as missing."
        found.append(finding("absent_columns", message, "Import the rows again with those columns.", absent))
    for name in sorted(set(in_use) - set(roles.reserved)):
        if name in new.columns and name in stored.columns and new[name].dtype == stored[name].dtype == pl.String:
            known, coming = (set(frame[name].drop_nulls().unique()) for frame in (stored, new))
            if not coming <= known and (alike := similar_categories(name, sorted(known | coming))):
                found.append(alike)
    return found
