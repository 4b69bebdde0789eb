"""Forecasts by whichever version serves, each split into parts that add up to it."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np
import polars as pl

from walkgate.core.arrays import Floats
from walkgate.core.errors import FitError
from walkgate.core.findings import Finding
from walkgate.kits.baseball.games import Row
from walkgate.kits.baseball.heuristic import EDGES, projected_score
from walkgate.kits.baseball.results import Forecast, Part
from walkgate.project.project import Project

_STEPS = {"home_field": (), **EDGES, "park": ("park",)}
_SURE = 1e-9


def forecast(
    project: Project, table: pl.DataFrame, games: Sequence[Row], now: datetime
) -> tuple[list[Forecast], tuple[Finding, ...]]:
    """For the rows of a game table, and the same games' own rows.

    The model is asked about two equal teams in an average park, then again as each part's ratings are put back. That
    needs nothing but predictions, so it explains a logistic champion as it does the heuristic.
    """
    steps = list(_STEPS.values())
    asked = [
        table.with_columns(pl.lit(0.0).alias(name) for later in steps[place + 1 :] for name in later)
        for place in range(len(steps))
    ]
    answer = project.predict(pl.concat(asked))
    chances = np.array([one.prediction for one in answer.predictions], dtype=np.float64).reshape(len(steps), -1)
    if not np.isfinite(chances).all():
        raise FitError(f"Version {answer.version} predicted NaN. Run `walkgate rollback`, and check its recipe.")
    chance, total = chances[-1], table["total"].to_numpy()
    parts = _shares(chances)
    home, away = projected_score(chance, total)
    runs = np.subtract(*projected_score(0.5 + parts, total))
    forecasts = []
    for row, game in enumerate(games):
        own = {name: Part(name, float(parts[step, row]), float(runs[step, row])) for step, name in enumerate(_STEPS)}
        forecasts.append(
            Forecast(
                home_win=float(chance[row]),
                home_score=float(home[row]),
                away_score=float(away[row]),
                pitcher_edge=own["pitcher"].chance,
                offense_edge=own["offense"].chance,
                parts=tuple(own.values()),
                home_starter=game["home_starter_name"] or game["home_starter"],
                away_starter=game["away_starter_name"] or game["away_starter"],
                recipe=answer.recipe,
                version=answer.version,
                made_at=now,
            )
        )
    return forecasts, answer.findings


def _shares(chances: Floats) -> Floats:
    """Each step's share of the last chance's distance from a half. In log odds, the order of additive parts is nothing."""
    bounded = np.clip(chances, _SURE, 1 - _SURE)
    log_odds = np.log(bounded / (1 - bounded))
    even = np.abs(log_odds[-1]) < _SURE
    scale = np.where(even, 0.25, (chances[-1] - 0.5) / np.where(even, 1, log_odds[-1]))
    return np.asarray(np.diff(log_odds, axis=0, prepend=0) * scale)
