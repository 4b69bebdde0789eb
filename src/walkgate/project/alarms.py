"""Checks for a loop that has quietly stopped working."""

import math
from collections.abc import Sequence
from datetime import datetime

import msgspec
import numpy as np

from walkgate.core.durations import DAY, format_duration, parse_duration, to_datetime, to_instant
from walkgate.core.errors import listed
from walkgate.core.findings import Finding, finding
from walkgate.core.hashing import checksum
from walkgate.core.seasons import time_in_season
from walkgate.evaluation.validation import Validation
from walkgate.models.forecasts import Forecasts, is_finite
from walkgate.models.registry import code_digest
from walkgate.project.rows import ProjectRows
from walkgate.stats.units import MIN_UNITS
from walkgate.store.arrays import Paired
from walkgate.store.config import Config
from walkgate.store.ledger import Entry, Holdout, Ledger, SeenReport
from walkgate.store.row_log import Import
from walkgate.store.versions import Version

_BY_CHANCE = 1e-5
_LIVE_SPAN, _LIVE_ROWS = 30 * DAY, 1_000
_REMEMBERED_REPORTS = 100
_QUIET_BLOCKS = 8
_FAR = 330 * DAY


def _usual_wait(rows: ProjectRows) -> int:
    timing, settled = rows.data.timing, rows.data.settled
    return timing.horizon if timing.delay is None or not settled.any() else int(np.median(timing.delay[settled]))


def _unlucky_run(holdout: Holdout) -> float:
    """How many groups or blocks in a row can land on one side of the holdout by chance."""
    return math.log(_BY_CHANCE) / math.log(1 - holdout.share)


