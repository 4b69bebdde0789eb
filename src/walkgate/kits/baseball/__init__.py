"""An MLB game predictor, kept honest by the nightly loop. docs/baseball.md is its manual."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from walkgate.kits.baseball.backtesting import backtest
    from walkgate.kits.baseball.features import game_table
    from walkgate.kits.baseball.gamelog import read_game_logs
    from walkgate.kits.baseball.nightly import init, update
    from walkgate.kits.baseball.slate import predict

__all__ = ["backtest", "game_table", "init", "predict", "read_game_logs", "update"]

SLATE_PATH, GAME_PATH = "/baseball", "/baseball/game"
GAMES_FILE = "baseball/games.parquet"
"""In a project's folder. It is what makes a baseball project."""

# Imported on first use: the dashboard loads `pages` for every project, baseball or not.
_HOMES = {
    "backtest": "backtesting",
    "game_table": "features",
    "init": "nightly",
    "predict": "slate",
    "read_game_logs": "gamelog",
    "update": "nightly",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
