"""A night's access to versions and stored forecasts. Forecasts are held back until the night commits."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np

from walkgate.core.arrays import Bools, Floats
from walkgate.core.errors import FitError
from walkgate.models.fitted import Fitted
from walkgate.models.profile import profile
from walkgate.project.rows import ProjectRows
from walkgate.store import arrays, versions
from walkgate.store.arrays import Paired
from walkgate.store.database import Database
from walkgate.store.ledger import Entry

LIVE = 0
"""In place of a trial's number: the forecasts of whichever version was serving."""

FitPair = tuple[int, int, int, int]
"""Two versions that were fitted together: their `as_of` and `last_import`, then their numbers."""


class Shelf:
    def __init__(self, database: Database, *, profiles: bool = True) -> None:
        self._database, self._profiles = database, profiles
        self._versions: dict[int, versions.Version | None] = {}
        self.forecasts: dict[int, Paired] = {}

    def add(self, entry: Entry, model: Fitted, rows: ProjectRows, now: datetime) -> int:
        content, training = model.to_bytes(), rows.training
        manifest = versions.Manifest(
            recipe=entry.name,
            recipe_id=entry.id,
            as_of=rows.as_of,
            newest_row=int(training.time[-1]),
            created=now,
            rows=len(training),
            input_hash=training.select(entry.recipe.features).digest(),
            libraries=versions.libraries_of(content),
            profile=profile(training, model.encoder) if self._profiles else {},
        )
        # What serves tomorrow is what was stored, so prove tonight that it loads.
        loaded = Fitted.from_bytes(content)
        number = versions.add(self._database, manifest, content)
        self._versions[number] = versions.Version(number, manifest, loaded)
        return number

    def _version(self, number: int) -> versions.Version | None:
        if number not in self._versions:
            try:
                self._versions[number] = versions.load(self._database, number)
            except versions.DamagedError:
                self._versions[number] = None
        return self._versions[number]

    def model(self, number: int) -> Fitted | None:
        """None if the version is damaged or pruned."""
        version = self._version(number)
        return version.model if version else None

    def is_current(self, number: int, entry: Entry, rows: ProjectRows) -> bool:
        """Whether fitting `entry` now would only make this version again."""
        version = self._version(number)
        if version is None or not version.manifest.libraries.items() <= versions.installed().items():
            return False
        training = rows.training.select(entry.recipe.features)
        return version.manifest.rows == len(training) and version.manifest.input_hash == training.digest()

    def paired(self, trial: int, rows: ProjectRows) -> Paired:
        if trial not in self.forecasts:
            with self._database.transaction() as connection:
                stored = arrays.read_forecasts(connection, trial)
            self.forecasts[trial] = stored or no_forecasts(rows)
        return self.forecasts[trial]

    def extend(self, trial: int, rows: ProjectRows, since: int, sources: Sequence[FitPair]) -> int:
        """Forecast each due row after `since` that has no forecast yet, with the newest source that may.

        Returns how many settled rows no source could forecast.
        """
        paired, data = self.paired(trial, rows), rows.data
        wanted = (data.time > since) & (data.time <= rows.frontier[1]) & ~rows.backfilled
        wanted[rows.position[paired.row]] = False
        for as_of, last_import, first, second in reversed(sources):
            chosen = wanted & rows.unseen_by(as_of, last_import)
            if chosen.any() and (champion := self.model(first)) and (challenger := self.model(second)):
                own = _predict(champion, rows, chosen)
                other = own if first == second else _predict(challenger, rows, chosen)
                paired = paired.plus(Paired(data.row[chosen], own, other))
                wanted &= ~chosen
        self.forecasts[trial] = paired
        return int(np.count_nonzero(wanted & data.settled))


def no_forecasts(rows: ProjectRows) -> Paired:
    return Paired(np.empty(0, dtype=np.int64), rows.data.target.blank(0), rows.data.target.blank(0))


def _predict(model: Fitted, rows: ProjectRows, chosen: Bools) -> Floats:
    try:
        return model.predict(rows.data.select(model.encoder.names).take(chosen).columns)
    except FitError:  # a model that cannot answer has no forecast, and a NaN never passes
        return model.target.blank(int(chosen.sum()))