def holdout_stalled(rows: ProjectRows, holdout: Holdout) -> list[Finding]:
    if not holdout.share:
        return []
    data = rows.data
    since = data.row > data.row.max(initial=-1, where=rows.held_out)
    if holdout.by_group and data.timing.group is not None:
        # In rows, not groups: new rows that all share one group are the likeliest cause.
        sizes = np.unique(data.timing.group[~since] if not since.all() else data.timing.group, return_counts=True)[1]
        draws = since.sum() * sizes.sum() / (sizes**2).sum()
    else:
        draws = len(np.unique(data.time[since] // holdout.block))
    if draws <= _unlucky_run(holdout):
        return []
    message = f"The holdout has not grown in the last {int(since.sum()):,} rows, which chance does not explain."
    return [finding("holdout_stalled", message, "Check that new rows have their own `group` and `time`.")]


def identical_report(ledger: Ledger, validation: Validation, rows: ProjectRows, holdout: Holdout) -> list[Finding]:
    """Remember tonight's report, and say if it should have differed from an older one."""
    digest = checksum(msgspec.msgpack.encode((ledger.reigns[-1], validation)))[:16]
    tonight = SeenReport(digest, int(rows.data.time[-1]), rows.last_import)
    older = next((report for report in ledger.reports if report.digest == digest), None)
    returned = (
        older is not None and ledger.reports[-1].digest != digest and ledger.reports[-1].last_import < rows.last_import
    )
    ledger.reports = [*(report for report in ledger.reports if report is not older), older or tonight][
        -_REMEMBERED_REPORTS:
    ]
    if older is None:
        return []
    # For a few days, new rows may all be pending or held out.
    due = rows.data.time[
        (rows.data.time > older.newest_row) & (rows.data.time <= tonight.newest_row - _usual_wait(rows))
    ]
    if not returned and len(np.unique(due // max(holdout.block, DAY))) <= _QUIET_BLOCKS:
        return []
    message = (
        f"Tonight's validation report is identical to the one after import {older.last_import}, though rows changed."
    )
    return [finding("identical_report", message, "Check that the export is fresh, and that its labels are filled in.")]


def far_future_row(rows: ProjectRows, now: datetime) -> list[Finding]:
    """One mistyped year would make every later row look like history."""
    time = rows.data.time[rows.data.settled]
    beyond = time > to_instant(now) + DAY
    if not beyond.any() or beyond.all() or time[beyond][0] - time[~beyond][-1] < _FAR:
        return []
    message = f"{int(beyond.sum()):,} settled rows are dated {to_datetime(time[beyond][0]):%Y-%m-%d} or later, far ahead of the rest."
    return [
        finding(
            "far_future_row", message, "Import them again with the right time. Until then, trials count no new row."
        )
    ]


def live_score_low(ledger: Ledger, live: Paired, rows: ProjectRows) -> list[Finding]:
    """The serving versions' score on the latest rows that are not held out, against the validated interval."""
    position = rows.position[live.row]
    usable = np.flatnonzero(rows.trains[position] & is_finite(live.champion))
    if ledger.validated is None or not len(usable):
        return []
    usable = usable[np.argsort(position[usable])]
    time = rows.data.time[position[usable]]
    usable = usable[min(int(np.searchsorted(time, time[-1] - _LIVE_SPAN)), max(len(usable) - _LIVE_ROWS, 0)) :]
    latest = rows.data.select(()).take(position[usable])
    base_rate = latest.target.base_rate(rows.training.label, len(usable))
    forecasts = Forecasts(
        latest, position[usable], np.zeros(len(usable), dtype=np.int64), live.champion[usable], base_rate
    )
    score = forecasts.score()
    if not (score.units >= MIN_UNITS and score.high < ledger.validated.low):
        return []
    message = (
        f"On the last {len(usable):,} rows the champion scored {forecasts.metric.title} {score.estimate:.3f} (at most "
        f"{score.high:.3f}), under its validation interval of {ledger.validated.low:.3f} to {ledger.validated.high:.3f}."
    )
    return [finding("live_score_low", message, "Check the newest rows' features, and try a recipe with `decay`.")]


def staleness(
    imports: Sequence[Import], rows: ProjectRows, config: Config, version: Version | None, now: datetime
) -> list[Finding]:
    """By the wall clock, since a stopped feed stops data time too."""
    settings, found = config.alarms, []
    limit, max_age = parse_duration(settings.stale_after, "stale_after"), parse_duration(settings.max_age, "max_age")

    def overdue(since: int, allowed: int) -> str | None:
        is_late = time_in_season(since, to_instant(now), settings.off_season) > allowed
        return format_duration(to_instant(now) - since) if is_late else None

    added, labelled = (
        max((one.at for one in imports if getattr(one, count)), default=imports[0].at)
        for count in ("added", "labelled")
    )
    fix = "Check the job that exports and imports them. If none is due at this time of year, set `off_season` in [alarms]."
    if age := overdue(added, limit):
        found.append(finding("stale_rows", f"No new row has been imported for {age}.", fix))
    if age := overdue(labelled, limit + _usual_wait(rows)):
        found.append(finding("stale_labels", f"No new label has been imported for {age}.", fix))
    if version and (age := overdue(to_instant(version.manifest.created), max_age)):
        fix = "Check that `walkgate retrain` runs, passes the floor and is not pinned."
        found.append(finding("champion_old", f"Version {version.number} was fitted {age} ago.", fix))
    return found


def champion_findings(ledger: Ledger, config: Config, entries: Sequence[Entry]) -> list[Finding]:
    champion, found = ledger.champion, []
    if champion is None:
        return []
    if ledger.pinned:
        message = f"Version {ledger.served[-1].version} is pinned: no refresh or promotion replaces it."
        found.append(finding("pinned", message, "Run `walkgate resume` when the cause is fixed."))
    listed_by_a_recipe = {name for entry in entries for name in entry.recipe.features}
    barred = {*config.data.exclude, *config.data.reserved} - listed_by_a_recipe
    force = f"`walkgate promote {champion.name} --force`"
    if used := [name for name in champion.recipe.features if name in barred]:
        message = f"The champion still uses {listed(used)}, now excluded; without it, a challenger may never win."
        found.append(finding("champion_uses_excluded", message, f"To drop it at once, run {force}.", used))
    if champion.code and champion.code != code_digest(champion.recipe):
        message = f"The code of {champion.recipe.model} has changed, so the champion runs code that no trial tested."
        found.append(
            finding("code_changed", message, f"Undo the edit and try it under a new name, or accept it with {force}.")
        )
    return found
