"""From games to the table that a project imports: one row a game, from results known before its day."""

import math

import numpy as np
import polars as pl

from walkgate.core.arrays import Floats, Ints
from walkgate.kits.baseball.games import BOX, FINAL, SIDES
from walkgate.kits.baseball.heuristic import EDGES, RUNS_PER_LOG_ODDS
from walkgate.kits.baseball.ratings import DEFENCE, OFFENSE, PARK, STARTER, Matchups, Signal, rate, years_of
from walkgate.kits.elo import Elo

# Rounded from the values that best predict each signal itself, not wins, on 2015-19 (simulations/baseball_constants.py).
SIGNALS = (
    Signal((0.07, 0.09, 0.12, 0.15, 0.3), (0.08, 0.09, 0.04, 0.01, 0.1), (0.9, 0.7, 0.8, 1, 1), 4.3, 0.3),
    Signal((0.18, 0.15, 0.3, 0.1, 0.5), (0.15, 0.06, 0.15, 0.02, 0.03), (0.75, 0.7, 0.85, 1, 1), -5.0, 0.8),
)
RUNS, WALKS = range(2)
"""Runs deserved in 27 outs; walks minus strikeouts in a game's worth of plate appearances."""

ELO = Elo(k=4, home_advantage=24, regress=1 / 3)
_BASE_RUNS_SHARE = 0.7
_PLATE_APPEARANCES = 38
_LAYOFF_DAYS = 30
_HOME_WINS, _HOME_WINS_MEMORY = 0.54, 10_000
_SCORING_MEMORY = 2_000
_TOTAL_WEIGHTS = np.array([(0.4, 0.1), (0.4, 0.1), (0.4, 0.15), (1, 0.1), (1, 0)])
"""Runs in the total for a unit of each rating, by kind and signal."""

RATINGS = tuple(column for columns in EDGES.values() for column in columns)
FEATURES = (*RATINGS, "home_field", "park")
ROLES = {"time": "date", "label": "home_won", "id": "game", "group": "game", "known_at": "known_at"}


def game_table(games: pl.DataFrame) -> pl.DataFrame:
    """Ratings as differences that are positive in the home side's favour, `total` runs expected, and the result.

    `home_won` is 1, 0, `void` for a tie or a game that was not played, or empty while there is no result.
    """
    games = games.sort("date", "game")
    matchups = matchups_of(games)
    ratings = rate(matchups, SIGNALS)
    lead = ratings[:, 0] - ratings[:, 1]
    score = _sides(games, pl.when(FINAL).then(pl.col("home_score")), pl.when(FINAL).then(pl.col("away_score")))
    margin = score[:, 0] - score[:, 1]
    won = (np.sign(margin) + 1) / 2
    # A one-run game moves about half as many points as an ordinary one.
    elo = elo_before(matchups, won, np.log1p(np.abs(margin)) / math.log(4))
    home_wins = _running_mean(matchups, won, _HOME_WINS, _HOME_WINS_MEMORY)
    deserved = np.maximum((ratings * _TOTAL_WEIGHTS).sum(axis=(1, 2, 3)), 2) * games["innings"].to_numpy() / 9
    # The signal is for 27 outs, but a winning home side skips its last turn and a level game goes on.
    shortfall = _running_mean(matchups, score.sum(axis=1) / deserved, 0.97, _SCORING_MEMORY)
    layoff = _layoffs(matchups)
    columns = {
        "starter": lead[:, STARTER, RUNS],
        "command": lead[:, STARTER, WALKS],
        "layoff": layoff[:, 1] - layoff[:, 0],
        "offense": lead[:, OFFENSE, RUNS],
        "patience": lead[:, OFFENSE, WALKS],
        "defence": lead[:, DEFENCE, RUNS],
        "staff": lead[:, DEFENCE, WALKS],
        "team": RUNS_PER_LOG_ODDS * math.log(10) / 400 * (elo[0] - elo[1]),
        "home_field": RUNS_PER_LOG_ODDS * np.log(home_wins / (1 - home_wins)),
        "park": ratings[:, 0, PARK, RUNS],
        "total": deserved * shortfall,
    }
    decided = FINAL & (pl.col("home_score") != pl.col("away_score"))
    return games.select(
        "game",
        "date",
        *SIDES,
        *(pl.Series(name, values).round(6) for name, values in columns.items()),
        pl.when(FINAL).then(pl.col("home_score", "away_score")),
        known_at=pl.when(FINAL).then(pl.col("finished") + pl.duration(days=1)),
        home_won=pl.when(decided)
        .then((pl.col("home_score") > pl.col("away_score")).cast(pl.Int8).cast(pl.String))
        .when(~pl.col("status").is_in(["scheduled", "live", "suspended"]))
        .then(pl.lit("void")),
    )


