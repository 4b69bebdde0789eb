"""Small tables and projects that several test files share."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
from scipy.special import expit

import walkgate

START = datetime(2026, 1, 1, tzinfo=UTC)
ROLES = {"time": "at", "label": "won", "id": "id", "group": "game", "horizon": "3h"}


def games(days=120, per_day=15, seed=0, **more):
    """One row a game. `strong` and `weak` are real signals; `good` is the truth, and `fair` and `poor` are blurred."""
    rng, count = np.random.default_rng(seed), days * per_day
    strong, weak, noise = rng.normal(size=(3, count))
    truth = expit(1.2 * strong + 0.5 * weak)
    return pl.DataFrame(
        {
            "id": [f"r{number:06}" for number in range(count)],
            "game": [f"g{number:06}" for number in range(count)],
            "at": [START + timedelta(days=number // per_day, hours=12) for number in range(count)],
            "strong": strong,
            "weak": weak,
            "noise": noise,
            "good": truth,
            "fair": np.clip(truth + rng.normal(0, 0.1, count), 0.01, 0.99),
            "poor": expit(0.5 * weak),
            "won": (rng.random(count) < truth).astype(int),
            **more,
        }
    )


def three_way(margin):
    return pl.when(margin < -0.7).then(pl.lit("away")).when(margin < 0.7).then(pl.lit("draw")).otherwise(pl.lit("home"))


def days(table, first, last):
    return table.filter(
        pl.col("at").is_between(START + timedelta(days=first), START + timedelta(days=last), closed="left")
    )


def configure(project, recipes=None, **tables):
    """Replace the recipes, each given as the TOML of its table, and add lines under other tables."""
    path = project.folder / "walkgate.toml"
    text = path.read_text()
    if recipes is not None:
        text = text.partition("\n[recipes.")[0] + "".join(
            f"\n[recipes.{name}]\n{body}\n" for name, body in recipes.items()
        )
    for name, lines in tables.items():
        text = text.replace(f"\n[{name}]\n", f"\n[{name}]\n{lines}\n")
    path.write_text(text)


def start(folder, table, recipes=None, **options):
    project = walkgate.Project.create(folder, table, **ROLES | {"exclude": ["good", "fair", "poor"]} | options)
    configure(project, recipes or {"default": 'model = "logistic"'})
    return project


def codes(result):
    return {found.code for found in result.findings}


def predictions(project, table):
    return np.array([one.prediction for one in project.predict(table).predictions])


class Clock:
    def __init__(self, now=START):
        self.now = now

    def __call__(self):
        return self.now

    def wait(self, **duration):
        self.now += timedelta(**duration)
