"""The target: which barrier the price reaches first."""

import numpy as np
from numpy.typing import NDArray

from walkgate.core.arrays import Bools, Floats

SIDES = ("buy", "sell", "either")

_ROUNDING = 1e-12
"""A high of exactly +2% has reached the barrier, whatever the last bit of the product says."""
_CACHED_ROWS = 1 << 14


def wins(close: Floats, high: Floats, low: Floats, side: str, barrier: float, stop: float, steps: int) -> Bools:
    """Whether a trade at each close gains `barrier` within `steps` bars, in an earlier bar than it loses `stop`."""

    def rises(by: float) -> NDArray[np.intp]:
        return _first_reach(high, close * ((1 + by) * (1 - _ROUNDING)), steps)

    def falls(by: float) -> NDArray[np.intp]:
        return _first_reach(-low, close * (-(1 - by) * (1 + _ROUNDING)), steps)

    won = np.zeros(len(close), dtype=bool)
    if side != "sell":
        won |= rises(barrier) < falls(stop)
    if side != "buy":
        won |= falls(barrier) < rises(stop)
    return won


def _first_reach(values: Floats, level: Floats, steps: int) -> NDArray[np.intp]:
    """How many later bars pass before one reaches each row's level; `steps` if none of that many does.

    It skips runs of bars by halves, so a horizon of 1,440 minutes takes 11 passes instead of 1,440.
    """
    steps = min(steps, len(values))
    later = np.concatenate([values[1:], np.full(2 * steps + 1, -np.inf)])
    passed = np.empty(len(values), dtype=np.intp)
    size = max(_CACHED_ROWS, 4 * steps)
    for start in range(0, len(values), size):
        wanted = level[start : start + size]
        highest = [later[start : start + len(wanted) + 2 * steps]]  # of each run of 1, 2, 4 ... bars
        for power in range(steps.bit_length() - 1):
            highest.append(np.maximum(highest[-1][: -(1 << power)], highest[-1][1 << power :]))
        own = np.arange(len(wanted))
        place = own.copy()
        for power in reversed(range(len(highest))):
            place += (highest[power].take(place) < wanted) << power
        passed[start : start + size] = np.minimum(place - own, steps)
    return passed
