"""Would blocking have paid? Bounds that stay valid however often one looks."""

import math
from typing import Literal

import numpy as np

from walkgate.core.arrays import Bools, Floats
from walkgate.core.results import Result
from walkgate.stats.bounds import MIN_UNITS_UNBOUNDED, WORST_OVER_SEEN, Band, Confidence
from walkgate.stats.intervals import Estimate
from walkgate.stats.units import Blocks, Timing

GateVerdict = Literal["enforce", "stay_in_shadow", "undecided"]

_BLOCKED_WINS, _BLOCKED_WITHOUT_WINS = 3, 200
"""Until a few blocked trades have won, nothing shows how much such a win pays."""
_CONFIDENCE = Confidence(0.05, sequential=True)


class Worth(Result, frozen=True):
    verdict: GateVerdict = "undecided"
    saved: Estimate = Estimate()
    """Minus the total value of the trades that the gate would have blocked."""
    over_random: Estimate = Estimate()
    """The same, less what blocking as many trades at random would have saved."""
    allowed: Estimate = Estimate()
    would_block: Estimate = Estimate()
    """The mean value of a trade on each side."""
    trades: int = 0
    blocked: int = 0
    more_trades: int | None = None


class Shadow:
    """Settled trades with the gate's answers. `weight` is how many trades each stands for: over 1 if it was explored."""

    def __init__(
        self, value: Floats, blocked: Bools, weight: Floats, timing: Timing, largest_before: float = 0
    ) -> None:
        self._value, self._blocked, self._weight, self.blocks = value, blocked, weight, Blocks(timing)
        # Blocked long shots look like savings until one comes in, so what trades have paid before counts too.
        self._worst = WORST_OVER_SEEN * np.maximum(self.blocks.running_max(np.abs(value * weight)), largest_before)

    def _band(self, values: Floats) -> Band:
        return Band(self.blocks, values * self._weight, self._value * self._weight, self._worst, _CONFIDENCE)

    def totals(self, side: Bools) -> tuple[Floats, Floats, Floats]:
        """The running total of one side's value at each look, and its bounds."""
        band = self._band(self._value * side)
        return band.mean * self.blocks.rows, band.low * self.blocks.rows, band.high * self.blocks.rows

    def _mean(self, side: Bools) -> Estimate:
        if not side.any():
            return Estimate()
        mean = float(np.average(self._value[side], weights=self._weight[side]))
        spread = self._total(self._band((self._value - mean) * side))
        count = float(self._weight[side].sum())
        return Estimate(mean, mean + spread.low / count, mean + spread.high / count, spread.units)

    def _total(self, band: Band) -> Estimate:
        estimate, low, high = (
            float(series[-1] * self.blocks.rows[-1]) + 0.0 for series in (band.mean, band.low, band.high)
        )
        return Estimate(estimate, low, high, int(band.units[-1]))

    def worth(self, *, with_means: bool = True) -> Worth:
        value, blocked = self._value, self._blocked
        share, mean = (np.average(values, weights=self._weight) for values in (blocked, value))
        # A bot that loses on every trade makes any blocking look good, so the choice of trades must earn something too.
        bands = self._band(-value * blocked), self._band(-(value - mean) * (blocked - share))
        saved, over_random = map(self._total, bands)
        verdict: GateVerdict = "undecided"
        if min(saved.units, over_random.units) >= MIN_UNITS_UNBOUNDED:
            wins_known = np.count_nonzero(value[blocked] > 0) >= _BLOCKED_WINS or blocked.sum() >= _BLOCKED_WITHOUT_WINS
            if saved.low > 0 and over_random.low > 0 and wins_known:
                verdict = "enforce"
            elif saved.high < 0 or over_random.high < 0 or share in (0, 1):
                verdict = "stay_in_shadow"
        needs = (
            [band.more_rows(-1, 0, MIN_UNITS_UNBOUNDED) or math.inf for band in bands]
            if verdict == "undecided"
            else [math.inf] * 2
        )
        # Enforcing needs both bounds; staying in shadow needs only one.
        failing = [need for need, band in zip(needs, bands, strict=True) if band.mean[-1] < 0]
        more = min(failing) if failing else max(needs)
        means = (self._mean(~blocked), self._mean(blocked)) if with_means else (Estimate(), Estimate())
        return Worth(
            verdict, saved, over_random, *means, len(value), int(blocked.sum()), int(more) if more < math.inf else None
        )
