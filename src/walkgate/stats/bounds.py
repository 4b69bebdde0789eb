"""The bound behind every verdict: on a mean over rows, at each look, allowing for skew and for a disaster not yet seen."""

import math
from dataclasses import dataclass

import numpy as np

from walkgate.core.arrays import Floats
from walkgate.stats import critical
from walkgate.stats.units import MIN_UNITS, Blocks

MIN_UNITS_UNBOUNDED = 2 * MIN_UNITS
"""For values with no worst case, whose tails only the rows can show."""
WORST_OVER_SEEN = 1.5
_UNSEEN_DISASTER = 0.75


def _margin(c: Floats, variance: Floats, cubes: Floats, disaster: Floats | float, rows: Floats) -> Floats:
    with np.errstate(invalid="ignore", divide="ignore"):
        skew = (2 * c**2 + 1) / 6 * np.nan_to_num(np.maximum(0, disaster**3 - cubes) / variance)
        return np.where(np.isinf(c), np.inf, (c * np.sqrt(variance) + skew) / rows)


@dataclass(frozen=True)
class Confidence:
    alpha: float = 0.05
    sequential: bool = False

    def critical(self, units: Floats) -> Floats:
        return (critical.every_look if self.sequential else critical.one_look)(units, self.alpha)


class Band:
    """One-sided bounds on the running mean of `values`, whose worst single row is `worst`."""

    def __init__(
        self, blocks: Blocks, values: Floats, witness: Floats, worst: Floats | float, confidence: Confidence
    ) -> None:
        moments, self._rows, self._confidence = blocks.moments(values, witness), blocks.rows, confidence
        # Room for one group's worth of disaster that the rows so far happen not to show.
        self._disaster = _UNSEEN_DISASTER * worst * blocks.group_size
        self._seen = moments.variance
        variance, c = self._seen + self._disaster**2, confidence.critical(moments.units)
        self.units, self.mean, self.error = moments.units, moments.mean, np.sqrt(variance) / self._rows
        self.low = self.mean - _margin(c, variance, moments.cubes, self._disaster, self._rows)
        self.high = self.mean + _margin(c, variance, -moments.cubes, self._disaster, self._rows)

    def more_rows(self, look: int, bar: float, least_units: int) -> int | None:
        """About how many further rows would put a bound on one side of `bar`, if the mean stays as it is."""
        rows, disaster, growth = float(self._rows[look]), float(self._disaster[look]), 1.05 ** np.arange(1.0, 190)
        units, variance = np.ceil(self.units[look] * growth), self._seen[look] * growth + disaster**2
        margin = _margin(self._confidence.critical(units), variance, np.zeros(len(growth)), disaster, rows * growth)
        enough = np.flatnonzero((margin < abs(self.mean[look] - bar)) & (units >= least_units))
        return round_up(rows * (growth[enough[0]] - 1)) if len(enough) else None


def round_up(count: float) -> int:
    """To two figures, which is all that a forecast of rows deserves."""
    step = 10 ** max(0, int(math.log10(max(count, 1))) - 1)
    return int(math.ceil(count / step) * step)
