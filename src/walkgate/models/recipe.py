"""A recipe: a way to fit."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

import msgspec
from msgspec.structs import asdict, replace

from walkgate.core.durations import parse_duration
from walkgate.core.errors import InputError, unknown
from walkgate.core.hashing import checksum
from walkgate.data.roles import in_order
from walkgate.data.target import Target


class Recipe(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """docs/models.md explains each setting."""

    model: Any = "lightgbm"
    """A model's name, an import path, a scikit-learn estimator or a formula."""
    features: tuple[str, ...] = ()
    params: dict[str, Any] = {}
    column: str | None = None
    decay: str | None = None
    half_life: str | None = None
    calibrate: Literal["sigmoid", "isotonic"] | None = None
    per_segment: bool = False
    tune: bool | dict[str, tuple[float, float]] = False
    members: tuple["Recipe", ...] = ()
    weights: Literal["latest", "equal", "all"] = "latest"

    @classmethod
    def of(cls, given: Any, where: str = "the recipe") -> Self:
        """A checked recipe from a table of settings, or from a model alone."""
        if isinstance(given, Recipe):
            given = asdict(given)
        settings = dict(given) if isinstance(given, Mapping) else {} if given is None else {"model": given}
        for name in settings:
            if name not in cls.__struct_fields__:
                raise unknown("setting", name, cls.__struct_fields__, f" in {where}")
        if isinstance(settings.get("calibrate"), bool):
            settings["calibrate"] = "sigmoid" if settings["calibrate"] else None
        if isinstance(settings.get("members"), list | tuple):
            settings["members"] = [cls.of(member, f"a member of {where}") for member in settings["members"]]
        if settings.get("column"):
            settings.setdefault("model", "column")
        try:
            recipe = msgspec.convert(settings, cls)
        except msgspec.ValidationError as error:
            raise InputError(f"In {where}: {error}. docs/models.md lists the settings and their values.") from None
        recipe._check(where)
        return recipe

    def _check(self, where: str) -> None:
        rules = {
            "`decay` and `half_life` are two spellings of one setting. Keep one": self.decay and self.half_life,
            'a blend needs model = "blend" and two or more `members`': (self.model == "blend")
            != (len(self.members) > 1),
            'model = "column" and `column = "NAME"` go together': (self.model == "column") != bool(self.column),
            "a blend's members cannot be tuned inside it. Tune each in a recipe of its own": self.members
            and (self.tune or any(member.tune for member in self.members)),
            "each bound in `tune` is [low, high], with low under high": isinstance(self.tune, dict)
            and not all(-math.inf < low < high < math.inf for low, high in self.tune.values()),
        }
        for rule, broken in rules.items():
            if broken:
                raise InputError(f"In {where}: {rule}.")
        _ = self.decay_time

    @property
    def decay_time(self) -> float:
        """The age at which a row's weight is 1/e; 0 without decay."""
        if self.half_life is not None:
            return parse_duration(self.half_life, "half_life", positive=True) / math.log(2)
        return parse_duration(self.decay, "decay", positive=self.decay is not None)

    def resolved(self, default: Sequence[str], target: Target, segment: str | None) -> Self:
        """With every feature spelled out, in sorted order."""
        features = set(prediction_columns(self.column, target) if self.column else self.features or default)
        members = tuple(member.resolved(sorted(features), target, segment) for member in self.members)
        if members:
            features = {name for member in members for name in member.features}
        if self.per_segment:
            if segment is None:
                raise InputError("`per_segment` needs the `segment` role. Name the column, or remove the setting.")
            features.add(segment)
        return replace(self, features=in_order(features), members=members)

    @property
    def identity(self) -> str:
        """A hash of the resolved features and of the settings that differ from their defaults."""
        default, settings = Recipe(), asdict(self) | {"members": tuple(member.identity for member in self.members)}
        changed = {name: value for name, value in settings.items() if value != getattr(default, name)}
        return checksum(msgspec.json.encode(changed, order="sorted", enc_hook=repr))[:12]


def prediction_columns(name: str, target: Target) -> list[str]:
    """The columns that hold a prediction: NAME, or NAME_CLASS for each of several classes."""
    return [f"{name}_{label}" for label in target.classes] or [name]
