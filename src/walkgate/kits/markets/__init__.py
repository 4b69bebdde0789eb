"""From odds, trades and results to a table that is ready to audit. docs/markets.md is the manual."""

from walkgate.kits.markets import layouts  # noqa: F401  (registers how the results are drawn)
from walkgate.kits.markets.conversion import Odds, odds, to_decimal
from walkgate.kits.markets.labelling import Labelled, label
from walkgate.kits.markets.ratings import Rated, elo

__all__ = ["Labelled", "Odds", "Rated", "elo", "label", "odds", "to_decimal"]
