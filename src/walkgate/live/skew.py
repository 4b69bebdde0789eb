"""skew: is the model served what it was trained on?"""

import dataclasses
import math
from collections.abc import Mapping

import numpy as np
from msgspec.structs import replace

from walkgate.core.errors import listed
from walkgate.core.findings import Finding, finding, worst_first
from walkgate.core.parallel import each
from walkgate.core.results import Result
from walkgate.data.dataset import Column, Dataset
from walkgate.live.feature_skew import LARGE_SHIFT, WORST_FIRST, FeatureSkew, encoded, feature_skew, usual_shift
from walkgate.live.served import Served
from walkgate.live.skew_cost import skew_costs
from walkgate.models.encoder import Encoder
from walkgate.models.profile import ALL_ROWS
from walkgate.stats.scores import METRICS
from walkgate.store.versions import Version

_PREDICTED_ROWS = 50_000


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
            usual = usual_shift(profiles[name], encoded(encoder, name, training.columns), training.time, served.span)
        limit = max(LARGE_SHIFT, 1.5 * usual)
        return feature_skew(name, encoder, profiles[name], served, segment, names, limit, differs.get(name, math.nan))

    features = each(check, encoder.names)
    costs, total = skew_costs(version, served, training, [one for one in features if one.is_faulty])
    features = [replace(one, cost=costs.get(one.name, 0.0)) for one in features]
    features.sort(key=lambda one: (not one.is_faulty, -one.cost, WORST_FIRST.index(one.status), one.name))
    predictions = served.predictions
    if predictions is None:
        some = slice(None, None, len(segment) // _PREDICTED_ROWS + 1)
        predictions = model.predict(
            {name: Column(one.values[some], one.categories) for name, one in served.columns.items()}
        )
    missing_share = float(np.mean([one.overall.absent + one.overall.null for one in features if one.overall]))
    title, found = METRICS[model.target.metric].title, _findings(features)
    reason = f"All {len(features)} features are served as they were trained, over {served.rows:,} rows."
    if faulty := [one.name for one in features if one.is_faulty]:
        reason = f"{len(faulty)} of {len(features)} features are not served as trained, which costs about {total:.3f} {title}."
    elif found:
        reason = found[0].message
    distinct = len(np.unique(predictions[np.isfinite(predictions)]))
    return Skew(
        clean=not found,
        reason=reason,
        version=version.number,
        rows=served.rows,
        features=tuple(features),
        findings=found,
        metric=model.target.metric,
        missing_share=missing_share,
        distinct_predictions=distinct,
        cost=total,
    )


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
