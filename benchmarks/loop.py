"""A night's retrain against one from scratch, the replay, and the tuner."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import walkgate
from benchmarks.audit import table
from benchmarks.harness import DATA, WALKGATE, Row, interleaved, process
from examples.signals_gate import FEATURES, ROLES
from simulations import ideas
from walkgate.data.load import load
from walkgate.data.roles import Roles
from walkgate.models.fitter import Fitter

CHALLENGER = '\n[recipes.linear]\nmodel = "logistic"\n'


def _project(folder, rows, **roles):
    project = walkgate.Project.create(folder, rows, **roles)
    with (project.folder / "walkgate.toml").open("a") as config:
        config.write(CHALLENGER)
    return project


def _night(name, rows, last, **roles):
    with tempfile.TemporaryDirectory() as scratch:
        nightly, fresh, work = (Path(scratch) / part for part in ("nightly", "fresh", "work"))
        project = _project(nightly, rows.head(-last), **roles)
        project.retrain()
        project.add(rows.tail(last))
        _project(fresh, rows, **roles)

        def retrain(source, how):
            def job():
                shutil.rmtree(work, ignore_errors=True)
                shutil.copytree(source, work)
                return how()

            return job

        for interface, how in (
            ("Python", lambda: walkgate.Project(work).retrain()),
            ("process", process(WALKGATE, "retrain", "-C", work)),
        ):
            times, _ = interleaved(retrain(nightly, how), retrain(fresh, how), repeats=3)
            yield Row(f"a night's `retrain`, {name}, {interface}", *times, "a retrain from scratch", "3x")


def run():
    yield from _night("200,000 rows", table(200_000), 300, time="at", label="won", horizon="1h")
    if DATA.is_dir():
        signals = pl.read_csv(DATA / "mlb_signals.csv")
        yield from _night("signals", signals, 15, features=FEATURES, segment="bot", **ROLES)
        with tempfile.TemporaryDirectory() as folder:
            _project(folder, signals, features=FEATURES, **ROLES)
            (seconds,), _ = interleaved(
                process(WALKGATE, "replay", "--every", "7d", "-C", folder), repeats=1, warm_up=False
            )
            yield Row("`replay --every 7d`, signals", seconds, goal="under 120 s")
    data = load(ideas.table(np.random.default_rng(5), 10_000, lambda X: X @ ideas.TRUE, 10), Roles.of(ideas.ROLES)).data
    recipe = walkgate.Recipe(ideas.weighted_sum(ideas.TRUE[::-1]), tuple(ideas.NAMES), tune=True)
    (seconds,), _ = interleaved(lambda: Fitter({"brier": 1.0}).fit(recipe, data), repeats=3)
    yield Row("tuning 10 parameters on 10,000 rows", seconds, goal="under 5 s")
    with tempfile.TemporaryDirectory() as folder:
        (seconds,), _ = interleaved(process(WALKGATE, "demo", folder), repeats=1, warm_up=False)
        yield Row("`demo`", seconds, goal="under 20 s")
