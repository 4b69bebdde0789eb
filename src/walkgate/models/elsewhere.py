"""Fitting on a worker, which must run the same code, or its results would differ from this host's."""

from collections.abc import Callable, Sequence
from functools import cache

from walkgate.core.parallel import Outcome, WorkersFailed, afar, is_remote
from walkgate.models.recipe import Recipe
from walkgate.models.registry import code_digest

_LIBRARIES = ("walkgate", "numpy", "scipy", "lightgbm", "scikit-learn", "xgboost", "xgboost-cpu")


@cache
def _libraries() -> dict[str, str]:
    from importlib.metadata import distributions

    return {name: found.version for name in _LIBRARIES for found in list(distributions(name=name))[:1]}


def _code(recipes: Sequence[Recipe]) -> dict[str, str]:
    return _libraries() | {f"the code of {recipe.model}": code_digest(recipe) for recipe in recipes}


def elsewhere(recipes: Sequence[Recipe], job: Callable[[], Outcome]) -> Outcome:
    """Run a job that fits `recipes`: on a worker if there are any."""
    if not is_remote():
        return job()
    ours = _code(recipes)

    def checked() -> Outcome:
        for name, theirs in _code(recipes).items():
            if ours.get(name, theirs) != theirs:
                raise WorkersFailed(
                    f"A worker has {name} at {theirs}, and this host at {ours[name]}. Install the same on both."
                )
        return job()

    return afar(checked)
