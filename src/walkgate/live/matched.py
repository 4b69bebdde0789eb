"""Trades beside their decisions, each weighted by how many it stands for."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from walkgate.core.arrays import Bools, Floats, Ints
from walkgate.core.durations import DAY
from walkgate.core.findings import Finding, finding
from walkgate.data.dataset import Dataset
from walkgate.live.outcomes import EnforcedKeys
from walkgate.stats.shadow import Shadow, Worth


@dataclass(frozen=True)
class Trades:
    """A project's rows, in the order of `data`."""

    data: Dataset
    key: pl.Series
    void: Bools
    values: Mapping[str, Floats]


@dataclass(frozen=True)
class Matched:
    position: Ints
    decisions: pl.DataFrame
    weight: Floats

    def take(self, rows: Bools) -> Self:
        return type(self)(self.position[rows], self.decisions.filter(rows), self.weight[rows])

    def evidence(self, settled: Bools, weeks: EnforcedKeys, found: list[Finding]) -> Self:
        """Those of the `settled` trades that count, with their weights."""
        kept = self.take(settled)
        weight = _weights(kept.decisions, weeks, found)
        return replace(kept, weight=weight).take(weight > 0)

    def shadow(self, trades: Trades, value: str) -> Shadow:
        blocked = ~self.decisions["would_allow"].to_numpy()
        values, timing = trades.values[value], trades.data.timing.take(self.position)
        before = np.nan_to_num(values[: self.position.min()], posinf=0, neginf=0)
        return Shadow(values[self.position], blocked, self.weight, timing, float(np.abs(before).max(initial=0)))

    def worth(self, trades: Trades, value: str, *, with_means: bool = False) -> Worth:
        return self.shadow(trades, value).worth(with_means=with_means) if len(self.position) else Worth()


def _weights(decisions: pl.DataFrame, weeks: EnforcedKeys, found: list[Finding]) -> Floats:
    """For trades with an outcome. While enforcing, blocked trades never happen: paper or explored ones must stand in."""
    weight, enforced = np.ones(decisions.height), (decisions["mode"] == "enforce").to_numpy()
    stopped = enforced & ~decisions["allow"].to_numpy()
    at, share = decisions["at"].to_numpy(), decisions["explore"].to_numpy()
    # Week by week, or months of paper outcomes would hide that they have stopped.
    uncovered = np.zeros(len(at), dtype=bool)
    for week, (allowed_keys, blocked_keys) in weeks.items():
        then = enforced & (at // (7 * DAY) == week)
        expected = min(np.count_nonzero(then & ~stopped) / max(allowed_keys, 1), 1) * blocked_keys
        if np.count_nonzero(then & stopped) < 0.8 * expected - 2 * math.sqrt(expected) * (then & stopped).any():
            uncovered |= then
    explored = uncovered & (decisions["reason"] == "explored").to_numpy()
    weight[explored] = 1 / share[explored]
    weight[uncovered & (stopped | (share == 0))] = 0
    if blind := np.count_nonzero(uncovered & (share == 0)):
        message = f"Blocked signals had no outcomes, so {blind:,} trades made while enforcing are survivors, and get no verdict."
        found.append(
            finding(
                "survivors_only", message, "Import paper outcomes for blocked signals, or set `explore` under [gate]."
            )
        )
    return weight