def elo_before(games: Matchups, won: Floats, weight: Floats | None = None) -> tuple[Floats, Floats]:
    home, away = games.team.T
    return ELO.before(games.day, games.finished + 1, home, away, won, season=years_of(games.day), weight=weight)


def matchups_of(games: pl.DataFrame) -> Matchups:
    def both(column: str) -> Floats:
        return _sides(games, *(pl.col(f"{side}_{column}") for side in SIDES))

    score, (outs, hits, homers, walks, strikeouts) = both("score"), map(both, BOX)
    # Comparisons with NaN are false, so a missing figure leaves only the score to go on.
    boxed = (outs > 0) & (hits >= homers) & (walks + strikeouts >= 0)
    outs = np.where(outs > 0, outs, 27)
    # BaseRuns, with total bases estimated from hits and homers, as the feed's pitching lines allow.
    advance = 1.02 * (1.4 * (1.12 * hits + 4 * homers) - 0.6 * hits - 3 * homers + 0.1 * walks)
    base_runs = (hits + walks - homers) * advance / (advance + outs) + homers
    runs = np.where(boxed, _BASE_RUNS_SHARE * base_runs + (1 - _BASE_RUNS_SHARE) * score, score) * 27 / outs
    zone = (walks - strikeouts) / (outs + hits + walks) * _PLATE_APPEARANCES
    return Matchups(
        day=games["date"].cast(pl.Int64).to_numpy(),
        finished=games.select(pl.when(FINAL).then(pl.col("finished").cast(pl.Int64)).otherwise(-1))
        .to_series()
        .to_numpy(),
        team=_numbered(games["home"], games["away"]),
        starter=_numbered(games["home_starter"], games["away_starter"]),
        park=_numbered(games["park"].fill_null(games["home"]))[:, 0],
        seen=np.nan_to_num(np.stack([runs, zone], axis=-1)),
        weight=np.stack([outs, outs * boxed], axis=-1) / 27,
    )


def _sides(games: pl.DataFrame, home: pl.Expr, away: pl.Expr) -> Floats:
    return games.select(home=home, away=away).cast(pl.Float64).to_numpy()


def _numbered(*columns: pl.Series) -> Ints:
    ranks = pl.concat(columns).rank("dense").cast(pl.Int64).fill_null(0) - 1
    return ranks.to_numpy().reshape(len(columns), -1).T


def _running_mean(games: Matchups, values: Floats, prior: float, memory: int) -> Floats:
    """An exponential mean over about `memory` games, as it stood on each game's morning."""
    played = games.finished >= 0
    days, day_of = np.unique(games.finished[played], return_inverse=True)
    means = [prior]
    for total, count in zip(np.bincount(day_of, values[played]).tolist(), np.bincount(day_of).tolist(), strict=True):
        means.append((means[-1] * memory + total) / (memory + count))
    return np.array(means)[np.searchsorted(days, games.day)]


def _layoffs(games: Matchups) -> Floats:
    """1 for a starter who has gone a month of the season without a start: a call-up, an opener, or back from injury."""
    played, year = games.finished >= 0, years_of(games.day)
    opening = np.full(len(year), np.iinfo(np.int64).max)
    for season in np.unique(year[played]):
        opening[year == season] = games.finished[played & (year == season)].min()
    # One sorted key for each known start, so that a search finds the pitcher's latest before the day.
    stride = 1 << 20
    keys = games.starter * stride + games.day[:, None]
    starts = np.sort(np.append((games.starter * stride + games.finished[:, None])[played], -2 * stride))
    latest = starts[np.searchsorted(starts, keys) - 1]
    idle = np.minimum(keys - latest, (games.day - opening)[:, None])
    return np.asarray((idle > _LAYOFF_DAYS) & (games.starter >= 0), dtype=np.float64)
