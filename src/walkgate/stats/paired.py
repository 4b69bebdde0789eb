"""The paired test behind every verdict: is the challenger's loss lower by more than `min_effect`?"""

import math
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Self

import numpy as np

from walkgate.core.arrays import Bools, Floats, Rows
from walkgate.core.results import Result
from walkgate.stats import critical
from walkgate.stats.losses import Facts, Loss, residuals, row_losses, take_facts, worst_loss
from walkgate.stats.units import MIN_UNITS, Blocks, Timing

Verdict = Literal["promote", "keep", "undecided"]

DEFAULT_MIN_EFFECT_SHARE = 0.002
_UNSEEN_DISASTER = 0.75
_OUTCOME_Z_WITH_JUDGE = 2


@dataclass(frozen=True)
class Pair:
    """Two forecasts of the same settled rows."""

    label: Floats
    champion: Floats
    challenger: Floats
    timing: Timing
    judge: Floats | None = None
    facts: Facts = field(default_factory=dict)

    def take(self, rows: Rows) -> Self:
        judge = None if self.judge is None else self.judge[rows]
        sides = self.champion[rows], self.challenger[rows]
        return type(self)(self.label[rows], *sides, self.timing.take(rows), judge, take_facts(self.facts, rows))


@dataclass(frozen=True)
class Rule:
    """How a pair is judged."""

    loss: Loss = field(default_factory=lambda: {"brier": 1.0})
    alpha: float = 0.05
    sequential: bool = False
    min_effect: float | None = None
    short_span: int = 0
    """Rows that span less than this may be counted in units under a day."""
    judge_proven: bool = False
    """The judge has beaten the champion on rows outside the pair."""


class Evidence(Result, frozen=True):
    """What one look shows. `low` and `high` are each one-sided bounds at the rule's error rate."""

    verdict: Verdict = "undecided"
    gain: float = math.nan
    low: float = math.nan
    high: float = math.nan
    rows: int = 0
    units: int = 0
    min_effect: float = math.nan
    champion_loss: float = math.nan
    challenger_loss: float = math.nan
    more_rows: int | None = None
    """About how many further rows a verdict needs, if the gain stays as it is."""
    judged_gain: float = math.nan
    judged_low: float = math.nan
    judged_high: float = math.nan
    by_judge: bool = False


class _Band(NamedTuple):
    units: Floats
    gain: Floats
    low: Floats
    high: Floats
    error: Floats


