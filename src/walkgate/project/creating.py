"""init and import: the two ways in which rows enter a project."""

from datetime import datetime
from pathlib import Path
from typing import Any

from walkgate.core.durations import to_instant
from walkgate.core.errors import BusyError, InputError
from walkgate.core.findings import worst_first
from walkgate.data.cells import is_time_like
from walkgate.data.load import horizon_findings, load, open_table
from walkgate.data.proposals import roles_for
from walkgate.data.roles import Roles, in_order
from walkgate.data.table import read_table
from walkgate.evaluation.table_checks import table_findings
from walkgate.project.holdout import HELD_OUT, plan_holdout
from walkgate.project.importing import Merged, merge, user_columns
from walkgate.project.results import Imported
from walkgate.project.snapshot import Snapshot
from walkgate.splits.forward import check_groups
from walkgate.store import documents, row_log
from walkgate.store.config import CONFIG, first_config, read_config, read_location, write_config
from walkgate.store.database import Database
from walkgate.store.home import holds_project, new_database, share_settings
from walkgate.store.ledger import Enforcement, Ledger, Origin
from walkgate.store.location import with_keys, without_secrets

_ATTEMPTS = 20


def _record(merged: Merged, number: int, now: datetime) -> row_log.Import:
    return row_log.Import(number, to_instant(now), merged.added, merged.updated, merged.labelled, merged.corrected)


def create(folder: Path, source: Any, given: dict[str, Any], share: float, salt: str, now: datetime) -> Imported:
    """Nothing is written until the table has passed every check."""
    configured, given = (folder / CONFIG).exists(), {name: value for name, value in given.items() if value is not None}
    if holds_project(folder):
        raise InputError(
            f"{folder} already holds a project, or names a store that does. Add rows with `walkgate import`, or choose "
            "another folder and store."
        )
    if configured and given and Roles.of(given) != read_config(folder).data:
        raise InputError(f"{folder} already has a {CONFIG} with other roles. Give no roles to use those, or remove it.")
    roles = read_config(folder).data if configured else roles_for(source, given)
    table = open_table(source, roles)
    loaded = load(table, roles, as_project=True)
    check_groups(loaded.data.time, loaded.data.timing.group, str(roles.group))
    holdout, overlap = plan_holdout(loaded, share, salt)
    others = [column for column in loaded.table.frame.get_columns() if column.name not in roles.reserved]
    columns = in_order(column.name for column in others if not is_time_like(column))
    origin = Origin(roles, loaded.data.target, columns, roles.identity(loaded.features), holdout, overlap)
    merged = merge(table, None, origin, roles, loaded.features, 1, None)
    url = read_location(folder).store
    with new_database(folder, url) as database, database.transaction(writes=True) as connection:
        documents.create(connection, "origin", origin)
        documents.create(connection, "ledger", Ledger())
        documents.create(connection, "enforcement", Enforcement())
        row_log.append(connection, _record(merged, 1, now), merged.changed)
        if not configured:
            write_config(folder, with_keys(first_config(roles), store=url and without_secrets(url)))
        share_settings(connection, folder)
    found = worst_first([*horizon_findings(roles, overlap), *table_findings(loaded)])
    held_out = int(merged.changed[HELD_OUT].sum())
    return Imported(merged.added, 0, table.frame.height - merged.added, 0, merged.added, held_out, found)


def add(folder: Path, database: Database, source: Any, now: datetime) -> Imported:
    view = Snapshot.read(folder, database)
    table = read_table(source, [*view.config.data.named, *user_columns(view.frame)], may_be_empty=True)
    for attempt in range(1, _ATTEMPTS + 1):
        number, roles = view.imports[-1].number + 1, view.config.data
        in_use = [*view.features_in_use, *filter(None, (roles.label, roles.group, roles.known_at, roles.judge))]
        merged = merge(table, view.frame, view.origin, roles, in_use, number, view.ledger.frontier)
        try:
            if merged.changed.height:
                with database.transaction(writes=True) as connection:
                    row_log.append(connection, _record(merged, number, now), merged.changed)
            break
        except BusyError:  # another import came first, so merge against its rows too
            if attempt == _ATTEMPTS:
                raise
            view = Snapshot.read(folder, database)
    held_out = int(view.frame[HELD_OUT].sum()) + int(merged.changed.tail(merged.added)[HELD_OUT].sum())
    found = merged.findings
    if merged.corrected:
        after = Snapshot.read(folder, database)
        found += after.changed_verdicts(after.rows_with(()), old_too=True)
    unchanged = table.frame.height - merged.added - merged.updated
    rows = view.frame.height + merged.added
    return Imported(merged.added, merged.updated, unchanged, merged.corrected, rows, held_out, worst_first(found))
