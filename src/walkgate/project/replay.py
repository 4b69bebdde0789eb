"""replay: a backtest of the loop itself, under several policies."""

import dataclasses
from contextlib import ExitStack, closing
from datetime import datetime
from typing import Any

import numpy as np

from walkgate.core.arrays import Floats
from walkgate.core.durations import DAY, NEVER, Duration, format_duration, parse_duration, to_datetime
from walkgate.core.errors import InputError, WalkgateError
from walkgate.core.results import Progress, Result
from walkgate.data.times import instants_of
from walkgate.models.fitted import Fitted
from walkgate.models.forecasts import is_finite
from walkgate.project.ahead import Nights
from walkgate.project.night import Night
from walkgate.project.pruning import kept_versions
from walkgate.project.rows import ProjectRows
from walkgate.project.shelf import Shelf
from walkgate.project.snapshot import Snapshot
from walkgate.stats.intervals import Estimate, Intervals
from walkgate.store import versions
from walkgate.store.database import Database
from walkgate.store.ledger import Ledger, Policy

POLICIES = {
    "never": "never retrain",
    "newest": "always take the newest",
    "threshold": "flat 0.005 threshold",
    "holdout": "holdout gate",
    "sequential": "walkgate",
}
_GATES: tuple[Policy, ...] = ("threshold", "holdout", "sequential")
MAX_NIGHTS = 20_000


class Promotion(Result, frozen=True):
    at: datetime
    recipe: str
    reason: str


class PolicyResult(Result, frozen=True):
    policy: str
    title: str
    loss: Estimate
    gain_over_never: Estimate
    deployments: int
    """How many models served in turn."""
    promotions: tuple[Promotion, ...]
    """Changes of recipe."""
    cumulative_gain: tuple[float, ...]
    """Over never retraining, summed up to each night."""


class Replay(Result, frozen=True):
    every: str
    nights: tuple[datetime, ...]
    rows: int
    base_rate_loss: float
    policies: tuple[PolicyResult, ...]


@dataclasses.dataclass
class _Run:
    """What one policy deployed."""

    prediction: Floats
    model: Fitted | None = None
    version: object = None
    deployments: int = 0
    promotions: list[Promotion] = dataclasses.field(default_factory=list)

    def deploy(self, model: Fitted | None, version: object) -> None:
        if model is not None and version != self.version:
            self.model, self.version, self.deployments = model, version, self.deployments + 1


def _nights(rows: ProjectRows, step: int, start: Any, timezone: str | None) -> np.ndarray:
    """The nights that bring a new label, from when a fifth of the rows are known."""
    ready = np.sort(rows.data.ready[rows.data.settled])
    first = (
        instants_of([start], "start", timezone)[0]
        if start
        else -(-int(ready[len(ready) // 5]) // DAY) * DAY
        if len(ready)
        else NEVER
    )
    nights = np.unique(first + np.maximum(0, -((first - ready) // step)) * step)
    nights = nights[nights <= rows.frontier[0]]
    if not 1 <= len(nights) <= MAX_NIGHTS:
        raise InputError(
            f"The history gives {len(nights):,} nights to replay, but that must be from 1 to {MAX_NIGHTS:,}. "
            "Change `every` or `start`, or import more rows."
        )
    return nights


def replay(view: Snapshot, every: Duration, start: Any, progress: Progress) -> Replay:
    step, rows, config = parse_duration(every, "every", positive=True), view.rows, view.config
    data, nights = rows.data, _nights(rows, step, start, config.data.timezone)
    runs = {policy: _Run(data.target.blank(len(data))) for policy in POLICIES}
    base_rate, ledgers = data.target.blank(len(data)), {policy: Ledger() for policy in _GATES}
    with ExitStack() as stack:
        scratch = {policy: stack.enter_context(closing(Database.at(None))) for policy in _GATES}
        for database in scratch.values():
            database.migrate()
        forecasts: dict[Policy, Any] = {policy: {} for policy in _GATES}
        for number, assessor in enumerate(Nights(rows, nights, config, view.terms.loss).assessors()):
            known, now = assessor.rows, to_datetime(nights[number])
            progress(f"night {number + 1} of {len(nights)}: {now:%Y-%m-%d}")
            for policy, ledger in ledgers.items():
                shelf = Shelf(scratch[policy], profiles=False)
                shelf.forecasts = forecasts[policy]
                night = Night(ledger, shelf, assessor, dataclasses.replace(view.terms, policy=policy), now)
                event = night.run(view.entries)
                for version in ledger.serving_order[:1]:
                    runs[policy].deploy(shelf.model(version), version)
                if event.action == "promoted" and event.champion:
                    runs[policy].promotions.append(Promotion(now, event.champion.recipe, event.reason))
                with scratch[policy].transaction(writes=True) as connection:
                    versions.remove(connection, set(versions.numbers(connection)) - kept_versions(ledger))
            if runs["never"].model is None:
                runs["never"].deploy(runs["sequential"].model, number)
            try:
                runs["newest"].deploy(night.assessor.fit(view.entries[-1].recipe), number)
            except WalkgateError:
                runs["newest"].deploy(runs["sequential"].model, number)
            coming = (data.time >= nights[number]) & (data.time < np.append(nights, NEVER)[number + 1])
            columns = data.take(coming).columns
            for run in runs.values():
                if run.model is not None:
                    run.prediction[coming] = run.model.predict(columns)
            if len(known.training):
                base_rate[coming] = data.target.base_rate(known.training.label, int(coming.sum()))
    return _summary(view, runs, base_rate, nights, step)


def _summary(view: Snapshot, runs: dict[str, _Run], base_rate: Floats, nights: np.ndarray, step: int) -> Replay:
    data, loss = view.rows.data, view.terms.loss
    # A recipe that is taken unchecked may not forecast every row, and must not cost the others theirs.
    gaps = ~is_finite(runs["newest"].prediction)
    runs["newest"].prediction[gaps] = runs["sequential"].prediction[gaps]
    scored = data.settled & np.all([is_finite(run.prediction) for run in runs.values()], axis=0)
    if not scored.any():
        raise InputError("No night of the replay had both a model and later rows to score it on. Import more rows.")
    label, night = data.label[scored], np.searchsorted(nights, data.time[scored], side="right") - 1
    tested = data.select(()).take(scored)
    intervals = Intervals(label, runs["never"].prediction[scored], tested.timing)
    losses = {policy: tested.losses(loss, run.prediction[scored]) for policy, run in runs.items()}
    policies = tuple(
        PolicyResult(
            policy=policy,
            title=POLICIES[policy],
            loss=intervals.mean(losses[policy]),
            gain_over_never=intervals.mean(losses["never"] - losses[policy]),
            deployments=run.deployments,
            promotions=tuple(run.promotions),
            cumulative_gain=tuple(np.bincount(night, losses["never"] - losses[policy], len(nights)).cumsum().tolist()),
        )
        for policy, run in runs.items()
    )
    base_rate_loss = float(tested.losses(loss, base_rate[scored]).mean())
    return Replay(format_duration(step), tuple(map(to_datetime, nights)), len(label), base_rate_loss, policies)
