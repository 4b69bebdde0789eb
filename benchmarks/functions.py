"""The public functions that no command stands for, at three sizes."""

import numpy as np
import polars as pl

import walkgate
from benchmarks.audit import table
from benchmarks.gate import NAMES, trained_project
from benchmarks.sizes import at_each_size, called


@walkgate.formula(slope=(0.3, 0, 1))
def _leaning(columns, slope):
    return 1 / (1 + np.exp(-slope * columns["x0"]))


def _at_size(rows, folder):
    whole, timed = table(rows).with_columns(game=pl.int_range(rows) // 5), {"time": "at", "horizon": "1h"}
    for splitter in (
        walkgate.WalkForward(group="game", **timed),
        walkgate.CombinatorialPurged(group="game", **timed),
        walkgate.GroupHoldout(5, group="game"),
    ):
        yield called(f"`{type(splitter).__name__}`", lambda splitter=splitter: sum(1 for _ in splitter.split(whole)))

    def lagged(part):
        return part.with_columns(last=pl.col("won").shift(99))

    yield called("`check_lookahead`", lambda: walkgate.check_lookahead(lagged, whole, time="at", label="won"))
    yield called("`simulate_trades`", lambda: walkgate.simulate_trades(rows // 45))
    tuned = walkgate.Recipe(_leaning, ("x0",), tune=True)
    yield called("`audit` of a tuned `formula`", lambda: walkgate.audit(whole, label="won", model=tuned, **timed))
    audited = walkgate.audit(whole, label="won", **timed)
    yield called("`write_html` of an audit", lambda: walkgate.write_html(audited, folder / "audit.html"))
    signals = [{"key": key, "features": row} for key, row in enumerate(whole.select(NAMES).iter_rows(named=True))]
    with walkgate.Gate(trained_project(folder / "project", 2_000)[0].folder) as gate:
        yield called("`decide_many`, a signal a row", lambda: gate.decide_many(signals))


def run():
    yield at_each_size(_at_size)
