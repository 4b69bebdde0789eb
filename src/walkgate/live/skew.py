"""skew: is the model served what it was trained on?"""

import dataclasses
import math
from collections.abc import Mapping
from typing import Literal

import numpy as np
from msgspec.structs import replace

from walkgate.core.arrays import Bools, Floats, Ints
from walkgate.core.errors import listed
from walkgate.core.findings import Finding, finding, worst_first
from walkgate.core.parallel import each
from walkgate.core.results import Result
from walkgate.data.dataset import Column, Dataset
from walkgate.live.served import Served
from walkgate.models.encoder import Encoder
from walkgate.models.profile import ALL_ROWS, FeatureProfile, bins_of
from walkgate.stats.scores import METRICS
from walkgate.stats.shift import least_share, stability_index
from walkgate.store.versions import Version

Status = Literal["ok", "missing", "shifted", "unseen", "unchecked"]

LARGE_SHIFT = 0.25
_EXCESS = 0.05
_ABSENT = 0.01
_LEAST_ROWS = 30
COSTED_ROWS = 5_000
_PREDICTED_ROWS = 50_000
_ORDER: tuple[Status, ...] = ("missing", "unseen", "shifted", "unchecked", "ok")


class SegmentSkew(Result, frozen=True):
    segment: str
    status: Status
    reason: str
    rows: int
    absent: float
    null: float
    trained_missing: float
    unseen: float
    shift: float
    """The population stability index, beyond chance: 0.1 is slight, 0.25 large."""


class FeatureSkew(Result, frozen=True):
    name: str
    status: Status
    reason: str
    overall: SegmentSkew | None = None
    segments: tuple[SegmentSkew, ...] = ()
    unseen_values: tuple[str, ...] = ()
    changed_type: float = 0.0
    differs_from_import: float = math.nan
    """Among settled trades, the share whose served value is not the imported one."""
    cost: float = 0.0
    bins: tuple[str, ...] = ()
    trained: tuple[float, ...] = ()
    served: tuple[float, ...] = ()


class Skew(Result, frozen=True):
    clean: bool
    reason: str
    version: int
    rows: int
    features: tuple[FeatureSkew, ...]
    findings: tuple[Finding, ...]
    metric: str = "auc"
    missing_share: float = math.nan
    distinct_predictions: int = 0
    cost: float = math.nan
    """The score that recent training rows lose when they are given the same skew."""


def nothing_served(version: Version) -> Skew:
    reason, fix = (
        "No decision has been logged, so nothing could be checked.",
        "Call `Gate.decide`, or run `walkgate skew FILE`.",
    )
    features = tuple(FeatureSkew(name, "unchecked", "no decisions") for name in version.model.encoder.names)
    return Skew(False, reason, version.number, 0, features, (finding("not_checked", reason, fix),))


