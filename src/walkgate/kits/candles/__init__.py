"""From OHLCV bars to a table that is ready to audit. docs/candles.md is the manual."""

from walkgate.kits.candles.building import CandleTable, table

__all__ = ["CandleTable", "table"]
