"""Opening trials, gathering their evidence and closing them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from walkgate.core.durations import format_duration
from walkgate.core.errors import WalkgateError, listed
from walkgate.core.findings import Finding, finding
from walkgate.evaluation.ablate import appeared
from walkgate.project import judging
from walkgate.project.assessment import Assessor
from walkgate.project.shelf import Shelf
from walkgate.stats.critical import trial_alpha
from walkgate.stats.losses import Loss
from walkgate.stats.paired import judge_has_won
from walkgate.stats.units import MIN_UNITS
from walkgate.store.arrays import Paired
from walkgate.store.ledger import Entry, Ledger, Policy, Trial

_PATIENCE = 100
_UNSTEADY = "its gain shifted over time, so it starts again on later rows"


@dataclass(frozen=True)
class Terms:
    """The terms of a trial. They are fixed when it opens: choosing them after seeing its evidence would void the bound."""

    policy: Policy
    loss: Loss
    min_effect: float | None
    rest: int


@dataclass
class Trials:
    """One night's work on the trials of a ledger."""

    ledger: Ledger
    shelf: Shelf
    assessor: Assessor
    terms: Terms
    findings: list[Finding] = field(default_factory=list)

    @property
    def _now(self) -> int:
        return self.assessor.rows.frontier[0]

    def _close(self, trial: Trial, why: str) -> None:
        trial.closed, trial.closed_by = self._now, why

    def close_stale(self, contenders: Sequence[Entry]) -> None:
        terms = (self.terms.policy, dict(self.terms.loss), self.terms.min_effect)
        for trial in self.ledger.open_trials:
            if trial.challenger not in {entry.id for entry in contenders}:
                self._close(trial, "its recipe was edited or removed")
            elif (trial.policy, trial.loss, trial.min_effect) != terms:
                self._close(trial, "the policy, the loss or the minimum effect changed")

    def rest_left(self, entry: Entry) -> int:
        """How much longer a recipe that this champion has beaten must wait."""
        champion = self.ledger.reigns[-1][1]
        beaten = [
            trial.closed
            for trial in self.ledger.trials
            if (trial.champion, trial.challenger, trial.evidence.verdict) == (champion, entry.id, "keep")
            and trial.closed is not None
        ]
        return max(0, beaten[-1] + self.terms.rest - self._now) if beaten else 0

    def open_for(self, contenders: Sequence[Entry]) -> None:
        """Open a trial for each contender that has none. Those that open together share their budget evenly."""
        ledger, champion = self.ledger, self.ledger.entries[self.ledger.reigns[-1][1]]
        busy = {trial.challenger for trial in ledger.open_trials}
        waiting = [entry for entry in contenders if entry.id not in busy and not self.rest_left(entry)]
        judged_before = {trial.challenger for trial in ledger.trials} | {entry for _, entry in ledger.reigns}
        earlier = sum(trial.champion == champion.id for trial in ledger.trials)
        for entry in waiting:
            ledger.entries[entry.id] = entry
            trial = Trial(
                number=len(ledger.trials) + 1,
                champion=champion.id,
                challenger=entry.id,
                opened=self._now,
                alpha=trial_alpha(earlier, len(waiting)) if self.terms.policy == "sequential" else 0.05,
                policy=self.terms.policy,
                loss=dict(self.terms.loss),
                min_effect=self.terms.min_effect,
                with_history=entry.id not in judged_before,
            )
            ledger.trials.append(trial)
            if trial.with_history:
                self.shelf.forecasts[trial.number] = self._history(champion, entry)

    def _history(self, champion: Entry, challenger: Entry) -> Paired:
        """The held-out history, forecast by the fold models; from when the challenger's own columns appeared."""
        rows = self.assessor.rows
        old = self.assessor.held_out_forecasts(champion.recipe)
        try:
            new = self.assessor.held_out_forecasts(challenger.recipe).prediction
        except WalkgateError:
            new = np.full_like(old.prediction, np.nan)
        counts = np.ones(len(old), dtype=bool)
        if added := sorted(set(challenger.recipe.features) - set(champion.recipe.features)):
            since = appeared(rows.data, added)
            counts = old.rows.time >= (np.inf if since is None else since)
        return Paired(old.rows.row[counts], old.prediction[counts], new[counts])

    def judge(self, trial: Trial) -> None:
        """Forecast the new rows, and take tonight's look."""
        ledger, rows = self.ledger, self.assessor.rows
        sources = [
            (fit.as_of, fit.last_import, fit.versions[trial.champion], fit.versions[trial.challenger])
            for fit in ledger.fits
            if {trial.champion, trial.challenger} <= fit.versions.keys()
        ]
        before = len(self.shelf.paired(trial.number, rows).row)
        missed = self.shelf.extend(trial.number, rows, trial.opened, sources)
        paired, name = self.shelf.paired(trial.number, rows), ledger.names(trial)[1]
        if rows.data.judge is not None and trial.policy == "sequential" and not trial.judge_proven:
            history = self.assessor.forecasts(ledger.entries[trial.champion].recipe)
            trial.judge_proven = judge_has_won(history.against(history), judging.rule_of(trial))
        trial.evidence, trial.last_import = judging.look(trial, paired, rows, rows.last_import), rows.last_import
        trial.held_back = None
        if judging.has_nan(paired):
            message = f"{name} predicted NaN or failed on some rows, so it cannot be promoted."
            self.findings.append(finding("nan_predictions", message, "Make it handle missing values, or remove it."))
        if missed > max(100, before) and before == len(paired.row):
            wait = format_duration(max(rows.as_of - self._now, 0))
            message = (
                f"No version of {name} could forecast {missed:,} rows: labels are known {wait} after the newest row."
            )
            self.findings.append(finding("trial_starved", message, "Check `known_at`, `horizon` and `group`."))
        if trial.evidence.verdict == "keep":
            self._close(trial, "the champion stayed")
            if trial.challenger == ledger.deposed:
                ledger.deposed = None
        elif self._is_stuck(trial):
            self._close(trial, _UNSTEADY)

    def _is_stuck(self, trial: Trial) -> bool:
        """A gain that shifts midway looks dependent at every scale, and may never get bounds. A fresh trial can.

        Each restart waits twice as long, in case the dependence is real and only needs more history.
        """
        pair = (trial.champion, trial.challenger)
        restarts = sum(
            (one.champion, one.challenger) == pair and one.closed_by == _UNSTEADY for one in self.ledger.trials
        )
        evidence = trial.evidence
        return evidence.units < MIN_UNITS and evidence.blocks >= _PATIENCE << restarts and math.isfinite(evidence.gain)

    def winner(self, fitted: Sequence[str]) -> Trial | None:
        """The open trial with the best lower bound among those that say promote, and that nothing holds back."""
        ready = [trial for trial in self.ledger.open_trials if trial.evidence.verdict == "promote"]
        best = None
        for trial in sorted(ready, key=lambda trial: -np.nan_to_num(trial.evidence.low, nan=-np.inf)):
            trial.held_back = "another challenger won tonight" if best else self._obstacle(trial, fitted)
            best = best or (None if trial.held_back else trial)
        return best

    def _obstacle(self, trial: Trial, fitted: Sequence[str]) -> str | None:
        entry, rows = self.ledger.entries[trial.challenger], self.assessor.rows
        if self.ledger.pinned:
            return "a version is pinned until `resume`"
        if entry.id not in fitted:
            return "it could not be fitted tonight"
        assessment = self.assessor.assess(entry.recipe)
        if assessment.failure:
            message = f"{entry.name} wins its trial, but {assessment.failure}."
            self.findings.append(finding("challenger_below_floor", message, "Correct or remove the recipe."))
            self.findings += [one for one in assessment.findings if one.code == "leak_suspected"]
            return assessment.failure
        if harmed := judging.harmed_segments(trial, self.shelf.paired(trial.number, rows), rows):
            message = f"{entry.name} wins overall, but clearly harms {listed(harmed)}."
            self.findings.append(
                finding("segment_harmed", message, "Try it with per_segment = true, or `promote --force`.")
            )
            return f"it clearly harms {listed(harmed)}"
        return None
