"""Changes made by hand: rollback, resume and forced promotion."""

from datetime import datetime

from walkgate.core.errors import InputError, listed, unknown
from walkgate.core.findings import worst_first
from walkgate.core.results import Progress
from walkgate.models.fitter import FitCache
from walkgate.models.forecasts import is_finite
from walkgate.project import results
from walkgate.project.results import Action, Event
from walkgate.project.retrain import start_night
from walkgate.project.shelf import LIVE, no_forecasts
from walkgate.project.snapshot import Snapshot
from walkgate.store import versions


def _commit(view: Snapshot, action: Action, reason: str, now: datetime) -> Event:
    view.ledger.seen, view.ledger.findings = "", []
    event = Event(action, reason, now, results.serving(view.ledger), findings=worst_first(view.serving()[1]))
    view.commit(event)
    return event


def rollback(view: Snapshot, number: int | None, now: datetime) -> Event:
    ledger = view.ledger
    served = {one.version: one for one in ledger.served}
    if number is None:
        earlier, _ = versions.first_whole(view.database, ledger.serving_order[1:] if served else [])
        if earlier is None:
            raise InputError("No earlier version has served and is still whole. `walkgate history` lists the versions.")
        number = earlier.number
    elif number not in served:
        raise InputError(
            f"Version {number} is not one that has served and is still stored. Use one of: {listed(sorted(served), 20) or '(none)'}."
        )
    versions.load(view.database, number)
    current, entry = ledger.served[-1], ledger.entries[served[number].entry]
    if entry.id != current.entry:
        if ledger.promoted_by is not None:
            ledger.trials[ledger.promoted_by - 1].closed_by = "its promotion was rolled back"
        rows = view.rows_with(())
        ledger.crown(entry, rows.frontier[0], "the champion was rolled back")
        view.shelf.forecasts[LIVE] = no_forecasts(rows)
    ledger.serve(served[number])
    ledger.pinned = True
    reason = f"Version {number} of {entry.name} serves instead of version {current.version}, pinned until `resume`."
    return _commit(view, "rolled_back", reason, now)


def resume(view: Snapshot, now: datetime) -> Event:
    if not view.ledger.pinned:
        return Event("resumed", "No version was pinned, so nothing changed.", now, results.serving(view.ledger))
    view.ledger.pinned = False
    return _commit(view, "resumed", "The pin is lifted: the next retrain may refresh or replace the champion.", now)


def promote(view: Snapshot, name: str, force: bool, reason: str | None, now: datetime, progress: Progress) -> Event:
    entries = {entry.name: entry for entry in view.entries}
    if name not in entries:
        raise unknown("recipe", name, entries)
    if not force:
        raise InputError(
            f"{name} becomes the champion by winning its trial in `retrain`. To skip the trial and the floor, add --force."
        )
    night = start_night(view, FitCache(), now, progress)
    recipe = entries[name].recipe
    if not is_finite(night.assessor.fit(recipe).predict(view.rows.training.columns)).all():
        raise InputError(f"{name} predicts NaN for some stored rows, and a NaN never serves. Correct the recipe.")
    night.force(entries[name])
    return _commit(
        view, "forced", f"{name} was promoted by hand, without a trial: {reason or 'no reason was given'}.", now
    )
