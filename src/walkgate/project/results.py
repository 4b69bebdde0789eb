"""What the project's commands return."""

from datetime import datetime
from typing import Any, Literal

from msgspec.structs import asdict, replace

from walkgate.core.durations import to_datetime
from walkgate.core.findings import Finding
from walkgate.core.results import Result
from walkgate.evaluation.compare import explain
from walkgate.evaluation.validation import Validation
from walkgate.evaluation.variations import DecayEffect
from walkgate.models.segments import SegmentResult
from walkgate.stats.intervals import Estimate
from walkgate.stats.paired import Evidence
from walkgate.store.ledger import Ledger, Mode, Trial

Action = Literal[
    "first_champion",
    "refreshed",
    "kept",
    "promoted",
    "no_champion",
    "nothing_new",
    "rolled_back",
    "resumed",
    "forced",
    "shadow",
    "enforce",
]


class Imported(Result, frozen=True):
    added: int
    updated: int
    unchanged: int
    corrected: int
    rows: int
    holdout_rows: int
    findings: tuple[Finding, ...]


class Champion(Result, frozen=True):
    recipe: str
    recipe_id: str
    version: int
    as_of: datetime
    pinned: bool = False


class TrialResult(Evidence, frozen=True, kw_only=True):
    number: int
    champion: str
    challenger: str
    challenger_id: str
    opened: datetime
    alpha: float
    open: bool
    held_back: str | None
    reason: str


class Event(Result, frozen=True):
    """A night, or a change made by hand."""

    action: Action
    reason: str
    at: datetime
    champion: Champion | None
    trials: tuple[TrialResult, ...] = ()
    findings: tuple[Finding, ...] = ()
    data_time: datetime | None = None
    """The time of the newest settled row."""
    candidate: Champion | None = None
    walk_forward: Validation | None = None
    floor: float | None = None
    random: Estimate | None = None
    group_holdout: Estimate | None = None
    decay: DecayEffect | None = None
    segments: tuple[SegmentResult, ...] = ()
    learned: dict[str, dict[str, Any]] = {}
    """By recipe, what tonight's fit chose: tuned parameters, blend weights, submodels."""


class ModeChange(Result, frozen=True):
    mode: Mode
    forced: bool
    reason: str


class Correction(Result, frozen=True):
    id: str
    old: float | str | None
    new: float | str | None
    at: datetime


class History(Result, frozen=True):
    events: tuple[Event, ...]
    versions: tuple[int, ...]
    """The versions that `rollback` can return to."""
    corrections: tuple[Correction, ...]


class Status(Result, frozen=True):
    rows: int
    holdout_rows: int
    pending: int
    newest_row: datetime
    champion: Champion | None
    candidate: Champion | None
    mode: str
    decisions: int
    trials: tuple[TrialResult, ...]
    findings: tuple[Finding, ...]
    next_step: str


class Prediction(Result, frozen=True, gc=False):
    id: str
    prediction: float | dict[str, float]


class Predictions(Result, frozen=True):
    recipe: str
    version: int
    predictions: tuple[Prediction, ...]
    findings: tuple[Finding, ...]


def serving(ledger: Ledger, version: int | None = None) -> Champion | None:
    """The version that serves, or the given one of those that have."""
    for served in reversed(ledger.served):
        if version in (None, served.version):
            return Champion(
                ledger.name(served.entry), served.entry, served.version, to_datetime(served.as_of), ledger.pinned
            )
    return None


def candidate(ledger: Ledger) -> Champion | None:
    if (best := ledger.candidate) is None:
        return None
    return Champion(ledger.name(best.entry), best.entry, best.version, to_datetime(best.as_of))


def trial_result(ledger: Ledger, trial: Trial) -> TrialResult:
    champion, challenger = ledger.names(trial)
    reason = explain(trial.evidence, champion, challenger)
    if trial.policy == "threshold":
        reason = (
            f"{challenger} leads {champion} by {trial.evidence.gain:+.5f} on {trial.evidence.rows:,} held-out rows."
        )
    if trial.held_back:
        reason = f"{reason} It is held back: {trial.held_back}."
    elif trial.closed_by and trial.evidence.verdict == "undecided":
        reason = f"The trial of {challenger} ended without a verdict: {trial.closed_by}."
    return TrialResult(
        **asdict(replace(trial.evidence, verdict="undecided") if trial.held_back else trial.evidence),
        number=trial.number,
        champion=ledger.name(trial.champion),
        challenger=ledger.name(trial.challenger),
        challenger_id=trial.challenger,
        opened=to_datetime(trial.opened),
        alpha=trial.alpha,
        open=trial.closed is None,
        held_back=trial.held_back,
        reason=reason,
    )