def skew(version: Version, served: Served, training: Dataset, differs: Mapping[str, float]) -> Skew:
    """`training` is the version's own rows; `differs` is each feature's share of served values unlike the imported."""
    model, profiles = version.model, version.manifest.profile
    encoder, known = model.encoder, next(iter(profiles.values())).counts
    names = [ALL_ROWS, *(name for name in known if name != ALL_ROWS)]
    segment = np.zeros(len(served.columns[encoder.names[0]].values), dtype=np.int64)
    if served.segment is not None:
        lookup = Encoder(("segment",), (tuple(names),)).encode({"segment": served.segment})
        segment = np.nan_to_num(lookup[:, 0]).astype(np.int64)

    if (group := training.timing.group) is not None and len(group):  # signals on one game tell little more than one
        served = dataclasses.replace(served, distinct=max(1, round(served.distinct / np.bincount(group)[group].mean())))

    def check(name: str) -> FeatureSkew:
        usual = 0.0
        if served.span and len(training):
            usual = _usual_shift(profiles[name], _encoded(encoder, name, training.columns), training.time, served.span)
        return _feature(
            name,
            encoder,
            profiles[name],
            served,
            segment,
            names,
            max(LARGE_SHIFT, 1.5 * usual),
            differs.get(name, math.nan),
        )

    features = each(check, encoder.names)
    costs, total = _costs(version, served, training, [one for one in features if one.status not in ("ok", "unchecked")])
    features = [replace(one, cost=costs.get(one.name, 0.0)) for one in features]
    features.sort(key=lambda one: (_ORDER.index(one.status) > 2, -one.cost, _ORDER.index(one.status), one.name))
    predictions = served.predictions
    if predictions is None:
        some = slice(None, None, len(segment) // _PREDICTED_ROWS + 1)
        predictions = model.predict(
            {name: Column(one.values[some], one.categories) for name, one in served.columns.items()}
        )
    missing_share = float(np.mean([one.overall.absent + one.overall.null for one in features if one.overall]))
    title, found = METRICS[model.target.metric].title, _findings(features)
    reason = f"All {len(features)} features are served as they were trained, over {served.rows:,} rows."
    if faulty := [one.name for one in features if one.status not in ("ok", "unchecked")]:
        reason = f"{len(faulty)} of {len(features)} features are not served as trained, which costs about {total:.3f} {title}."
    elif found:
        reason = found[0].message
    distinct = len(np.unique(predictions[np.isfinite(predictions)]))
    return Skew(
        not found,
        reason,
        version.number,
        served.rows,
        tuple(features),
        found,
        model.target.metric,
        missing_share,
        distinct,
        total,
    )


def _encoded(encoder: Encoder, name: str, columns: Mapping[str, Column]) -> Floats:
    return encoder.select([name]).encode(columns)[:, 0]


def _usual_shift(profile: FeatureProfile, values: Floats, time: Ints, span: int) -> float:
    """How far training's own stretches of this length strayed from its whole. Volatility, say, always does."""
    width, stretch = len(profile.edges) + 2, (time - time[0]) // max(span, int(np.ptp(time)) // 500, 1)
    counts = np.bincount(stretch * width + bins_of(values, profile.edges), minlength=(stretch[-1] + 1) * width).reshape(
        -1, width
    )
    whole = np.array(profile.counts[ALL_ROWS][:-1], dtype=np.float64)
    shifts = [stability_index(whole, own * 1.0, own.sum()) for own in counts[:, :-1] if own.sum() >= _LEAST_ROWS]
    return float(np.quantile(shifts, 0.9)) if len(shifts) >= 5 else 0.0


def _feature(
    name: str,
    encoder: Encoder,
    profile: FeatureProfile,
    served: Served,
    segment: Ints,
    names: list[str],
    limit: float,
    differs: float,
) -> FeatureSkew:
    raw, values = served.columns[name], _encoded(encoder, name, served.columns)
    seen, width = encoder.categories[encoder.names.index(name)], len(profile.edges) + 2
    # After the profile's bins, whose last is null, come absent and unseen.
    bins = bins_of(values, profile.edges)
    bins[served.absent[name] | served.unreadable[name]] = width
    if seen is not None:
        bins[np.isnan(values) & ~np.isnan(raw.values)] = width + 1
    counts = np.bincount(segment * (width + 2) + bins, minlength=len(names) * (width + 2)).reshape(len(names), -1) * 1.0
    trained = np.array([profile.counts[one] for one in names], dtype=np.float64)
    independent = served.distinct / len(values)
    # Against training in the same mix of segments: a day of tennis has no periods, and no fault.
    mixed = (counts.sum(axis=1) / len(values) / trained.sum(axis=1)) @ trained * trained[0].sum()
    overall = _compare(ALL_ROWS, mixed, counts.sum(axis=0), independent, limit)
    segments = [
        _compare(one, trained[place], counts[place], independent, 2 * limit)
        for place, one in enumerate(names)
        if place and counts[place].any()
    ]
    worst = min(
        [overall, *(one for one in segments if one.status != "unchecked")], key=lambda one: _ORDER.index(one.status)
    )
    status, reason = worst.status, f"in {worst.segment}, {worst.reason}" if worst.segment else worst.reason
    if served.unreadable[name].any():
        reason += f"; {served.unreadable[name].mean():.0%} of its values are not numbers"
    if differs > _EXCESS and status in ("ok", "unchecked"):
        status, reason = "shifted", f"{differs:.0%} of settled trades were imported with another value than was served"
    new = sorted(set(raw.categories or ()) - set(seen or ()))
    labels = _bin_names(profile.edges) if seen is None else [*seen[: width - 2], "other"]
    total = counts.sum(axis=0) / len(values)
    shares = (
        (*(mixed / mixed.sum()).tolist(), 0.0),
        (*total[: width - 1].tolist(), float(total[width - 1 : width + 1].sum()), float(total[-1])),
    )
    retyped = served.retyped.get(name, 0.0)
    return FeatureSkew(
        name,
        status,
        reason,
        overall,
        tuple(segments),
        tuple(new[:10]),
        retyped,
        differs,
        0.0,
        (*labels, "missing", "unseen"),
        *shares,
    )


def _bin_names(edges: list[float]) -> list[str]:
    digits = next(digits for digits in range(2, 18) if len({f"{edge:.{digits}g}" for edge in edges}) == len(edges))
    return [*(f"to {float(f'{edge:.{digits}g}'):,.15g}" for edge in edges), "higher"]


def _compare(segment: str, trained: Floats, counts: Floats, independent: float, limit: float) -> SegmentSkew:
    rows, present = float(counts.sum()), counts[:-3]
    null, absent, unseen = (counts[-3:] / rows).tolist()
    before, evidence = float(trained[-1] / trained.sum()), max(rows * independent, 1)
    shift = stability_index(trained[:-1], present, max(present.sum() * independent, 1))
    status: Status
    if (
        absent > before + _ABSENT
        or least_share(absent + null, evidence) > before + _EXCESS
        or absent + null == 1 > before + 0.99
    ):
        status, reason = (
            "missing",
            f"missing in {absent + null:.0%} of rows ({absent:.0%} absent), and {before:.0%} in training",
        )
    elif least_share(unseen, evidence) > _EXCESS:
        status, reason = "unseen", f"{unseen:.0%} of its values are categories that training did not have"
    elif evidence < _LEAST_ROWS:
        status, reason = "unchecked", f"under {_LEAST_ROWS} different signals"
    elif shift > limit:
        status, reason = "shifted", f"its distribution has moved: stability index {shift:.2f}, over {limit:.2f}"
    else:
        status, reason = "ok", "as in training"
    return SegmentSkew(segment, status, reason, int(rows), absent, null, before, unseen, shift)


def _costs(
    version: Version, served: Served, training: Dataset, faulty: list[FeatureSkew]
) -> tuple[dict[str, float], float]:
    """Give recent training rows each feature's skew, then all of it, and see the score fall."""
    model, rows = version.model, training.take(np.arange(len(training))[-COSTED_ROWS:])
    if not faulty or not len(rows):
        return {}, 0.0
    X, rng, metric = model.encoder.encode(rows.columns), np.random.default_rng(0), METRICS[model.target.metric]

    def score(features: Floats) -> float:
        return metric.score(
            rows.label, model.predict_encoded(features), model.target.base_rate(rows.label, len(rows))
        ).value

    whole, together, costs = score(X), X.copy(), {}
    for one in faulty:
        place, live = model.encoder.names.index(one.name), _encoded(model.encoder, one.name, served.columns)
        column, present = X[:, place].copy(), np.sort(live[~np.isnan(live)])
        known: Bools = ~np.isnan(column)
        if one.status == "shifted" and len(present):
            ranks = np.argsort(np.argsort(column[known], kind="stable"))
            column[known] = present[ranks * len(present) // max(len(ranks), 1)]
        column[rng.random(len(column)) < 1 - (len(present) / len(live)) / max(known.mean(), 1e-9)] = np.nan
        alone = X.copy()
        alone[:, place] = together[:, place] = column
        costs[one.name] = max(0.0, whole - score(alone))
    return costs, max(0.0, whole - score(together))


def _findings(features: list[FeatureSkew]) -> tuple[Finding, ...]:
    said = {
        "missing": (
            "features_missing",
            "go missing when served",
            "Pass every feature by name, and None only where it is really unknown.",
        ),
        "unseen": (
            "unseen_categories",
            "have new categories",
            "Spell them as the imported rows do, or retrain on rows that have them.",
        ),
        "shifted": (
            "feature_shifted",
            "have shifted",
            "Check that the bot and the export compute them alike, in the same units.",
        ),
        "unchecked": (
            "not_checked",
            "could not be checked on so few signals",
            "Log more decisions, or widen the window.",
        ),
    }
    found = []
    for status, (code, what, fix) in said.items():
        if names := [one.name for one in features if one.status == status]:
            found.append(
                finding(code, f"{len(names)} of {len(features)} features {what}: {listed(names)}.", fix, names)
            )
    return worst_first(found)
