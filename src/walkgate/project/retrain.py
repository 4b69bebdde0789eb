"""retrain: a night on the stored project, with its report."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from walkgate.core.errors import WalkgateError, listed
from walkgate.core.findings import Finding, finding, worst_first
from walkgate.core.hashing import checksum
from walkgate.core.parallel import each, meanwhile
from walkgate.core.results import Progress
from walkgate.live.log import DecisionLog
from walkgate.models.fitter import FitCache, Fitter
from walkgate.models.recipe import Recipe
from walkgate.project import alarms, results
from walkgate.project.assessment import Assessor, stable_cuts
from walkgate.project.gate_alarms import live_findings
from walkgate.project.night import Night
from walkgate.project.results import Event
from walkgate.project.shelf import LIVE
from walkgate.project.snapshot import Snapshot
from walkgate.splits.forward import check_groups
from walkgate.store import arrays, versions


def fingerprint(view: Snapshot) -> str:
    """All that a night depends on."""
    config = view.config
    settings = (config.data, config.validation, config.promotion, [(entry.id, entry.name) for entry in view.entries])
    return checksum(msgspec.json.encode((view.imports[-1].number, settings, versions.installed())))


def start_night(view: Snapshot, cache: FitCache, now: datetime, progress: Progress) -> Night:
    cuts, moved = stable_cuts(view.rows, view.config.validation.folds, view.ledger.cuts, view.ledger.cuts_moved)
    assessor = Assessor(view.rows, view.config, Fitter(view.terms.loss, cache), cuts, moved)
    return Night(view.ledger, view.shelf, assessor, view.terms, now, progress)


def retrain(view: Snapshot, log: DecisionLog, now: datetime, progress: Progress) -> Event:
    ledger, seen = view.ledger, fingerprint(view)
    version, faults = view.serving()
    if ledger.seen == seen and not (faults and not ledger.pinned):
        return Event(
            action="nothing_new",
            reason="No row and no setting has changed since the last retrain.",
            at=now,
            champion=results.serving(ledger, version.number if version else None),
            trials=tuple(results.trial_result(ledger, trial) for trial in ledger.open_trials),
            findings=worst_first(
                [*faults, *view.standing_findings(version, now), *live_findings(view, log, now), *ledger.findings]
            ),
            candidate=results.candidate(ledger),
        )
    rows = view.rows
    check_groups(rows.data.time, rows.data.timing.group, str(view.config.data.group))
    with view.database.transaction() as connection:
        before = arrays.read_cache(connection) if ledger.libraries == versions.installed() else {}
    cache = FitCache(before)
    night = start_night(view, cache, now, progress)
    expected = (ledger.champion or view.entries[0]).recipe
    # The champion seldom changes, so its report is made on a spare core while the night fits.
    with meanwhile(lambda: _prepare(night.assessor, expected)) as prepared:
        event = night.run(view.entries, (*view.config.data.exclude, *view.config.data.reserved))
        comparisons = prepared()
    found = list(event.findings)
    if ledger.champion and event.walk_forward and event.walk_forward.usable_folds:
        found += alarms.identical_report(ledger, event.walk_forward, rows, view.origin.holdout)
        found += alarms.live_score_low(ledger, view.shelf.paired(LIVE, rows), rows)
        if comparisons is None or ledger.champion.recipe != expected:
            progress("comparing the whole-group holdout, decay and segments")
            comparisons = _compare(night.assessor, ledger.champion.recipe)
        event = replace(event, **comparisons.results)
        found += [*comparisons.findings, *_rejected_submodels(event)]
    ledger.seen, ledger.findings, ledger.libraries = seen, list(worst_first(found)), versions.installed()
    version, remaining = view.serving()
    damage = [one for one in faults if one.code == "version_damaged" and not remaining]
    event = replace(
        event,
        findings=worst_first(
            [*damage, *remaining, *view.standing_findings(version, now), *live_findings(view, log, now), *found]
        ),
    )
    view.commit(event, (before, cache.used))
    return event


class _Comparisons(NamedTuple):
    results: dict[str, Any]
    """By their names in an Event."""
    findings: list[Finding]


def _prepare(assessor: Assessor, recipe: Recipe) -> _Comparisons | None:
    with suppress(WalkgateError):  # the night itself meets it again, and reports it
        if not recipe.tune and not assessor.validate(recipe).failure:
            return _compare(assessor, recipe)
    return None


def _compare(assessor: Assessor, recipe: Recipe) -> _Comparisons:
    def attempt(compare: Callable[[Recipe], Any]) -> Any:
        try:
            return compare(recipe)
        except WalkgateError as error:
            return error

    ways = {
        "random": assessor.shuffled,
        "group_holdout": assessor.group_holdout,
        "decay": assessor.decay_effect,
        "segments": assessor.segments,
    }
    made = _Comparisons({}, [])
    for name, outcome in zip(ways, each(attempt, ways.values()), strict=True):
        if isinstance(outcome, WalkgateError):
            message = f"The {name} comparison could not run: {outcome}"
            made.findings.append(finding("not_checked", message, "Nothing serves by it."))
        else:
            made.results[name] = outcome
    return made


def _rejected_submodels(event: Event) -> Iterator[Finding]:
    for name, learned in event.learned.items():
        if rejected := [
            f"{one['segment']}: {one['reason']}" for one in learned.get("segments", ()) if not one["adopted"]
        ]:
            yield finding("submodel_rejected", f"{name} has no submodel for {listed(rejected, 6)}.", "Nothing.")
