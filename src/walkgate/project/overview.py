"""status and history: where the project stands, and how it got there."""

from datetime import datetime

import polars as pl

from walkgate.core.durations import to_datetime
from walkgate.core.findings import Finding, worst_first
from walkgate.data.load import VOID
from walkgate.live.log import DecisionLog
from walkgate.project import results
from walkgate.project.gate_alarms import live_findings
from walkgate.project.results import Correction, Event, History, Status
from walkgate.project.retrain import fingerprint
from walkgate.project.snapshot import Snapshot
from walkgate.store import documents, row_log
from walkgate.store.row_log import IMPORT, ROW


def status(view: Snapshot, log: DecisionLog, now: datetime) -> Status:
    ledger, rows = view.ledger, view.rows
    version, faults = view.serving()
    found = worst_first(
        [*faults, *view.standing_findings(version, now), *live_findings(view, log, now), *ledger.findings]
    )
    logged = log.count()
    return Status(
        rows=len(rows.data),
        holdout_rows=int(rows.held_out.sum()),
        pending=int((~rows.data.settled).sum()) - int(view.frame[VOID].sum()),
        newest_row=to_datetime(rows.data.time[-1]),
        champion=results.serving(ledger, version.number if version else None),
        candidate=results.candidate(ledger),
        mode=view.enforcement.mode,
        decisions=logged,
        trials=tuple(results.trial_result(ledger, trial) for trial in ledger.open_trials),
        findings=found,
        next_step=_next_step(view, found, logged),
    )


def _next_step(view: Snapshot, found: tuple[Finding, ...], logged: int) -> str:
    if found and found[0].severity == "alarm":
        return found[0].fix
    if view.ledger.seen != fingerprint(view):
        return "Run `walkgate retrain`: rows or settings have changed since the last one."
    for one in found:
        if one.code in ("leak_suspected", "no_champion", "pinned"):
            return one.fix
    if logged and view.enforcement.mode == "shadow":
        return "Keep importing outcomes, and ask `walkgate verdict` weekly. Once it says enforce, run `walkgate mode enforce`."
    if not view.ledger.open_trials:
        return "Keep importing and retraining. To try an idea, add a recipe to walkgate.toml."
    return "Keep importing and retraining: the open trials need more rows."


def history(view: Snapshot) -> History:
    with view.database.transaction() as connection:
        events = documents.read_events(connection, Event)
        log = row_log.read_log(connection) if any(one.corrected for one in view.imports) else None
    stored = tuple(sorted(one.version for one in view.ledger.served))
    return History(tuple(events), stored, () if log is None else _corrections(view, log))


def _corrections(view: Snapshot, log: pl.DataFrame) -> tuple[Correction, ...]:
    roles, classes = view.config.data, view.origin.target.classes
    ids = log[roles.id] if roles.id else (log[ROW] + 1).cast(pl.String)
    entries = pl.DataFrame(
        {"id": ids, "row": log[ROW], "import": log[IMPORT], "new": log[roles.label], "void": log[VOID]}
    )
    changes = entries.with_columns(
        old=pl.col("new").shift().over("row"), was_void=pl.col("void").shift().over("row")
    ).filter((pl.col("old").is_not_null() | pl.col("was_void")) & pl.col("new").ne_missing(pl.col("old")))
    times = {one.number: to_datetime(one.at) for one in view.imports}

    def shown(label: float | None) -> float | str:
        return "void" if label is None else classes[int(label)] if classes else label

    return tuple(
        Correction(id, shown(old), shown(new), times[number])
        for id, old, new, number in changes.select("id", "old", "new", "import").iter_rows()
        if number in times
    )


def fold_scores(record: History) -> pl.DataFrame:
    """Every night's fold scores as one table, for publishing."""
    return pl.DataFrame(
        [
            {
                "night": event.at,
                "action": event.action,
                "recipe": event.champion.recipe if event.champion else None,
                "serving_version": event.champion.version if event.champion else None,
                "metric": event.walk_forward.metric,
                "fold": number,
                **{
                    name: getattr(fold, name) for name in ("test_start", "test_end", "train_rows", "test_rows", "score")
                },
            }
            for event in record.events
            if event.walk_forward
            for number, fold in enumerate(event.walk_forward.folds, 1)
        ]
    )
