"""A million candles, beside the plain pandas way; then the command at three sizes."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.harness import Row, interleaved
from benchmarks.sizes import at_each_size, both
from walkgate.kits import candles


def simulate(bars, seed=0, minutes=60):
    """A random walk whose last bar closes at the start of 2026."""
    rng = np.random.default_rng(seed)
    close = 1000 * np.exp(np.cumsum(rng.normal(0, 0.005 * np.sqrt(minutes / 60), bars)))
    opening, wicks = (
        np.concatenate([[1000], close[:-1]]),
        np.abs(rng.normal(0, 0.004 * np.sqrt(minutes / 60), (2, bars))),
    )
    opens = (1_767_225_600 + np.arange(-bars, 0) * minutes * 60) * 1_000_000
    return pl.DataFrame(
        {
            "timestamp": pl.Series(opens).cast(pl.Datetime("us", "UTC")),
            "open": opening,
            "high": np.maximum(opening, close) * (1 + wicks[0]),
            "low": np.minimum(opening, close) * (1 - wicks[1]),
            "close": close,
            "volume": rng.lognormal(5, 1, bars),
        }
    ).with_columns(pl.col(pl.Float64).round_sig_figs(7))


def with_pandas(bars, an_hour=1):
    """The same table, vectorised, with no checks and no care for gaps. `an_hour` is the bars in an hour."""
    day, week, close = 24 * an_hour, 168 * an_hour, bars.close
    change, returns = close.diff(), close.pct_change()
    gain, loss = (moves.clip(lower=0).ewm(alpha=1 / 14, adjust=False).mean() for moves in (change, -change))
    low, high = bars.low.rolling(day).min(), bars.high.rolling(day).max()
    up, down = close * 1.02, close * 0.98
    won, undecided = pd.Series(False, bars.index), pd.Series(True, bars.index)
    for step in range(1, day + 1):
        rises, falls = bars.high.shift(-step) >= up, bars.low.shift(-step) <= down
        won |= undecided & rises & ~falls
        undecided &= ~(rises | falls)
    closes = bars.timestamp + pd.Timedelta(hours=1) / an_hour
    return pd.DataFrame(
        {
            "timestamp": closes,
            "rsi_14": 100 - 100 / (1 + gain / loss),
            "ema_20_minus_ema_50": close.ewm(span=20, adjust=False).mean() - close.ewm(span=50, adjust=False).mean(),
            "returns_last_24h": close.pct_change(day),
            "returns_last_1h": close.pct_change(an_hour),
            "returns_last_168h": close.pct_change(week),
            "volatility_24h": returns.rolling(day).std(),
            "volatility_168h": returns.rolling(week).std(),
            "volume_ratio_24h": bars.volume.rolling(day).mean() / bars.volume.rolling(week).mean(),
            "range_position_24h": (close - low) / (high - low),
            "known_at": closes + pd.Timedelta(hours=24),
            "target": won.astype(float).where(close.shift(-day).notna()),
        }
    )


def _in_memory(name, minutes):
    bars = simulate(1_000_000, minutes=minutes)
    frame = bars.to_pandas()
    times, (ours, theirs) = interleaved(
        lambda: candles.table(bars, as_of="now"), lambda: with_pandas(frame, 60 // minutes), repeats=5
    )
    assert np.array_equal(ours.table["target"].to_numpy(), theirs.target, equal_nan=True)
    return Row(f"candles table: 1M {name} bars, in memory", *times, "pandas", "2x")


def _at_size(rows, folder):
    source, out = folder / "bars.csv", folder / "table.csv"
    symbols = [simulate(1000, seed).with_columns(symbol=pl.lit(f"S{seed}")) for seed in range(rows // 1000)]
    for name, bars in {
        "hourly bars": simulate(rows),
        "a symbol for each 1,000 bars": pl.concat(symbols),
        "minute bars, a tenth missing": simulate(rows * 10 // 9, minutes=1).sample(rows, seed=0),
    }.items():
        bars.write_csv(source, datetime_format="%Y-%m-%dT%H:%M:%SZ")
        yield both(
            f"`candles table`, {name}",
            ["candles", "table", source, "--out", out],
            partial(candles.table, source, out=out),
        )


def run():
    yield _in_memory("hourly", 60)
    yield _in_memory("5-minute", 5)
    with tempfile.TemporaryDirectory() as folder:
        source, out = Path(folder, "bars.csv"), Path(folder, "table.csv")
        simulate(1_000_000).write_csv(source, datetime_format="%Y-%m-%dT%H:%M:%SZ")
        times, _ = interleaved(
            lambda: candles.table(source, out=out),
            lambda: with_pandas(pd.read_csv(source, parse_dates=["timestamp"])).to_csv(out, index=False),
            repeats=1,
            warm_up=False,
        )
    yield Row("candles table: 1M hourly bars, CSV to CSV", *times, "pandas", "2x", "one run")
    yield at_each_size(_at_size)
