"""retrain: a night on the stored project, with its report."""

import hashlib
from datetime import datetime

import msgspec
from msgspec.structs import replace

from walkgate.core.errors import WalkgateError, listed
from walkgate.core.findings import Finding, finding, worst_first
from walkgate.core.results import Progress
from walkgate.live.log import DecisionLog
from walkgate.models.fitter import FitCache, Fitter
from walkgate.project import alarms, results
from walkgate.project.assessment import Assessor, stable_cuts
from walkgate.project.night import Night
from walkgate.project.results import Event
from walkgate.project.shadowing import live_findings
from walkgate.project.shelf import LIVE
from walkgate.project.snapshot import Snapshot
from walkgate.splits.forward import check_groups
from walkgate.store import arrays, versions
from walkgate.store.ledger import Entry


def fingerprint(view: Snapshot) -> str:
    """All that a night depends on."""
    config = view.config
    settings = (config.data, config.validation, config.promotion, [(entry.id, entry.name) for entry in view.entries])
    return hashlib.sha256(msgspec.json.encode((view.imports[-1].number, settings, versions.installed()))).hexdigest()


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
    event = night.run(view.entries, (*view.config.data.exclude, *view.config.data.reserved))
    found = list(event.findings)
    if ledger.champion and event.walk_forward and event.walk_forward.usable_folds:
        found += alarms.identical_report(ledger, event.walk_forward, rows, view.origin.holdout)
        found += alarms.live_score_low(ledger, view.shelf.paired(LIVE, rows), rows)
        progress("comparing the whole-group holdout, decay and segments")
        event = _with_comparisons(event, night.assessor, ledger.champion, found)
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


def _with_comparisons(event: Event, assessor: Assessor, champion: Entry, found: list[Finding]) -> Event:
    comparisons = {
        "random": assessor.shuffled,
        "group_holdout": assessor.group_holdout,
        "decay": assessor.decay_effect,
        "segments": assessor.segments,
    }
    for name, compare in comparisons.items():
        try:
            event = replace(event, **{name: compare(champion.recipe)})
        except WalkgateError as error:
            found.append(
                finding("not_checked", f"The {name} comparison could not run: {error}", "Nothing serves by it.")
            )
    for name, learned in event.learned.items():
        if rejected := [
            f"{one['segment']}: {one['reason']}" for one in learned.get("segments", ()) if not one["adopted"]
        ]:
            found.append(finding("submodel_rejected", f"{name} has no submodel for {listed(rejected, 6)}.", "Nothing."))
    return event
