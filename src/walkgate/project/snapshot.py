"""One consistent view of a project, and committing a change to it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Self

import polars as pl

from walkgate.core.durations import parse_duration
from walkgate.core.errors import BusyError
from walkgate.core.findings import Finding, finding
from walkgate.data.load import horizon_findings
from walkgate.evaluation.compare import checked_loss
from walkgate.live.serving import gate_threshold, logged_recipe
from walkgate.project import alarms, judging
from walkgate.project.importing import user_columns
from walkgate.project.pruning import kept_versions
from walkgate.project.recipes import check_roles, configured_entries, resolved_recipes
from walkgate.project.results import Event
from walkgate.project.rows import ProjectRows
from walkgate.project.shelf import Shelf
from walkgate.project.trials import Terms
from walkgate.store import arrays, documents, row_log, versions
from walkgate.store.config import Config, read_config
from walkgate.store.database import Database
from walkgate.store.ledger import Enforcement, Entry, Ledger, Origin
from walkgate.store.row_log import Import


@dataclass
class Snapshot:
    database: Database
    config: Config
    origin: Origin
    ledger: Ledger
    revision: int
    enforcement: Enforcement
    imports: list[Import]
    frame: pl.DataFrame
    stored_versions: list[int]

    @classmethod
    def read(cls, folder: Path, database: Database, *, with_rows: bool = True) -> Self:
        config = read_config(folder)
        with database.transaction() as connection:
            origin, _ = documents.read(connection, "origin", Origin)
            check_roles(config.data, origin)
            ledger, revision = documents.read(connection, "ledger", Ledger)
            enforcement, _ = documents.read(connection, "enforcement", Enforcement)
            frame = row_log.read_rows(connection) if with_rows else pl.DataFrame()
            imports, stored = row_log.read_imports(connection), versions.numbers(connection)
        return cls(database, config, origin, ledger, revision, enforcement, imports, frame, stored)

    @cached_property
    def shelf(self) -> Shelf:
        return Shelf(self.database)

    @cached_property
    def entries(self) -> list[Entry]:
        return configured_entries(self.config, self.origin, user_columns(self.frame))

    @property
    def features_in_use(self) -> list[str]:
        """Of the recipes in the file, and of every stored version that may still forecast."""
        ledger = self.ledger
        stored = {
            *(id for fit in ledger.fits for id in fit.versions),
            *(one.entry for one in ledger.served),
            ledger.deposed,
        }
        recipes = [
            *resolved_recipes(self.config, self.origin).values(),
            *(ledger.entries[id].recipe for id in stored if id),
        ]
        return sorted({name for recipe in recipes for name in recipe.features})

    @cached_property
    def rows(self) -> ProjectRows:
        _ = self.entries  # so that a misspelt feature is reported with its recipe
        return self.rows_with(self.features_in_use)

    def rows_with(self, columns: Sequence[str]) -> ProjectRows:
        return ProjectRows.of(
            self.frame, self.origin, self.config.data, columns, self.terms.loss, self.imports[-1].number
        )

    @property
    def terms(self) -> Terms:
        settings = self.config.promotion
        loss = checked_loss(settings.loss, self.origin.target)
        return Terms(settings.policy, loss, settings.min_effect, parse_duration(settings.rest, "rest"))

    @property
    def to_prove(self) -> tuple[str, float]:
        """What must earn the right to block: the champion, as the log names it, at today's threshold."""
        champion, settings, target = self.ledger.champion, self.config.gate, self.origin.target
        return logged_recipe(champion.id if champion else "", settings, target), gate_threshold(settings, target)

    @property
    def is_proven(self) -> bool:
        return (self.enforcement.proven, self.enforcement.threshold) == self.to_prove

    def serving(self) -> tuple[versions.Version | None, list[Finding]]:
        return versions.first_whole(self.database, self.ledger.serving_order)

    def changed_verdicts(self, rows: ProjectRows, *, old_too: bool = False) -> list[Finding]:
        corrected_in = max((one.number for one in self.imports if one.corrected), default=0)
        return judging.changed_verdicts(self.ledger, self.shelf, rows, corrected_in, old_too=old_too)

    def standing_findings(self, version: versions.Version | None, now: datetime) -> list[Finding]:
        """What holds now, whether or not a night has run."""
        found = [
            *alarms.holdout_stalled(self.rows, self.origin.holdout),
            *alarms.far_future_row(self.rows, now),
            *alarms.staleness(self.imports, self.rows, self.config, version, now),
            *alarms.champion_findings(self.ledger, self.config, self.entries),
            *self.changed_verdicts(self.rows),
            *horizon_findings(self.config.data, self.origin.overlap),
        ]
        if self.config.promotion.policy == "holdout":
            message = (
                "The holdout policy's 95% bound is valid for one look. Looked at nightly, it promotes a challenger that "
                "is no better in over 5% of years, and it ignores the rows that are not held out."
            )
            found.append(finding("holdout_policy", message, 'Use policy = "sequential", the default.'))
        return found

    def commit(self, event: Event, cache: tuple[Mapping[str, bytes], Mapping[str, bytes]] | None = None) -> None:
        """Store the changed ledger with its event and forecasts, unless another job has changed it first."""
        with self.database.transaction(writes=True) as connection:
            if not documents.swap(connection, "ledger", self.revision, self.ledger):
                raise BusyError(
                    "The champion changed while this ran: another job promoted, refreshed or rolled back first, and "
                    "its result stands. Run this again to judge against it."
                )
            documents.add_event(connection, event)
            for trial, paired in self.shelf.forecasts.items():
                arrays.write_forecasts(connection, trial, paired)
            versions.remove(connection, set(self.stored_versions) - kept_versions(self.ledger))
            if cache is not None:
                arrays.write_cache(connection, *cache)
