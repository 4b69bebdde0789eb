"""verdict: has the gate earned the right to block?"""

import math
from dataclasses import replace
from datetime import datetime
from typing import Any

import msgspec
import numpy as np
import polars as pl
from msgspec.structs import asdict

from walkgate.core.arrays import Bools, Ints
from walkgate.core.durations import DAY, to_datetime
from walkgate.core.findings import Finding, finding, worst_first
from walkgate.core.results import Result
from walkgate.data.dataset import Dataset
from walkgate.live.log import DecisionLog
from walkgate.live.matched import Matched, Trades, evidence_weights
from walkgate.live.outcomes import last_decisions
from walkgate.models.forecasts import Forecasts
from walkgate.models.segments import segment_masks
from walkgate.stats.intervals import Estimate
from walkgate.stats.shadow import GateVerdict, Worth
from walkgate.store.ledger import Ledger

_CURVE_POINTS = 200
_MONDAY = 4 * DAY


class Slice(Result, frozen=True):
    name: str
    trades: int
    blocked: int
    saved: float
    low: float = math.nan
    high: float = math.nan


class Curve(Result, frozen=True):
    """One side's running total of value."""

    total: tuple[float, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]


class ValueVerdict(Worth, frozen=True, kw_only=True):
    value: str
    reason: str
    total: int
    settled: int
    void: int
    pending: int
    unmatched: int
    champion_verdict: GateVerdict
    """On the decisions of the current champion's recipe alone."""
    segments: tuple[Slice, ...] = ()
    versions: tuple[Slice, ...] = ()
    weeks: tuple[Slice, ...] = ()
    thresholds: tuple[Slice, ...] = ()
    """Exploratory: the best of these was chosen with hindsight."""
    times: tuple[datetime, ...] = ()
    allowed_curve: Curve | None = None
    blocked_curve: Curve | None = None


class Verdict(ValueVerdict, frozen=True, kw_only=True):
    """The first value column's verdict, and under `values` each one's."""

    matched: int
    live_score: Estimate
    validated_score: Estimate
    values: tuple[ValueVerdict, ...]
    findings: tuple[Finding, ...]


def verdict(log: DecisionLog, trades: Trades, ledger: Ledger, within: int, output: int = 0) -> Verdict:
    data = trades.data
    table = pl.DataFrame({"trade": np.arange(len(data)), "key": trades.key, "time": data.time})
    decisions, first = last_decisions(log, table, within), log.first()
    decisions, found = decisions.drop_nulls("probability"), []
    seen = data.time[decisions["trade"].to_numpy()] <= decisions["trained_to"].to_numpy()
    if seen.any():
        message = f"{int(seen.sum()):,} trades were decided by a version trained on them or on later rows, and count as unmatched."
        found.append(finding("seen_in_training", message, "Ask the gate before a trade is imported and trained on."))
    decisions = decisions.filter(~seen)
    matched = Matched(decisions["trade"].to_numpy(), decisions, evidence_weights(log, decisions, found))
    total = 0 if first is None else int(np.count_nonzero(data.time >= first))
    champion = ledger.champion.id if ledger.champion else None
    values = tuple(_of_value(trades, name, matched, total, champion) for name in trades.values)
    if values[0].verdict == "enforce" and values[0].champion_verdict != "enforce":
        found.append(unproven(ledger))
    validated = ledger.validated
    return Verdict(
        **asdict(values[0]),
        matched=decisions.height,
        live_score=_live_score(data, matched.take(data.settled[matched.position] & (matched.weight > 0)), output),
        validated_score=Estimate(validated.estimate, validated.low, validated.high) if validated else Estimate(),
        values=values,
        findings=worst_first(found),
    )


def unproven(ledger: Ledger) -> Finding:
    name = ledger.champion.name if ledger.champion else "the candidate"
    message = f"The decisions of {name}, the current recipe, have not themselves earned the verdict to enforce."
    return finding(
        "unproven_champion", message, "Keep importing outcomes, and stay in or return to `mode shadow` meanwhile."
    )


def _live_score(data: Dataset, matched: Matched, output: int) -> Estimate:
    rows = data.select(()).take(matched.position)
    if not len(rows):
        return Estimate()
    if rows.target.classes:
        rows = replace(rows, label=(rows.label == output) * 1.0)
    prediction, one_fold = matched.decisions["probability"].to_numpy(), np.zeros(len(rows), dtype=np.int64)
    return Forecasts(rows, matched.position, one_fold, prediction, np.full(len(rows), rows.label.mean())).score()


