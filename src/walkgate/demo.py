"""The demo: a whole project on simulated trades, whose true skill is known."""

import tempfile
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

import polars as pl

from walkgate.core.errors import InputError
from walkgate.core.results import Progress, Result, quiet
from walkgate.data.export import write_table
from walkgate.data.simulate import SIMULATED_ROLES, simulate_trades
from walkgate.evaluation.audit import Audit, audit
from walkgate.evaluation.compare import Comparison, compare
from walkgate.project.project import Project
from walkgate.project.results import Event, Status
from walkgate.reports.document import Block, Heading, Headline, Table, Text, blocks_of, day, figure, layout, span
from walkgate.stats.scores import auc
from walkgate.store.config import CONFIG

_FIRST_DAYS, _MONTHS = 150, 9
_ROLES: dict[str, Any] = SIMULATED_ROLES
_BETTER_RECIPE = '\n[recipes.with_form]\nmodel = "logistic"\nfeatures = ["edge", "entry_price", "form", "rest_days"]\n'


class Demo(Result, frozen=True):
    folder: str
    true_auc: float
    audit: Audit
    comparison: Comparison
    nights: tuple[Event, ...]
    status: Status


def run_demo(folder: Path | None = None, progress: Progress = quiet) -> Demo:
    folder = folder or Path(tempfile.mkdtemp(prefix="walkgate-demo-"))
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder, and the demo overwrites nothing. Name a new one.")
    trades = simulate_trades(_FIRST_DAYS + 30 * _MONTHS, games_per_day=20, seed=1)
    write_table(trades, folder / "trades.csv")
    first_night = trades["placed_at"].dt.truncate("1d")[0] + timedelta(days=_FIRST_DAYS)
    early = trades.filter(pl.col("placed_at") < first_night)
    audited = audit(early, progress=progress, **_ROLES)
    priced = audited.forecasts.join(trades.select("trade_id", "entry_price"), on="trade_id")
    roles = {name: _ROLES[name] for name in ("time", "label", "group", "known_at")}
    comparison = compare(priced, champion="entry_price", challenger="prediction", sequential=True, **roles)

    without_form: dict[str, Any] = _ROLES | {"exclude": ["true_prob", "form"]}
    project = Project.create(folder, early, **without_form)
    nights = [project.retrain()]
    with (folder / CONFIG).open("a", encoding="utf-8") as config:
        config.write(_BETTER_RECIPE)
    for month in range(1, _MONTHS + 1):
        progress(f"importing and retraining: month {month} of {_MONTHS}")
        project.add(trades.filter(pl.col("placed_at") < first_night + timedelta(days=30 * month)))
        nights.append(project.retrain())
    truth = auc(early["won"].to_numpy() * 1.0, early["true_prob"].to_numpy()).value
    return Demo(str(folder), truth, audited, comparison, tuple(nights), project.status())


@layout.register
def _(demo: Demo) -> Iterator[Block]:
    yield Heading("1. The audit")
    yield Text(
        f"A bot has made {demo.audit.rows:,} trades in four sports, several on each game. They are simulated, so the "
        f"truth is known: a perfect model would score AUC {demo.true_auc:.3f}. What does a trained one score?"
    )
    yield from blocks_of(demo.audit)
    yield Heading("2. The comparison")
    yield Text("Do the model's out-of-fold predictions beat simply believing the entry price?")
    yield from blocks_of(demo.comparison)[:1]
    yield Heading("3. The loop")
    yield Text(
        "A project starts with a champion that lacks the feature `form`. A recipe that has it is added to walkgate.toml, "
        "and each month's trades are imported. The challenger takes over only once its lower bound clears the bar."
    )
    yield Table(
        ("rows up to", "action", "champion", "challenger", ">gain", ">bounds"),
        [
            (
                day(night.data_time),
                night.action.replace("_", " "),
                night.champion.recipe if night.champion else "-",
                *next(
                    (
                        (one.challenger, figure(one.gain, "+.4f"), span(one.low, one.high, "+.4f"))
                        for one in night.trials
                    ),
                    ("", "", ""),
                ),
            )
            for night in demo.nights
        ],
    )
    yield from (Headline("promoted", night.reason, "good") for night in demo.nights if night.action == "promoted")
    yield Heading("Next")
    yield Text(
        f"Look around:      walkgate status -C {demo.folder}\nAudit your own:   walkgate audit FILE --time COL --label COL"
    )
