"""From a recipe's `model` to the code that fits it."""

import inspect
import pkgutil
from functools import cache
from typing import Any

from walkgate.core.errors import InputError, shown, unknown
from walkgate.core.hashing import checksum
from walkgate.data.target import Target
from walkgate.models.formula import Formula, column_formula
from walkgate.models.learner import Learner
from walkgate.models.recipe import Recipe

_BUILT_IN = {
    "lightgbm": "walkgate.models.boosted:LightGBM",
    "logistic": "walkgate.models.linear:Linear",
    "linear": "walkgate.models.linear:Linear",
    "xgboost": "walkgate.models.xgboosted:XGBoost",
}
_ENTRY_POINTS = "walkgate.models"


@cache
def _registered() -> dict[str, str]:
    from importlib.metadata import entry_points

    return {point.name: point.value for point in entry_points(group=_ENTRY_POINTS)}


def _find(model: Any) -> Any:
    if not isinstance(model, str):
        return model
    path = _BUILT_IN.get(model, model)
    if "." not in path and ":" not in path:
        if model not in (named := _registered()):
            raise unknown("model", model, [*_BUILT_IN, "blend", "column", *named], " (and it is no import path)")
        path = named[model]
    try:
        return pkgutil.resolve_name(path)
    except Exception as error:  # importing runs the user's code
        raise InputError(
            f"The model {shown(model)} cannot be imported: {type(error).__name__}: {error}. Write it as 'module:name', "
            "and install the module or put it in the project's folder."
        ) from error


def learner_of(recipe: Recipe, target: Target) -> Learner:
    if recipe.column:
        return column_formula(recipe.column, target)
    found = _find(recipe.model)
    if hasattr(found, "restore"):
        learner: Learner = found() if isinstance(found, type) else found
        return learner
    if not (callable(found) or hasattr(found, "fit")):
        raise InputError(f"{shown(recipe.model)} is not a model. Give a model's name, an estimator or a formula.")
    from walkgate.models.estimators import Estimator

    return Estimator(found)


def code_digest(recipe: Recipe) -> str:
    """A hash of the user's code that a recipe names by import path; empty if it names none."""
    sources = [code_digest(member) for member in recipe.members]
    if isinstance(recipe.model, str) and ("." in recipe.model or ":" in recipe.model):
        found = _find(recipe.model)
        code = found.function if isinstance(found, Formula) else found
        if inspect.isfunction(code):
            sources.append(inspect.getsource(code))
    return checksum("".join(sources).encode())[:12] if any(sources) else ""
