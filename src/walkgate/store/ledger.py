"""A project's records: its origin, frozen at `init`; its ledger, which each night replaces; and its mode."""

from typing import Literal

import msgspec

from walkgate.core.findings import Finding
from walkgate.data.roles import Roles
from walkgate.data.target import Target
from walkgate.models.recipe import Recipe
from walkgate.stats.paired import Evidence

Policy = Literal["sequential", "holdout", "threshold"]
Mode = Literal["shadow", "enforce"]


class Holdout(msgspec.Struct, frozen=True):
    share: float
    salt: str
    by_group: bool
    block: int
    origin: int


class Origin(msgspec.Struct, frozen=True):
    roles: Roles
    target: Target
    columns: tuple[str, ...]
    """The columns that could be features at `init`. A later one is unused until a recipe lists it."""
    identity: tuple[str, ...]
    holdout: Holdout
    overlap: int
    """The purge that the labels showed at `init`, where no role gave one."""


class Entry(msgspec.Struct, frozen=True):
    """A resolved recipe, as it was when it entered."""

    id: str
    name: str
    recipe: Recipe
    code: str = ""


class Fit(msgspec.Struct, frozen=True):
    """Versions fitted together on the same rows, by recipe id."""

    as_of: int
    last_import: int
    versions: dict[str, int]


class Deployment(msgspec.Struct, frozen=True):
    """A version that has served."""

    version: int
    entry: str
    as_of: int
    last_import: int


class Trial(msgspec.Struct):
    number: int
    champion: str
    challenger: str
    opened: int
    """Rows later than this data time count."""
    alpha: float
    policy: Policy
    loss: dict[str, float]
    min_effect: float | None
    with_history: bool
    evidence: Evidence = Evidence()
    judge_proven: bool = False
    held_back: str | None = None
    closed: int | None = None
    """The data time of its last look."""
    closed_by: str | None = None
    last_import: int = 0


class Validated(msgspec.Struct, frozen=True):
    """The champion's latest walk-forward score."""

    estimate: float
    low: float
    high: float
    beats_base_rate: bool


class SeenReport(msgspec.Struct, frozen=True):
    """When a validation report was first seen."""

    digest: str
    newest_row: int
    last_import: int


class Enforcement(msgspec.Struct, frozen=True):
    """A record of its own, so that a change of mode never waits for a retrain, or undoes one."""

    mode: Mode = "shadow"
    proven: str | None = None
    """The recipe whose own decisions earned the verdict."""
    threshold: float | None = None


class Ledger(msgspec.Struct):
    entries: dict[str, Entry] = {}
    reigns: list[tuple[int, str]] = []
    """Each champion's id, with the data time from which it reigned."""
    served: list[Deployment] = []
    """The stored versions that have served, the current one last."""
    pinned: bool = False
    candidate: Deployment | None = None
    """Serves in shadow only, while there is no champion."""
    deposed: str | None = None
    promoted_by: int | None = None
    trials: list[Trial] = []
    fits: list[Fit] = []
    cuts: list[int] = []
    cuts_moved: bool = False
    frontier: tuple[int, int] | None = None
    """At the last retrain: the time of the newest settled row, and of the latest label."""
    seen: str = ""
    """A hash of the rows and settings that the last retrain saw."""
    libraries: dict[str, str] = {}
    validated: Validated | None = None
    reports: list[SeenReport] = []
    findings: list[Finding] = []

    @property
    def champion(self) -> Entry | None:
        return self.entries[self.reigns[-1][1]] if self.reigns else None

    @property
    def open_trials(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.closed is None]

    @property
    def serving_order(self) -> list[int]:
        """The version that should serve, then those to fall back on."""
        if not self.served:
            return [self.candidate.version] if self.candidate else []
        current = self.served[-1].version
        return [current, *(one.version for one in reversed(self.served) if one.version < current)]

    def name(self, entry: str) -> str:
        return self.entries[entry].name

    def names(self, trial: Trial) -> tuple[str, str]:
        """The champion's and the challenger's names; with their ids where one is an edit of the other."""
        champion, challenger = self.name(trial.champion), self.name(trial.challenger)
        if champion == challenger:
            return f"{champion} ({trial.champion[:6]})", f"{challenger} ({trial.challenger[:6]})"
        return champion, challenger

    def crown(self, entry: Entry, now: int, why: str) -> None:
        """Make `entry` the champion, which ends every trial against the one before."""
        self.promoted_by = None
        if self.champion and self.champion.id == entry.id:
            return
        for trial in self.open_trials:
            trial.closed, trial.closed_by = now, why
        self.deposed = self.champion.id if self.champion else None
        self.entries[entry.id] = entry
        self.reigns.append((now, entry.id))
        self.candidate = self.validated = None

    def rewind(self, now: int) -> None:
        """Data time runs back only when a mistyped time is corrected. Nothing may then wait for that time."""
        self.reigns = [(min(since, now), entry) for since, entry in self.reigns]
        for trial in self.trials:
            if trial.closed is None and trial.opened > now:
                trial.closed, trial.closed_by = now, "it opened at a time that has since been corrected"
            elif trial.closed is not None:
                trial.closed = min(trial.closed, now)

    def serve(self, served: Deployment) -> None:
        self.served = [*(one for one in self.served if one.version != served.version), served]
