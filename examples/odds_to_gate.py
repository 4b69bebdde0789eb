"""From raw odds to a verdict on a shadow gate: python examples/odds_to_gate.py

A simulated bettor tips games all year. The tips are sound in baseball and worthless in hockey, and the bettor does
not know it. The gate learns from the first half-year which tips beat the close, and then shadows the second.
"""

import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

import walkgate
from walkgate.kits import markets

NEW_YEAR, MIDYEAR = datetime(2025, 1, 1, 19, tzinfo=UTC), datetime(2025, 7, 1, 6, tzinfo=UTC)


def american(probability):
    odds = 1 / probability - 1
    return f"+{100 * odds:.0f}" if odds >= 1 else f"-{100 / odds:.0f}"


def write_raw_files(folder):
    """What a bettor has: a log of bets, three books' quotes (some of them in play), and the results."""
    rng, trades, quotes, results = np.random.default_rng(1), [], [], []
    for game in range(360 * 6):
        start, sport = NEW_YEAR + timedelta(days=game // 6), ("baseball", "hockey")[game % 2]
        opening, news = rng.uniform(0.35, 0.65), rng.normal(0, 0.04)
        home_wins = rng.random() < opening + news
        for hours, home in ((-8, opening), (-0.1, opening + news), (2, 0.9 if home_wins else 0.1)):
            for book in ("north", "east", "west"):
                shaded = home + rng.normal(0, 0.004)
                for side, chance in (("home", shaded), ("away", 1 - shaded)):
                    quotes.append((game, book, side, start + timedelta(hours=hours), american(1.03 * chance)))
        tip = news + rng.normal(0, 0.02) if sport == "baseball" else rng.normal(0, 0.045)
        side, chance = ("home", opening) if tip > 0 else ("away", 1 - opening)
        placed_at = start - timedelta(hours=7)
        trades.append((f"bet-{game}", game, sport, side, placed_at, american(1.03 * chance), chance + abs(tip)))
        winner = "void" if rng.random() < 0.01 else "home" if home_wins else "away"
        results.append((game, winner, start, start + timedelta(hours=4)))
    for name, rows, columns in (
        ("trades", trades, "trade_id event sport outcome placed_at price fair_prob"),
        ("quotes", quotes, "event book outcome quoted_at price"),
        ("results", results, "event winner starts_at settled_at"),
    ):
        pl.DataFrame(rows, columns.split(), orient="row").write_csv(folder / f"{name}.csv")


def main(folder):
    write_raw_files(folder)
    files = [folder / f"{name}.csv" for name in ("trades", "quotes", "results")]
    labelled = markets.label(*files, margin="shin", label="beat_close", segment="sport", out=folder / "labelled.csv")
    walkgate.show(labelled)

    past, later = (
        labelled.table.filter(when) for when in (pl.col("placed_at") < MIDYEAR, pl.col("placed_at") >= MIDYEAR)
    )
    project = walkgate.Project.create(folder / "project", past, **labelled.roles)
    project.retrain()

    # A bot would make this call as each signal arose, with only what it knew then.
    with walkgate.Gate(project.folder) as gate:
        for signal in later.iter_rows(named=True):
            features = {name: signal[name] for name in ("sport", "outcome", "fair_prob", "entry_prob", "edge")}
            gate.decide(features, key=signal["trade_id"], at=signal["placed_at"])
    project.add(later)
    verdict = project.verdict()
    walkgate.show(verdict)
    return labelled, verdict


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
