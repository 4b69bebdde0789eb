"""What a gate answers with: the project's current version, mode and settings."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from walkgate.core.errors import InputError, WalkgateError, unknown
from walkgate.data.target import Target
from walkgate.models.encoder import EncodedRow
from walkgate.store import documents, versions
from walkgate.store.config import CONFIG, Config, GateSettings, config_stamp, read_config
from walkgate.store.home import Home
from walkgate.store.ledger import Enforcement, Ledger, Mode, Origin


@dataclass(frozen=True, slots=True)
class Scorer:
    version: versions.Version
    encode: Callable[[Mapping[str, Any]], EncodedRow]
    predict: Callable[[bytes], float]


@dataclass(frozen=True, slots=True)
class Serving:
    mode: Mode
    scorer: Scorer | None
    threshold: float
    explore: float
    timezone: str | None
    logged: bytes
    """The fields of a log line that are the same for every decision."""
    faults: tuple[str, ...] = ()


def gate_output(settings: GateSettings, target: Target) -> int:
    """Which of the model's outputs the gate judges by."""
    if not target.classes:
        return 0
    if settings.outcome is None:
        raise InputError(f"The label has several classes. Set `outcome` under [gate] in {CONFIG} to the one that wins.")
    if settings.outcome.lower() not in target.classes:
        raise unknown("class", settings.outcome, target.classes)
    return target.classes.index(settings.outcome.lower())


def logged_recipe(recipe_id: str, settings: GateSettings, target: Target) -> str:
    """How the log names a recipe. With several classes, it says which one's probability was judged."""
    return f"{recipe_id}:{gate_output(settings, target)}" if target.classes else recipe_id


def gate_threshold(settings: GateSettings, target: Target) -> float:
    if settings.threshold is None:
        return 0.0 if target.kind == "number" else 0.5
    if target.kind != "number" and not 0 <= settings.threshold <= 1:
        raise InputError(
            f"`threshold` is {settings.threshold:g}, but is a probability, from 0 to 1. Correct it in {CONFIG}."
        )
    return settings.threshold


class Source:
    """Reads the project again when it has changed. Whatever cannot be read stays as it last was."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._config = folder, read_config(folder)
        self.home = Home(folder)
        with self.home.database.transaction() as connection:
            self._target = documents.read(connection, "origin", Origin)[0].target
        self._checked(self._config)
        self._seen: object = None
        self._scorer: Scorer | None = None

    def _checked(self, config: Config) -> Config:
        gate_output(config.gate, self._target)
        gate_threshold(config.gate, self._target)
        return config

    def changed(self) -> Serving | None:
        """What to serve now, or None if that is as before."""
        database, faults = self.home.database, []
        with database.transaction() as connection:
            state = documents.revisions(connection), config_stamp(self._folder)
            if state == self._seen:
                return None
            ledger, _ = documents.read(connection, "ledger", Ledger)
            enforcement, _ = documents.read(connection, "enforcement", Enforcement)
        try:
            self._config = self._checked(read_config(self._folder))
        except WalkgateError as error:
            faults.append(str(error))
        version, found = versions.first_whole(database, ledger.serving_order)
        version = version or (self._scorer.version if self._scorer else None)
        settings = self._config.gate
        if version is not None:
            predict = version.model.row_predictor(gate_output(settings, self._target))
            self._scorer = Scorer(version, version.model.encoder.row_encoder(), predict)
        self._seen = state
        explore = settings.explore if enforcement.mode == "enforce" else 0.0
        trained = "\t"
        if version is not None:
            recipe = logged_recipe(version.manifest.recipe_id, settings, self._target)
            trained = f"{recipe}\t{version.manifest.newest_row}"
        faults += [one.message for one in found]
        threshold = gate_threshold(settings, self._target)
        logged = f"{trained}\t{explore!r}".encode()
        return Serving(
            enforcement.mode, self._scorer, threshold, explore, self._config.data.timezone, logged, tuple(faults)
        )
