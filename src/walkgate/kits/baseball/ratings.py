"""Online ratings. Each side's batting in a game is league + offense + defence + starter + park + noise.

A Kalman filter that keeps only variances shares each surprise among those five, in proportion to how unsure each is.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from walkgate.core.arrays import Floats, Ints

OFFENSE, DEFENCE, STARTER, PARK, LEAGUE = range(5)
_DAYS_IN_A_SEASON = 180
_ROTATION = 10
"""An unknown starter is rated as the average of about this many of his team's latest starts."""


class Signal(NamedTuple):
    """How one measure of batting behaves. The tuples run over offense, defence, starter, park and league."""

    spread: tuple[float, ...]
    """How much they differ, in standard deviations of one game's noise."""
    drift: tuple[float, ...]
    """How much one changes in a season, in the same unit."""
    carry: tuple[float, ...]
    """The share of a rating that lasts through a winter."""
    league: float
    """The level to start from."""
    newcomer: float
    """What a starter without a record is expected to allow, above the league."""


@dataclass(frozen=True)
class Matchups:
    """Arrays are by game, then by batting side. Days count from 1970; teams, starters and parks from 0."""

    day: Ints
    finished: Ints
    """The day of the result, or -1 without one."""
    team: Ints
    starter: Ints
    """The side's own; -1 if unknown."""
    park: Ints
    seen: Floats
    """By game, side and signal."""
    weight: Floats
    """Of each figure in `seen`: 1 for nine innings, 0 for none."""


class _Filter:
    def __init__(self, counts: list[int], signals: tuple[Signal, ...]) -> None:
        kind = np.repeat(np.arange(len(counts)), counts)
        spread, drift, self._carry = (np.array(part).T[kind] for part in list(zip(*signals, strict=True))[:3])
        self._first_variance, self._daily = spread**2, drift**2 / _DAYS_IN_A_SEASON
        self._has_played = np.zeros((len(kind), 1), dtype=bool)
        self._variance = self._first_variance.copy()
        self.mean = np.zeros_like(spread)
        self.mean[kind == STARTER] = [signal.newcomer for signal in signals]
        self.mean[kind == LEAGUE] = [signal.league for signal in signals]

    def pass_winters(self, winters: int) -> None:
        carry = np.where(self._has_played, self._carry**winters, 1.0)
        self.mean *= carry
        self._variance = self._variance * carry**2 + self._first_variance * (1 - carry**2)

    def learn(self, slots: Ints, seen: Floats, weight: Floats) -> None:
        """One day's results, all measured against the morning's ratings, so that their order is nothing."""
        self._has_played[slots] = True
        self._variance += self._daily * self._has_played
        variance = self._variance[slots]
        weight, surprise = weight[:, None], (seen - self.mean[slots].sum(axis=1))[:, None]
        gain = variance * weight / (variance.sum(axis=1, keepdims=True) * weight + 1)
        # The league is in every game of the day; its gains would overshoot if they were simply added.
        gain[:, LEAGUE] /= 1 + gain[:, LEAGUE].sum(axis=0) - gain[:, LEAGUE]
        np.add.at(self.mean, slots, gain * surprise)
        np.multiply.at(self._variance, slots, 1 - gain)


def rate(games: Matchups, signals: tuple[Signal, ...]) -> Floats:
    """The ratings on the morning of each game, by game, batting side, kind and signal."""
    teams, starters = int(games.team.max()) + 1, int(games.starter.max()) + 1
    counts = [teams, teams, starters + teams, int(games.park.max()) + 1, 1]
    first = np.cumsum([0, *counts])
    fielding = games.team[:, ::-1]
    stand_in = starters + fielding
    pitching = np.where(games.starter[:, ::-1] < 0, stand_in, games.starter[:, ::-1])
    own = np.broadcast_arrays(games.team, fielding, pitching, games.park[:, None], np.int64(0))
    slots, stand_in = np.stack(own, axis=-1) + first[:-1], stand_in + first[STARTER]

    ratings = _Filter(counts, signals)
    before = np.empty((*slots.shape, len(signals)))
    starting, finishing = _by_day(games.day), _by_day(games.finished)
    days = sorted((starting.keys() | finishing.keys()) - {-1})
    years = years_of(np.array(days))
    for day, winters in zip(days, np.diff(years, prepend=years[0]).tolist(), strict=True):
        if winters:
            ratings.pass_winters(winters)
        if (rows := starting.get(day)) is not None:
            before[rows] = ratings.mean[slots[rows]]
        if (rows := finishing.get(day)) is not None:
            today = slots[rows].reshape(-1, len(counts))
            ratings.learn(today, *(part[rows].reshape(len(today), -1) for part in (games.seen, games.weight)))
            usual = stand_in[rows].ravel()
            np.add.at(ratings.mean, usual, (ratings.mean[today[:, STARTER]] - ratings.mean[usual]) / _ROTATION)
    return before


def years_of(days: Ints) -> Ints:
    return days.astype("datetime64[D]").astype("datetime64[Y]").astype(np.int64) + 1970


def _by_day(days: Ints) -> dict[int, Ints]:
    order = np.argsort(days, kind="stable")
    distinct, starts = np.unique(days[order], return_index=True)
    return dict(zip(distinct.tolist(), np.split(order, starts[1:]), strict=True))