class Looks:
    """The evidence after each block of time, each look using only the rows up to it."""

    def __init__(self, pair: Pair, rule: Rule) -> None:
        self._pair, self._rule = pair, rule
        self._blocks = blocks = Blocks(pair.timing, rule.short_span)
        self._residuals = residuals(pair.label, pair.champion)
        self._champion_losses = row_losses(rule.loss, pair.label, pair.champion, pair.facts)
        challenger_losses = row_losses(rule.loss, pair.label, pair.challenger, pair.facts)
        gains = self._champion_losses - challenger_losses
        sound = blocks.running_max(~np.isfinite(gains) * 1.0) == 0
        gains = np.where(np.isfinite(gains), gains, 0.0)

        self._champion_loss = blocks.running_mean(self._champion_losses)
        self.min_effect = (
            DEFAULT_MIN_EFFECT_SHARE * self._champion_loss
            if rule.min_effect is None
            else np.full(len(blocks), rule.min_effect)
        )
        self._worst: Floats | float = worst_loss(rule.loss, pair.champion) or blocks.running_max(
            np.nan_to_num(np.maximum(self._champion_losses, challenger_losses), posinf=0.0)
        )
        units, *figures = self._band(gains, self._worst)
        self.band = band = _Band(units, *(np.where(sound, figure, np.nan) for figure in figures))

        enough = sound & (band.units >= MIN_UNITS)
        self._on_outcomes = enough & (band.low > self.min_effect)
        self._judged: _Band | None = None
        self.promote = self._on_outcomes
        if pair.judge is not None:
            self._judged = judged = self._judged_band(pair.judge)
            proven = rule.judge_proven | np.logical_or.accumulate(self.judge_wins(pair.judge))
            self.promote = self._on_outcomes | (
                enough
                & proven
                & (judged.units >= MIN_UNITS)
                & (judged.low > self.min_effect)
                & (band.gain > _OUTCOME_Z_WITH_JUDGE * band.error)
            )
        agree = blocks.running_max(np.abs(gains)) <= self.min_effect + 1e-12
        self.keep = enough & ~self.promote & (agree | (band.high < self.min_effect))

    def first_verdict(self) -> int | None:
        """The first look that promotes or keeps."""
        decided = np.flatnonzero(self.promote | self.keep)
        return int(decided[0]) if len(decided) else None

    def at(self, look: int) -> Evidence:
        band, judged = self.band, self._judged
        verdict: Verdict = "promote" if self.promote[look] else "keep" if self.keep[look] else "undecided"
        return Evidence(
            verdict=verdict,
            gain=float(band.gain[look]),
            low=float(band.low[look]),
            high=float(band.high[look]),
            rows=int(self._blocks.rows[look]),
            units=int(band.units[look]),
            min_effect=float(self.min_effect[look]),
            champion_loss=float(self._champion_loss[look]),
            challenger_loss=float(self._champion_loss[look] - band.gain[look]),
            more_rows=self._more_rows(look) if verdict == "undecided" else None,
            judged_gain=float(judged.gain[look]) if judged else math.nan,
            judged_low=float(judged.low[look]) if judged else math.nan,
            judged_high=float(judged.high[look]) if judged else math.nan,
            by_judge=bool(self.promote[look] and not self._on_outcomes[look]),
        )

    def judge_wins(self, judge: Floats) -> Bools:
        """The looks at which the judge beats the champion on outcomes. A row without a judge is a draw."""
        gains = self._champion_losses - row_losses(self._rule.loss, self._pair.label, judge, self._pair.facts)
        band = self._band(np.nan_to_num(gains), self._worst)
        return (band.units >= MIN_UNITS) & (band.low > 0)

    def _judged_band(self, judge: Floats) -> _Band:
        pair, loss = self._pair, self._rule.loss
        chance = np.where(np.isnan(judge), pair.label, judge)
        if_won, if_lost = (
            row_losses(loss, label, pair.champion, pair.facts) - row_losses(loss, label, pair.challenger, pair.facts)
            for label in (np.ones(len(chance)), np.zeros(len(chance)))
        )
        worst = self._worst
        if set(loss) == {"brier"}:
            worst = worst * self._blocks.running_mean(np.maximum(chance, 1 - chance) ** 2)
        return self._band(np.nan_to_num(chance * if_won + (1 - chance) * if_lost), worst)

    def _critical(self, units: Floats) -> Floats:
        return (critical.every_look if self._rule.sequential else critical.one_look)(units, self._rule.alpha)

    def _band(self, gains: Floats, worst: Floats | float) -> _Band:
        moments, rows = self._blocks.moments(gains, self._residuals), self._blocks.rows
        # Room for one group's worth of disaster that the rows so far happen not to show.
        disaster = _UNSEEN_DISASTER * worst * self._blocks.group_size
        variance = moments.variance + disaster**2
        c = self._critical(moments.units)

        def margin(cubes: Floats) -> Floats:
            with np.errstate(invalid="ignore"):
                skew = (2 * c**2 + 1) / 6 * np.maximum(0, disaster**3 - cubes) / variance
                return np.where(np.isinf(c), np.inf, (c * np.sqrt(variance) + skew) / rows)

        gain = moments.mean
        low, high = gain - margin(moments.cubes), gain + margin(-moments.cubes)
        return _Band(moments.units, gain, low, high, np.sqrt(variance) / rows)

    def _more_rows(self, look: int) -> int | None:
        units, gain, _, _, error = (float(figure[look]) for figure in self.band)
        rows, distance = float(self._blocks.rows[look]), abs(gain - float(self.min_effect[look]))
        if not (distance > 0 and math.isfinite(error)):
            return None
        # The error shrinks with the root of the rows, the allowance for a disaster with the rows themselves.
        worst = float(np.broadcast_to(self._worst, len(self._blocks))[look])
        disaster = _UNSEEN_DISASTER * worst * float(self._blocks.group_size[look])
        growth = 1.05 ** np.arange(1.0, 190)
        variance = max((error * rows) ** 2 - disaster**2, 0) * growth + disaster**2
        c = self._critical(np.minimum(np.ceil(units * growth), 4000))
        margin = (c * np.sqrt(variance) + (2 * c**2 + 1) / 6 * disaster**3 / variance) / (rows * growth)
        enough = np.flatnonzero((margin < distance) & (units * growth >= MIN_UNITS))
        return round_up(rows * (growth[enough[0]] - 1)) if len(enough) else None


def weigh(pair: Pair, rule: Rule) -> Evidence:
    """The evidence of all the rows."""
    return Looks(pair, rule).at(-1) if len(pair.label) else Evidence()


def judge_has_won(history: Pair, rule: Rule) -> bool:
    """Whether the judge beat the champion of `history` at any look."""
    if history.judge is None or not len(history.label):
        return False
    return bool(Looks(replace(history, judge=None), rule).judge_wins(history.judge).any())


def round_up(count: float) -> int:
    """To two figures, which is all that a forecast of rows deserves."""
    step = 10 ** max(0, int(math.log10(max(count, 1))) - 1)
    return int(math.ceil(count / step) * step)
