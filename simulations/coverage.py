"""How often the 95% interval of a walk-forward score covers the truth."""

from functools import cache

import numpy as np

from simulations import worlds
from simulations.worlds import runs
from walkgate.data.dataset import Dataset
from walkgate.data.target import Target
from walkgate.models.forecasts import Forecasts

CASES = {
    **{name: (make, Target()) for name, make in worlds.TIED.items()},
    "24 h labels, `horizon` not declared": (lambda rng, **span: worlds.hourly(rng, 24, False, **span), Target()),
    "2% positives": (worlds.rare, Target()),
    "a month of five trades a game": (lambda rng, nights=30: worlds.games(rng, 5, nights=nights), Target()),
    "three classes": (worlds.three_way, Target("classes", ("away", "draw", "home"))),
    "a number (R2)": (lambda rng, **span: worlds.numbers(rng, "normal", **span), Target("number")),
    "a number with heavy tails (R2)": (lambda rng, **span: worlds.numbers(rng, "heavy", **span), Target("number")),
}


def _forecasts(world, target, folds):
    time, rows = world.timing.time, np.arange(len(world.label))
    data = Dataset(target, world.timing, time, time, world.label, {}, rows)
    fold = (time - time.min()) // (np.ptp(time) // folds + 1)
    return Forecasts(data, rows, fold, world.truth, np.zeros_like(world.truth))


@cache
def true_score(name):
    make, target = CASES[name]
    return np.mean(
        [
            _forecasts(make(np.random.default_rng(10**6 + seed), nights=20_000), target, 1).mean_score
            for seed in range(3)
        ]
    )


def coverage(name, count):
    make, target = CASES[name]
    scores = (_forecasts(make(rng), target, 4).score() for rng in runs(count))
    return np.mean([score.low <= true_score(name) <= score.high for score in scores])


def run(scale):
    yield "| Rows | Coverage |\n|---|---|"
    for name in CASES:
        yield f"| {name} | {coverage(name, 1000 * scale):.1%} |"
