"""One feature, as it is served against as it was trained."""

import math
from collections.abc import Mapping
from typing import Literal

import numpy as np

from walkgate.core.arrays import Floats, Ints
from walkgate.core.results import Result
from walkgate.data.dataset import Column
from walkgate.live.served import Served
from walkgate.models.encoder import Encoder
from walkgate.models.profile import ALL_ROWS, FeatureProfile, bins_of
from walkgate.stats.shift import least_share, stability_index

Status = Literal["ok", "missing", "shifted", "unseen", "unchecked"]
WORST_FIRST: tuple[Status, ...] = ("missing", "unseen", "shifted", "unchecked", "ok")

LARGE_SHIFT = 0.25
_EXCESS = 0.05
_ABSENT = 0.01
_LEAST_ROWS = 30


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

    @property
    def is_faulty(self) -> bool:
        return self.status not in ("ok", "unchecked")


def encoded(encoder: Encoder, name: str, columns: Mapping[str, Column]) -> Floats:
    return encoder.select([name]).encode(columns)[:, 0]


def usual_shift(profile: FeatureProfile, values: Floats, time: Ints, span: int) -> float:
    """How far training's own stretches of this length strayed from its whole. Volatility, say, always does."""
    width, stretch = len(profile.edges) + 2, (time - time[0]) // max(span, int(np.ptp(time)) // 500, 1)
    counts = np.bincount(stretch * width + bins_of(values, profile.edges), minlength=(stretch[-1] + 1) * width).reshape(
        -1, width
    )
    whole = np.array(profile.counts[ALL_ROWS][:-1], dtype=np.float64)
    shifts = [stability_index(whole, own * 1.0, own.sum()) for own in counts[:, :-1] if own.sum() >= _LEAST_ROWS]
    return float(np.quantile(shifts, 0.9)) if len(shifts) >= 5 else 0.0


def feature_skew(
    name: str,
    encoder: Encoder,
    profile: FeatureProfile,
    served: Served,
    segment: Ints,
    names: list[str],
    limit: float,
    differs: float,
) -> FeatureSkew:
    raw, values = served.columns[name], encoded(encoder, name, served.columns)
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
        [overall, *(one for one in segments if one.status != "unchecked")],
        key=lambda one: WORST_FIRST.index(one.status),
    )
    status, reason = worst.status, f"in {worst.segment}, {worst.reason}" if worst.segment else worst.reason
    if served.unreadable[name].any():
        reason += f"; {served.unreadable[name].mean():.0%} of its values are not numbers"
    if differs > _EXCESS and status in ("ok", "unchecked"):
        status, reason = "shifted", f"{differs:.0%} of settled trades were imported with another value than was served"
    new = sorted(set(raw.categories or ()) - set(seen or ()))
    labels = _bin_names(profile.edges) if seen is None else [*seen[: width - 2], "other"]
    total = counts.sum(axis=0) / len(values)
    return FeatureSkew(
        name=name,
        status=status,
        reason=reason,
        overall=overall,
        segments=tuple(segments),
        unseen_values=tuple(new[:10]),
        changed_type=served.retyped.get(name, 0.0),
        differs_from_import=differs,
        bins=(*labels, "missing", "unseen"),
        trained=(*(mixed / mixed.sum()).tolist(), 0.0),
        served=(*total[: width - 1].tolist(), float(total[width - 1 : width + 1].sum()), float(total[-1])),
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