def _of_value(trades: Trades, name: str, matched: Matched, total: int, champion: str | None) -> ValueVerdict:
    void = trades.void[matched.position]
    settled = ~void & np.isfinite(trades.values[name][matched.position])
    counts: dict[str, Any] = {
        "total": total,
        "settled": int(settled.sum()),
        "void": int(void.sum()),
        "pending": int((~void & ~settled).sum()),
        "unmatched": total - len(void),
    }
    used = matched.take(settled & (matched.weight > 0))
    worth = used.worth(trades, name, with_means=True)
    own = used.take((used.decisions["recipe"] == (champion or "")).to_numpy()).worth(trades, name)
    result = ValueVerdict(
        **asdict(worth), value=name, reason=_reason(name, worth), champion_verdict=own.verdict, **counts
    )
    return _with_details(result, trades, used) if worth.trades else result


def _with_details(result: ValueVerdict, trades: Trades, used: Matched) -> ValueVerdict:
    def bounded(name: str, rows: Bools) -> Slice:
        worth = used.take(rows).worth(trades, result.value)
        return Slice(name, worth.trades, worth.blocked, worth.saved.estimate, worth.saved.low, worth.saved.high)

    time, blocked = trades.data.time[used.position], ~used.decisions["would_allow"].to_numpy()
    saving, probability = (
        -trades.values[result.value][used.position] * used.weight,
        used.decisions["probability"].to_numpy(),
    )

    def by(codes: Ints) -> list[tuple[Any, ...]]:
        distinct, of_row = np.unique(codes, return_inverse=True)
        sums = (np.bincount(of_row, weights=values).tolist() for values in (None, blocked, saving * blocked))
        return [
            (code, count, int(stopped), saved)
            for code, count, stopped, saved in zip(distinct.tolist(), *sums, strict=True)
        ]

    shadow = used.shadow(trades, result.value)
    looks = np.unique(np.linspace(0, len(shadow.blocks) - 1, _CURVE_POINTS).round().astype(int))
    allowed_curve, blocked_curve = (
        Curve(*(tuple(part[looks].tolist()) for part in shadow.totals(side))) for side in (~blocked, blocked)
    )
    cuts = np.unique(np.quantile(probability, np.linspace(0.05, 0.95, 19)).round(3)).tolist()
    masks = {name: mask[used.position] for name, mask in segment_masks(trades.data).items()}
    return msgspec.structs.replace(
        result,
        segments=tuple(bounded(name, mask) for name, mask in masks.items() if mask.any()),
        versions=tuple(Slice(str(code), *rest) for code, *rest in by(used.decisions["version"].to_numpy())),
        weeks=tuple(
            Slice(str(to_datetime(code * 7 * DAY + _MONDAY).date()), *rest)
            for code, *rest in by((time - _MONDAY) // (7 * DAY))
        ),
        thresholds=tuple(
            Slice(f"{cut:g}", len(time), int((probability < cut).sum()), float(saving[probability < cut].sum()))
            for cut in cuts
        ),
        times=tuple(to_datetime(int(moment)) for moment in shadow.blocks.running_max(time.astype(np.float64))[looks]),
        allowed_curve=allowed_curve,
        blocked_curve=blocked_curve,
    )


def _reason(name: str, worth: Worth) -> str:
    if not worth.trades:
        return f"No trade with a {name} has been matched to a decision yet. Run the gate, then import the outcomes."

    def amount(one: Estimate) -> str:
        return f"{one.estimate:+,.2f} ({f'{one.low:+,.2f} to {one.high:+,.2f}' if math.isfinite(one.low) else 'no bounds yet'})"

    saved = (
        f"Blocking {worth.blocked:,} of {worth.trades:,} trades would have saved {amount(worth.saved)} in {name}, which is "
        f"{amount(worth.over_random)} beyond blocking as many at random."
    )
    if worth.verdict == "enforce":
        return f"{saved} Both are clear of zero."
    if worth.verdict == "stay_in_shadow":
        return f"{saved} The gate does not pay."
    return (
        f"{saved} About {worth.more_trades:,} more trades would decide."
        if worth.more_trades
        else f"{saved} That is too close to call."
    )
