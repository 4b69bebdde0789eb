"""Taking the bookmaker's margin out of prices, for many markets at once."""

from collections.abc import Callable

import numpy as np

from walkgate.core.arrays import Bools, Floats, Ints

METHODS = ("proportional", "power", "shin", "none")

_HALVINGS = 50


def is_whole(total: Floats, count: Ints) -> Bools:
    """Whether `count` prices whose implied probabilities add up to `total` can be all the outcomes of one market.

    Under the range an outcome is missing. Over it one is listed twice, or several can win.
    """
    return (count > 1) & (total >= 0.95) & (total < np.minimum(1.05 + 0.1 * count, 2))


def fair_probabilities(implied: Floats, market: Ints, method: str) -> Floats:
    """Probabilities that add up to 1 in each market. `market` numbers each price's market, from 0."""
    if method == "none":
        return implied

    def totals(values: Floats) -> Floats:
        return np.asarray(np.bincount(market, weights=values)[market], dtype=np.float64)

    fair = implied
    if method == "power":
        logs = np.log(implied)
        fair = _solve(lambda t: np.exp(logs * (t / (1 - t))[market]), market)
    elif method == "shin":
        # The root of (1 - z) p^2 + z p = q, where z is the insiders' share. Without a margin z ends at 0: proportional.
        q = implied**2 / totals(implied)
        fair = _solve(lambda z: 2 * q / (np.sqrt((z * z)[market] + (4 - 4 * z)[market] * q) + z[market]), market)
    return fair / totals(fair)


def _solve(probabilities: Callable[[Floats], Floats], market: Ints) -> Floats:
    """Bisect every market's parameter in (0, 1), where its total falls, until that total is 1."""
    parameter = np.full(int(market.max(initial=-1)) + 1, 0.5)
    for halving in range(2, _HALVINGS + 2):
        parameter += np.where(np.bincount(market, weights=probabilities(parameter)) > 1, 1, -1) * 0.5**halving
    return probabilities(parameter)
