"""Project: the nightly loop's public face."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self

from walkgate.core.atomic import Place
from walkgate.core.clock import Clock, wall_clock
from walkgate.core.durations import DAY, Duration, to_instant
from walkgate.core.parallel import workers
from walkgate.core.results import Progress, quiet
from walkgate.data.export import write_table
from walkgate.data.times import instants_of
from walkgate.evaluation.ablate import MIN_GAIN, Ablation, ablate_rows, column_names
from walkgate.live.listing import Decisions, Listing, LoggedDecision
from walkgate.live.log import DecisionLog
from walkgate.live.rotation import Rotation, rotate
from walkgate.live.skew import Skew
from walkgate.live.verdict import Verdict
from walkgate.models.fitter import Fitter
from walkgate.project import backup, by_hand, creating, modes, moving, overview, predicting, replay, retrain, shadowing
from walkgate.project.backup import Backup
from walkgate.project.moving import Moved
from walkgate.project.replay import Replay
from walkgate.project.results import Event, History, Imported, ModeChange, Predictions, Status
from walkgate.project.snapshot import Snapshot
from walkgate.store.config import read_config
from walkgate.store.database import Database
from walkgate.store.home import Home, share_settings

_LIVE_FOR = 7 * DAY


class Project:
    """A folder with a walkgate.toml and a database. Every call reads both afresh, so an edit needs no reopening."""

    imported: Imported | None = None
    """What `create` imported."""

    def __init__(self, folder: Place = ".", *, clock: Clock = wall_clock, progress: Progress = quiet) -> None:
        self.folder, self._clock, self._progress = Path(folder).resolve(), clock, progress
        read_config(self.folder)
        self._home = Home(self.folder)
        self.log = DecisionLog(self.folder, self._home)

    @property
    def _database(self) -> Database:
        return self._home.database

    @classmethod
    def create(
        cls,
        folder: Place,
        table: Any,
        *,
        holdout: float = 0.2,
        salt: str = "walkgate",
        clock: Clock = wall_clock,
        progress: Progress = quiet,
        **roles: Any,
    ) -> Self:
        """Write a commented walkgate.toml and import `table`. The `holdout` share and its `salt` are fixed for good."""
        imported = creating.create(Path(folder).resolve(), table, roles, holdout, salt, clock())
        project = cls(folder, clock=clock, progress=progress)
        project.imported = imported
        return project

    def add(self, table: Any) -> Imported:
        """Import rows, all or none. Importing the same table twice changes nothing."""
        return creating.add(self.folder, self._database, table, self._clock())

    def retrain(self, *, jobs: int | None = None, cluster: str | None = None) -> Event:
        """Validate, refit, judge the trials, and promote or refresh. A second call at the same time is refused.

        Here and in `replay` and `ablate`, `jobs` fits in so many processes, and `cluster` on a Dask cluster.
        """
        with self._home.alone("retrain"), workers(jobs, cluster):
            event = retrain.retrain(self._view(), self.log, self._clock(), self._progress)
            if self._home.shared:
                with self._database.transaction(writes=True) as connection:
                    share_settings(connection, self.folder)
        self.rotate()
        return event

    def status(self) -> Status:
        return overview.status(self._view(), self.log, self._clock())

    def history(self, export: Place | None = None) -> History:
        """Every night's action and reason. `export` names a CSV, Parquet or JSON Lines file for the fold scores."""
        record = overview.history(self._view(with_rows=False))
        if export is not None:
            write_table(overview.fold_scores(record), Path(export))
        return record

    def predict(self, table: Any, *, out: Place | None = None) -> Predictions:
        """The serving version's predictions, in the table's order. `out` names a file to write them to as well."""
        return predicting.predict(self._view(with_rows=False), table, None if out is None else Path(out))

    def rollback(self, version: int | None = None) -> Event:
        """Serve an earlier version, by default the one before, and pin it until `resume`."""
        return by_hand.rollback(self._view(), version, self._clock())

    def resume(self) -> Event:
        return by_hand.resume(self._view(with_rows=False), self._clock())

    def promote(self, recipe: str, *, force: bool = False, reason: str | None = None) -> Event:
        """Make a recipe the champion without a trial. It needs `force`, and is recorded with its `reason`."""
        with self._home.alone("retrain"):
            return by_hand.promote(self._view(), recipe, force, reason, self._clock(), self._progress)

    def replay(
        self, *, every: Duration = "1d", start: Any = None, jobs: int | None = None, cluster: str | None = None
    ) -> Replay:
        """Backtest the loop on the stored rows under five policies. It changes nothing."""
        with workers(jobs, cluster):
            return replay.replay(self._view(), every, start, self._progress)

    def ablate(
        self,
        columns: str | Sequence[str],
        *,
        min_gain: float = MIN_GAIN,
        jobs: int | None = None,
        cluster: str | None = None,
    ) -> Ablation:
        """Whether features earn their place in the champion's recipe. Held-out rows are not read."""
        view, names = self._view(), column_names(columns)
        view.config.data.check_features(names)
        recipe = (view.ledger.champion or view.entries[0]).recipe
        training = view.rows_with([*recipe.features, *names]).training
        with workers(jobs, cluster):
            return ablate_rows(Fitter(view.terms.loss), recipe, training, names, min_gain, view.config.data.trust)

    def skew(self, table: Any = None, *, window: Duration = shadowing.SKEW_WINDOW) -> Skew:
        """Compare what the model was trained on with the latest decisions or, if it is given, with `table`."""
        return shadowing.skew(self._view(), self.log, table, window)

    def verdict(self, value: str | None = None) -> Verdict:
        """Whether blocking would have paid, for each `value` column or for the one named."""
        return shadowing.verdict(self._view(), self.log, value)

    def mode(self, mode: str, *, force: bool = False) -> ModeChange:
        """Set "shadow", or "enforce", which is refused with the reasons until it is earned."""
        return modes.set_mode(self._view(with_rows=mode == "enforce"), self.log, mode, force, self._clock())

    def decisions(
        self,
        *,
        limit: int = 20,
        key: str | None = None,
        segment: str | None = None,
        answer: str | None = None,
        since: Any = None,
        export: Place | None = None,
    ) -> Decisions:
        """The newest logged decisions that pass the filters; or, with `export`, all of them written to a file."""
        listing = self.listing(key, segment, answer, since)
        return listing.latest(limit) if export is None else Decisions((), listing.export(Path(export)))

    def follow(
        self, *, key: str | None = None, segment: str | None = None, answer: str | None = None
    ) -> Iterator[LoggedDecision]:
        """Each new decision as it is logged, without end."""
        return self.listing(key, segment, answer).follow()

    def listing(self, key: str | None, segment: str | None, answer: str | None, since: Any = None) -> Listing:
        roles = read_config(self.folder).data
        start = None if since is None else instants_of([since], "since", roles.timezone)[0]
        return Listing(self.log, roles.segment, key=key, segment=segment, answer=answer, since=start)

    def rotate(self) -> Rotation:
        """Archive the decisions that are over 7 days old, while bots go on writing."""
        return rotate(self.log, to_instant(self._clock()) - _LIVE_FOR)

    def backup(self, path: Place) -> Backup:
        """Write the whole project to one zip file; safe while it is in use."""
        return backup.backup(self._home, self.log, Path(path))

    @classmethod
    def restore(cls, path: Place, folder: Place) -> Self:
        backup.restore(Path(path), Path(folder))
        return cls(folder)

    def move(self, store: str | None = None) -> Moved:
        """Move the project to a PostgreSQL URL, or to "sqlite". Gates on this host follow without a restart."""
        return moving.move(self.folder, store)

    @classmethod
    def join(cls, store: str, folder: Place) -> Self:
        """Set up a folder on another host for the project at a PostgreSQL URL."""
        moving.join(store, Path(folder).resolve())
        return cls(folder)

    def _view(self, *, with_rows: bool = True) -> Snapshot:
        return Snapshot.read(self.folder, self._database, with_rows=with_rows)
