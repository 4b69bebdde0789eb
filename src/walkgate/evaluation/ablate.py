"""ablate: do these features earn their place?"""

import math
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal

import numpy as np
from msgspec.structs import replace

from walkgate.core.durations import HOUR, format_duration, to_datetime
from walkgate.core.errors import InputError, listed, shown
from walkgate.core.findings import Finding
from walkgate.core.parallel import each, on_workers
from walkgate.core.results import Result
from walkgate.data.dataset import Dataset
from walkgate.data.proposals import roles_for
from walkgate.data.roles import name_list
from walkgate.evaluation.features import screen_features
from walkgate.evaluation.leaks import find_leak
from walkgate.evaluation.settled import load_for
from walkgate.models.fitter import Fitter
from walkgate.models.recipe import Recipe
from walkgate.splits.forward import equal_cuts, forward_folds
from walkgate.stats.units import MIN_UNITS

MIN_GAIN = 0.02
_LEAST_SPAN = 48 * HOUR


class Ablation(Result, frozen=True):
    verdict: Literal["keep", "drop", "wait"]
    reason: str
    columns: tuple[str, ...]
    metric: str
    since: datetime | None = None
    rows: int = 0
    gain: float = math.nan
    low: float = math.nan
    high: float = math.nan
    with_columns: float = math.nan
    without_columns: float = math.nan
    findings: tuple[Finding, ...] = ()


def column_names(columns: str | Sequence[str]) -> tuple[str, ...]:
    if not (names := name_list(columns)):
        raise InputError("No column was named. Give the features to test, separated by commas.")
    return names


@on_workers
def ablate(
    table: Any,
    columns: str | Sequence[str],
    *,
    model: Any = None,
    min_gain: float = MIN_GAIN,
    jobs: int | None = None,
    cluster: str | None = None,
    **roles: Any,
) -> Ablation:
    """The paired walk-forward difference in score with and without `columns`, on rows since they appeared."""
    names, given = column_names(columns), roles_for(table, roles)
    given.check_features(names)
    settled, recipe = load_for(table, given, Recipe.of(model), names)
    return ablate_rows(Fitter({settled.data.target.loss: 1.0}), recipe, settled.data, names, min_gain, given.trust)


def appeared(data: Dataset, names: Sequence[str]) -> int | None:
    """The time by which each of the columns has had a value; None if one never has."""
    present = [np.flatnonzero(~np.isnan(data.columns[name].values)) for name in names]
    return max(int(data.time[rows[0]]) for rows in present) if all(map(len, present)) else None


def _with_features(recipe: Recipe, add: Sequence[str], remove: Sequence[str]) -> Recipe:
    features = tuple(sorted({*recipe.features, *add} - set(remove)))
    if not features:
        raise InputError(f"Without {listed(remove)} the model has no feature left. Test fewer columns.")
    return replace(recipe, features=features, members=tuple(_with_features(one, add, remove) for one in recipe.members))


def ablate_rows(
    fitter: Fitter, recipe: Recipe, data: Dataset, names: tuple[str, ...], min_gain: float, trust: Sequence[str]
) -> Ablation:
    if not 0 <= min_gain < 1:
        raise InputError(f"`min_gain` is {shown(min_gain)}, but must be from 0 up to 1. Try {MIN_GAIN}.")
    since = appeared(data, names)
    span = 0 if since is None else int(data.time[-1]) - since
    if since is None or span < _LEAST_SPAN:
        reason = f"Wait: settled rows have had {listed(names)} for {format_duration(span)}, and a test needs 48h."
        return Ablation("wait", reason, names, data.target.metric, None if since is None else to_datetime(since))
    folds = forward_folds(data.time, data.ready, equal_cuts(data.time[data.time >= since], 4)[0])
    fuller = _with_features(recipe, names, ())
    with_them, without = each(
        lambda one: fitter.forecast(one, data, folds), [fuller, _with_features(recipe, (), names)]
    )
    gain, title = with_them.score_gain_over(without), with_them.metric.title
    leak = find_leak(fitter, fuller, data, folds, with_them, screen_features(data, folds, names), trust)
    measured = f"{listed(names)}: {title} {gain.estimate:+.3f} (95% interval {gain.low:+.3f} to {gain.high:+.3f})"
    verdict: Literal["keep", "drop", "wait"]
    if leak and set(leak.columns) & set(names):
        verdict, reason = "drop", f"Drop {measured}, which looks like a leak. {leak.fix}"
    elif not math.isfinite(gain.low) or len(with_them.intervals.blocks) < MIN_UNITS:
        verdict, reason = "wait", f"Wait: there are too few rows with {listed(names)} for an interval."
    elif gain.estimate >= min_gain and gain.low > 0:
        verdict, reason = "keep", f"Keep {measured}, which reaches {min_gain:g} and is clear of zero."
    elif gain.low <= 0 and gain.high >= min_gain:
        verdict, reason = "wait", f"Wait with {measured}, which is too wide to tell zero from {min_gain:g}."
    else:
        verdict, reason = "drop", f"Drop {measured}, short of the {min_gain:g} that earns a place."
    figures = (gain.estimate, gain.low, gain.high, with_them.mean_score, without.mean_score)
    found = (leak,) if leak else ()
    return Ablation(verdict, reason, names, data.target.metric, to_datetime(since), len(with_them), *figures, found)
