"""Honest validation and evidence-based promotion for models retrained on time-ordered data."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from walkgate.core.errors import WalkgateError
    from walkgate.core.findings import Finding
    from walkgate.core.parallel import workers
    from walkgate.data.simulate import SIMULATED_ROLES, simulate_trades
    from walkgate.data.splitters import CombinatorialPurged, GroupHoldout, WalkForward
    from walkgate.evaluation.ablate import ablate
    from walkgate.evaluation.audit import audit
    from walkgate.evaluation.compare import compare
    from walkgate.evaluation.lookahead import check_lookahead
    from walkgate.live.gate import Decision, Gate
    from walkgate.models.formula import formula
    from walkgate.models.recipe import Recipe
    from walkgate.project.project import Project
    from walkgate.reports.html import write_html
    from walkgate.reports.pages import report
    from walkgate.reports.terminal import show
    from walkgate.stats.losses import row_loss
    from walkgate.web.server import serve

__all__ = [
    "SIMULATED_ROLES",
    "CombinatorialPurged",
    "Decision",
    "Finding",
    "Gate",
    "GroupHoldout",
    "Project",
    "Recipe",
    "WalkForward",
    "WalkgateError",
    "ablate",
    "audit",
    "check_lookahead",
    "compare",
    "formula",
    "report",
    "row_loss",
    "serve",
    "show",
    "simulate_trades",
    "workers",
    "write_html",
]

# Each name is imported when it is first used, so that a bot or `--help` pays only for what it needs.
_HOMES = {
    "SIMULATED_ROLES": "data.simulate",
    "CombinatorialPurged": "data.splitters",
    "Decision": "live.gate",
    "Finding": "core.findings",
    "Gate": "live.gate",
    "GroupHoldout": "data.splitters",
    "Project": "project.project",
    "Recipe": "models.recipe",
    "WalkForward": "data.splitters",
    "WalkgateError": "core.errors",
    "ablate": "evaluation.ablate",
    "audit": "evaluation.audit",
    "check_lookahead": "evaluation.lookahead",
    "compare": "evaluation.compare",
    "formula": "models.formula",
    "report": "reports.pages",
    "serve": "web.server",
    "workers": "core.parallel",
    "write_html": "reports.html",
    "row_loss": "stats.losses",
    "show": "reports.terminal",
    "simulate_trades": "data.simulate",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'walkgate' has no attribute {name!r}")
    return getattr(importlib.import_module(f"walkgate.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
