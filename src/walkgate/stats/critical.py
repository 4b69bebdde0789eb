"""Critical values, for one look and for looks without end, and the error budget that trials share."""

from functools import lru_cache

import numpy as np

from walkgate.core.arrays import Floats

_PRIOR_UNITS = 20
_EXACT = 100
# Past 100 units the value moves so slowly that interpolation is right to four decimals.
_UNITS = np.concatenate([np.arange(1.0, _EXACT), np.geomspace(_EXACT, 1e8, 250)])


def one_look(units: Floats, alpha: float) -> Floats:
    """Student's one-sided quantile; NaN for a single unit."""
    from scipy.special import stdtrit  # not at the top: a live gate imports this module, and never calls it

    return np.asarray(stdtrit(units - 1, 1 - alpha))


def every_look(units: Floats, alpha: float) -> Floats:
    """The anytime-valid t mixture; infinite while no amount of evidence could reach `alpha`."""
    table = _mixture_table(alpha)
    exact = table[np.minimum(units, _EXACT).astype(np.int64) - 1]
    return np.where(units <= _EXACT, exact, np.interp(np.log(units), np.log(_UNITS[_EXACT - 1 :]), table[_EXACT - 1 :]))


@lru_cache(maxsize=64)
def _mixture_table(alpha: float) -> Floats:
    from scipy.special import stdtr

    n, size = _UNITS, len(_UNITS)
    w, v = n / (n + _PRIOR_UNITS), n - 1

    def rejects(c: Floats) -> Floats:
        q = v + (1 - w) * c**2
        evidence = np.log(2 * np.sqrt(1 - w) * stdtr(n, c * np.sqrt(w * n / q))) + n / 2 * np.log((v + c**2) / q)
        return np.asarray(evidence >= -np.log(alpha))

    low, high = np.full(size, 0.1), np.full(size, 1e4)
    reachable = rejects(high)
    for _ in range(36):
        middle = np.sqrt(low * high)
        above = rejects(middle)
        low, high = np.where(above, low, middle), np.where(above, middle, high)
    return np.where(reachable, high, np.inf)


def trial_alpha(earlier: int, together: int = 1) -> float:
    """The error rate of each of `together` trials that open after `earlier` ones. All sum to under 5%."""
    shares = [0.04 if k == 1 else 0.01 / (k * (k - 1)) for k in range(earlier + 1, earlier + together + 1)]
    return sum(shares) / together
