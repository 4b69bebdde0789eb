"""The tuner, submodels, ablation and decay, where the right answer is known."""

from functools import cache

import numpy as np
import polars as pl
from scipy.special import expit

import walkgate
from simulations.worlds import runs
from walkgate.data.load import load
from walkgate.data.roles import Roles
from walkgate.models.fitter import Fitter
from walkgate.models.tuner import descend

ROLES = {"time": "at", "label": "won", "horizon": "1h"}
NAMES = [f"x{number}" for number in range(10)]
TRUE = np.linspace(0.3, -0.15, 10)


def table(rng, rows, log_odds, width=3, **more):
    X = rng.normal(size=(rows, width))
    won = rng.random(rows) < expit(log_odds(X))
    return pl.DataFrame(
        {"at": 1.7e9 + np.arange(rows) * 5760, "won": won, **dict(zip(NAMES, X.T, strict=False)), **more}
    )


def weighted_sum(prior):
    def forecast(columns, **weights):
        return expit(sum(weight * columns[name] for name, weight in weights.items()))

    return walkgate.formula(**{name: (start, -1, 1) for name, start in zip(NAMES, prior, strict=True)})(forecast)


@cache
def _fresh():
    return np.random.default_rng(10**6).normal(size=(50_000, 10))


def regret(weights):
    """The Brier that `weights` lose to the true ones on fresh rows."""
    return np.mean((expit(_fresh() @ weights) - expit(_fresh() @ TRUE)) ** 2)


def tuner_regrets(prior, count, rows=2000):
    """Mean regret of the prior, of plain coordinate descent, and of the tuner."""
    model, found = weighted_sum(prior), []
    for rng in runs(count):
        data = load(table(rng, rows, lambda X: X @ TRUE, 10), Roles.of(ROLES)).data
        X, start = np.column_stack([data.columns[name].values for name in NAMES]), tuple((prior + 1) / 2)

        def brier(point, X=X, label=data.label):
            return np.mean((expit(X @ (2 * np.array(point) - 1)) - label) ** 2)

        plain = 2 * np.array(descend(brier, start, start, 0, 1 / 256)) - 1
        tuned = Fitter({"brier": 1.0}).fit(walkgate.Recipe(model, tuple(NAMES), tune=True), data).recipe.params
        found.append((regret(prior), regret(plain), regret(np.array([tuned[name] for name in NAMES]))))
    return np.mean(found, axis=0)


def submodel_adopted(model, strong, count):
    """How often any of four segments is adopted or, if one really differs, that one."""

    def adopted(rng):
        sport = rng.choice(list("abcd"), 4000)
        sign = np.where((sport == "a") & bool(strong), -1, 1)
        rows = table(rng, 4000, lambda X: sign * (0.8 * X[:, 0] + 0.5 * X[:, 1]), sport=sport)
        recipe = walkgate.Recipe(model, tuple(NAMES[:3]), per_segment=True)
        data = load(rows, Roles.of(ROLES | {"segment": "sport"})).data
        results = Fitter({"brier": 1.0}).fit(recipe.resolved((), data.target, "sport"), data).learned["segments"]
        return results[0]["adopted"] if strong else any(one["adopted"] for one in results)

    return np.mean([adopted(rng) for rng in runs(count)])


def feature_kept(model, weight, count):
    tables = (table(rng, 3000, lambda X: 0.5 * X[:, 0] + weight * X[:, 2]) for rng in runs(count))
    return np.mean([walkgate.ablate(rows, "x2", model=model, **ROLES).verdict == "keep" for rows in tables])


def decay_wins(model, drifts, count):
    def wins(rng):
        turn = np.linspace(0, np.pi * drifts, 5000)
        rows = table(rng, 5000, lambda X: 0.9 * (np.cos(turn) * X[:, 0] + np.sin(turn) * X[:, 1]))
        return walkgate.audit(rows, model=model, decay="30d", **ROLES).decay.evidence.verdict == "promote"

    return np.mean([wins(rng) for rng in runs(count)])


def run(scale):
    yield "| Brier lost on fresh rows | Left alone | Plain descent | The tuner |\n|---|---|---|---|"
    for name, prior in (("an optimal champion", TRUE), ("a poor champion", TRUE[::-1])):
        yield f"| {name} | " + " | ".join(f"{one:.5f}" for one in tuner_regrets(prior, 100 * scale)) + " |"
    yield "\n| Share of runs | Logistic | LightGBM |\n|---|---|---|"
    for name, measure, setting in (
        ("any useless submodel of four is adopted", submodel_adopted, False),
        ("a segment that really differs is adopted", submodel_adopted, True),
        ("a useless feature is kept", feature_kept, 0),
        ("a strong feature is kept", feature_kept, 0.5),
        ("decay wins without drift", decay_wins, False),
        ("decay wins under drift", decay_wins, True),
    ):
        yield (
            f"| {name} | "
            + " | ".join(f"{measure(model, setting, 100 * scale):.0%}" for model in ("logistic", "lightgbm"))
            + " |"
        )
