"""From the config's recipes to entries: resolved, checked and identified."""

from collections.abc import Collection

from walkgate.core.errors import InputError, unknown
from walkgate.core.hashing import checksum
from walkgate.data.roles import Roles, in_order
from walkgate.data.target import Target
from walkgate.models.recipe import Recipe
from walkgate.models.registry import code_digest, learner_of
from walkgate.store.config import CONFIG, Config
from walkgate.store.ledger import Entry, Origin

_FIXED_ROLES = ("time", "label", "id", "group", "known_at", "label_type")


def check_roles(roles: Roles, origin: Origin) -> None:
    for name in _FIXED_ROLES:
        if (now := getattr(roles, name)) != (then := getattr(origin.roles, name)):
            raise InputError(
                f"`{name}` is {now!r} in {CONFIG}, but was {then!r} at `init`, and the stored rows rest on that. "
                "Change it back, or start a new project."
            )


def entry_of(name: str, recipe: Recipe) -> Entry:
    code = code_digest(recipe)
    return Entry(checksum(f"{recipe.identity}{code}".encode())[:12], name, recipe, code)


def _features_by_default(roles: Roles, origin: Origin) -> tuple[str, ...]:
    return in_order(name for name in roles.features or origin.columns if name not in (*roles.reserved, *roles.exclude))


def resolved_recipes(config: Config, origin: Origin) -> dict[str, Recipe]:
    default = _features_by_default(config.data, origin)
    return {
        name: recipe.resolved(default, origin.target, config.data.segment) for name, recipe in config.recipes.items()
    }


def configured_entries(config: Config, origin: Origin, columns: Collection[str]) -> list[Entry]:
    """In the file's order. Two tables with the same settings are one recipe."""
    entries: dict[str, Entry] = {}
    for name in (*config.data.exclude, *config.data.trust):
        if name not in columns:
            raise unknown("column", name, columns, f" in the project's rows, though [data] in {CONFIG} names it")
    for name, recipe in resolved_recipes(config, origin).items():
        if not recipe.features:
            raise InputError(f"[recipes.{name}] has no features left. List some, or take one out of `exclude`.")
        config.data.check_features(recipe.features)
        for feature in recipe.features:
            if feature not in columns:
                raise unknown("column", feature, columns, f" in the project's rows, though [recipes.{name}] lists it")
        _check_models(recipe, origin.target)
        entry = entry_of(name, recipe)
        entries.setdefault(entry.id, entry)
    return list(entries.values())


def _check_models(recipe: Recipe, target: Target) -> None:
    for member in recipe.members:
        _check_models(member, target)
    if not recipe.members:
        learner_of(recipe, target)
