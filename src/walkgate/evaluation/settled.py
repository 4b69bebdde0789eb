"""A table made ready for validation: its settled rows, purged as far as is known or shown."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from walkgate.core.errors import InputError
from walkgate.core.findings import Finding
from walkgate.data.dataset import Dataset
from walkgate.data.labels import find_target
from walkgate.data.load import Loaded, horizon_findings, label_overlap, load, open_table
from walkgate.data.roles import Roles
from walkgate.models.recipe import Recipe
from walkgate.splits.forward import check_groups


class Settled(NamedTuple):
    loaded: Loaded
    data: Dataset
    findings: list[Finding]


def load_settled(table: Any, roles: Roles, also: Sequence[str] = (), *, with_features: bool = True) -> Settled:
    loaded = load(table, roles, also=also, with_features=with_features)
    data = loaded.data
    if not data.settled.any():
        raise InputError(f"Every label in {roles.label!r} is empty or void. Add rows whose outcome is known.")
    check_groups(data.time, data.timing.group, str(roles.group))
    overlap = 0 if roles.known_at or roles.horizon else label_overlap(data)
    data = data.with_horizon(overlap) if overlap else data
    return Settled(loaded, data if data.settled.all() else data.take(data.settled), horizon_findings(roles, overlap))


def load_for(table: Any, roles: Roles, recipe: Recipe, also: Sequence[str] = ()) -> tuple[Settled, Recipe]:
    """The settled rows with every column that `recipe` needs, and the recipe resolved against it."""
    opened = open_table(table, roles, also)
    target = find_target(opened, roles.label, roles.label_type)
    listed_by_recipe = recipe.resolved((), target, roles.segment).features
    roles.check_features(listed_by_recipe)
    settled = load_settled(
        opened, roles, (*listed_by_recipe, *also), with_features=not (recipe.features or recipe.column)
    )
    return settled, recipe.resolved(settled.loaded.features, target, roles.segment)
