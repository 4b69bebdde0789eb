"""One night: refit, judge the trials, then promote, refresh or keep. `retrain` and `replay` both run this."""

import math
from collections.abc import Sequence
from datetime import datetime

from walkgate.core.durations import format_duration, to_datetime
from walkgate.core.errors import StoreError, WalkgateError
from walkgate.core.findings import Finding, finding
from walkgate.core.parallel import each
from walkgate.core.results import Progress, quiet
from walkgate.models.fitted import Fitted
from walkgate.project import results
from walkgate.project.assessment import Assessment, Assessor
from walkgate.project.pruning import prune
from walkgate.project.recipes import entry_of
from walkgate.project.results import Action, Event
from walkgate.project.shelf import LIVE, Shelf, no_forecasts
from walkgate.project.trials import Terms, Trials
from walkgate.stats.scores import METRICS
from walkgate.store.ledger import Deployment, Entry, Fit, Ledger, Trial, Validated


class Night:
    """Changes `ledger` in place; nothing counts until the caller commits it."""

    def __init__(
        self, ledger: Ledger, shelf: Shelf, assessor: Assessor, terms: Terms, now: datetime, progress: Progress = quiet
    ) -> None:
        self.ledger, self._shelf, self._now, self._progress = ledger, shelf, now, progress
        self.assessor = assessor.anchored_on([(since, ledger.entries[id].recipe) for since, id in ledger.reigns])
        self._rows = assessor.rows
        self._trials = Trials(ledger, shelf, self.assessor, terms)
        self._findings: list[Finding] = self._trials.findings
        self._fit = Fit(self._rows.as_of, self._rows.last_import, {})
        self._failures: dict[str, str] = {}

    def run(self, entries: Sequence[Entry], excluded: Sequence[str] = ()) -> Event:
        ledger = self.ledger
        for entry in entries:
            ledger.entries[entry.id] = entry
        earlier = {trial.number for trial in ledger.trials if trial.closed is not None}
        ledger.rewind(self._rows.frontier[0])
        self._forecast_live()
        action, reason = self._first_champion(entries) if ledger.champion is None else (None, "")
        assessment = None
        if (champion := ledger.champion) is not None:
            winner = self._try_challengers(champion, entries, excluded)
            if winner is not None:
                action, reason = "promoted", self._promote(winner)
            elif action is None:
                action, reason = self._refresh(champion)
            reigning = ledger.entries[winner.challenger] if winner else champion
            assessment = self._record(reigning)
        reported = [trial for trial in ledger.trials if trial.number not in earlier]
        if action == "promoted" and ledger.champion:
            self._trials.open_for(self._contenders(ledger.champion, entries, excluded, among_fitted=True))
        self._finish()
        return Event(
            action=action or "no_champion",
            reason=reason,
            at=self._now,
            champion=results.serving(ledger),
            trials=tuple(results.trial_result(ledger, trial) for trial in reported),
            findings=tuple(self._findings),
            data_time=to_datetime(self._rows.frontier[0]) if self._rows.data.settled.any() else None,
            candidate=results.candidate(ledger),
            floor=self.assessor.floor,
            walk_forward=assessment.validation if assessment else None,
            learned={
                ledger.name(id): model.learned
                for id in self._fit.versions
                if (model := self._model(id)) and model.learned
            },
        )

    def force(self, entry: Entry) -> None:
        """Make `entry` the champion without a trial or the floor."""
        self._refit([entry])
        if entry.id not in self._fit.versions:
            raise WalkgateError(self._failures[entry.id])
        self._crown(entry, "a recipe was promoted by hand")
        self.ledger.pinned = False
        self.ledger.fits.append(self._fit)

    def _model(self, entry: str) -> Fitted | None:
        return self._shelf.model(self._fit.versions[entry])

    def _refit(self, entries: Sequence[Entry]) -> None:
        """Give each entry a version for tonight. One whose training rows have not changed keeps its last."""

        def attempt(entry: Entry) -> Fitted | WalkgateError:
            try:
                return self.assessor.fit(entry.recipe)
            except WalkgateError as error:
                return error

        todo = [
            entry
            for entry in entries
            if entry.id not in (*self._fit.versions, *self._failures) and not self._reuse(entry)
        ]
        if todo:
            self._progress(f"fitting {', '.join(entry.name for entry in todo)} on {len(self._rows.training):,} rows")
        for entry, model in zip(todo, each(attempt, todo), strict=True):
            try:
                if isinstance(model, WalkgateError):
                    raise model
                self._fit.versions[entry.id] = self._shelf.add(entry, model, self._rows, self._now)
            except StoreError:
                raise
            except WalkgateError as error:
                self._failures[entry.id] = str(error)
                if self._rows.training.label.size and self.assessor.cuts:
                    self._findings.append(
                        finding("fit_failed", f"{entry.name}: {error}", "Correct or remove the recipe.")
                    )

    def _reuse(self, entry: Entry) -> bool:
        last = self.ledger.fits[-1] if self.ledger.fits else None
        if last is None or entry.id not in last.versions or entry.recipe.tune:
            return False
        if not self._shelf.is_current(last.versions[entry.id], entry, self._rows):
            return False
        self._fit.versions[entry.id] = last.versions[entry.id]
        return True

    def _assess(self, entry: Entry) -> Assessment:
        if entry.id not in self._fit.versions:
            return Assessment(None, f"it could not be fitted ({self._failures[entry.id].rstrip('.')})", [])
        self._progress(f"validating {entry.name}")
        try:
            return self.assessor.assess(entry.recipe)
        except WalkgateError as error:
            return Assessment(None, f"it could not be validated ({str(error).rstrip('.')})", [])

    def _served(self, entry: Entry) -> Deployment:
        return Deployment(self._fit.versions[entry.id], entry.id, self._fit.as_of, self._fit.last_import)

    def _crown(self, entry: Entry, why: str) -> Entry:
        """A tuning recipe's parameters are frozen into the champion; the recipe itself stays a challenger."""
        if entry.recipe.tune:
            frozen = entry_of(entry.name, self.assessor.fit(entry.recipe).recipe)
            self._fit.versions[frozen.id], entry = self._fit.versions[entry.id], frozen
        self.ledger.crown(entry, self._rows.frontier[0], why)
        self.ledger.serve(self._served(entry))
        self._shelf.forecasts[LIVE] = no_forecasts(self._rows)
        return entry

    def _first_champion(self, entries: Sequence[Entry]) -> tuple[Action, str]:
        """The first recipe in the file that passes the floor: picking the best score would reward luck."""
        self._refit(entries)
        assessed = []
        for entry in sorted(entries, key=lambda entry: bool(entry.recipe.tune)):
            assessment = self._assess(entry)
            if assessment.failure is None:
                self._crown(entry, "")
                return (
                    "first_champion",
                    f"{entry.name} is the first champion: {_scored(assessment)}, which passes the floor.",
                )
            assessed.append((entry, assessment))

        def merit(pair: tuple[Entry, Assessment]) -> tuple[bool, bool, float]:
            entry, assessment = pair
            score = assessment.validation.estimate if assessment.validation else math.nan
            sound = not any(one.code in ("leak_suspected", "nan_predictions") for one in assessment.findings)
            return entry.id in self._fit.versions, sound, score if math.isfinite(score) else -math.inf

        best, assessment = max(assessed, key=merit)
        self.ledger.candidate = self._served(best) if best.id in self._fit.versions else None
        self._findings += assessment.findings
        reason = f"There is no champion: the best recipe is {best.name}, and {assessment.failure}."
        fix = "Import more rows, or add features or recipes. Until one passes, the best serves in shadow only."
        self._findings.append(finding("no_champion", reason, fix))
        return "no_champion", reason

    def _contenders(
        self, champion: Entry, entries: Sequence[Entry], excluded: Sequence[str], *, among_fitted: bool = False
    ) -> list[Entry]:
        contenders = {entry.id: entry for entry in entries}
        deposed = self.ledger.entries.get(self.ledger.deposed or "")
        if deposed and not set(deposed.recipe.features) & set(excluded):
            contenders.setdefault(deposed.id, deposed)
        contenders.pop(champion.id, None)
        return [entry for entry in contenders.values() if not among_fitted or entry.id in self._fit.versions]

    def _try_challengers(self, champion: Entry, entries: Sequence[Entry], excluded: Sequence[str]) -> Trial | None:
        trials, contenders = self._trials, self._contenders(champion, entries, excluded)
        trials.close_stale(contenders)
        self._refit([champion, *(entry for entry in contenders if not trials.rest_left(entry))])
        self.ledger.fits.append(self._fit)
        if self._assess(champion).validation is not None:
            trials.open_for([entry for entry in contenders if entry.id in self._fit.versions])
        for entry in contenders:
            if left := trials.rest_left(entry):
                message = f"{entry.name} lost its trial, and is tried again after {format_duration(left)} more of rows."
                self._findings.append(finding("trial_resting", message, "Remove its table to stop trying it."))
        for trial in self.ledger.open_trials:
            self._progress(f"judging {self.ledger.name(trial.challenger)}")
            trials.judge(trial)
        return trials.winner(list(self._fit.versions))

    def _promote(self, trial: Trial) -> str:
        reason = results.trial_result(self.ledger, trial).reason
        entry = self._crown(self.ledger.entries[trial.challenger], f"{self.ledger.name(trial.challenger)} was promoted")
        self.ledger.promoted_by = trial.number
        return f"{reason} Version {self._fit.versions[entry.id]} now serves."

    def _refresh(self, champion: Entry) -> tuple[Action, str]:
        assessment, current = self._assess(champion), self.ledger.served[-1].version
        if self.ledger.pinned:
            return "kept", f"Version {current} is pinned, so it keeps serving until `resume`."
        if assessment.failure:
            reason = f"Version {current} keeps serving: {champion.name} was refitted, but {assessment.failure}."
            self._findings.append(
                finding("floor_failed", reason, "Check the newest rows for broken features or labels.")
            )
            return "kept", reason
        if self._fit.versions[champion.id] == current:
            return "kept", f"Version {current} keeps serving: it has no new rows to learn from."
        self.ledger.serve(self._served(champion))
        rows, version = len(self._rows.training), self._fit.versions[champion.id]
        return (
            "refreshed",
            f"{champion.name} was refitted on {rows:,} rows as version {version}: {_scored(assessment)}.",
        )

    def _record(self, entry: Entry) -> Assessment:
        assessment = self._assess(entry)
        self._findings += assessment.findings
        if (validation := assessment.validation) and not assessment.failure and not self.ledger.pinned:
            beats = validation.gain_over_base_rate.estimate > 0
            self.ledger.validated = Validated(validation.estimate, validation.low, validation.high, beats)
        return assessment

    def _forecast_live(self) -> None:
        if self.ledger.champion is not None:
            serving = [one for one in self.ledger.served if one.version in self.ledger.serving_order]
            sources = [(one.as_of, one.last_import, one.version, one.version) for one in serving]
            self._shelf.extend(LIVE, self._rows, self.ledger.reigns[-1][0], sources)

    def _finish(self) -> None:
        ledger = self.ledger
        if self._fit.versions and not any(fit is self._fit for fit in ledger.fits):
            ledger.fits.append(self._fit)
        ledger.cuts, ledger.cuts_moved = self.assessor.cuts, self.assessor.cuts_moved
        ledger.frontier = self._rows.frontier
        prune(ledger, self._rows)


def _scored(assessment: Assessment) -> str:
    validation = assessment.validation
    assert validation is not None
    title = METRICS[validation.metric].title
    return (
        f"walk-forward {title} {validation.estimate:.3f} (95% interval {validation.low:.3f} to {validation.high:.3f})"
    )
