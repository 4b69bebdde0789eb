"""A million trades against 10 million quotes, beside the plain pandas way; then the whole kit at three sizes."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.harness import Row, interleaved
from benchmarks.sizes import at_each_size, both, called
from walkgate.kits import markets

BOOKS, SNAPSHOTS = 5, 10
TIMES = {"trades": ["placed_at"], "quotes": ["quoted_at"], "results": ["starts_at", "settled_at"]}


def simulate(events, trades_each):
    """Trades, quotes and results over 300 days. Each event has 100 quotes, of which the last fifth are in play."""
    rng = np.random.default_rng(0)
    names, teams = (
        pl.Series([f"{kind} {number}" for number in range(count)]) for kind, count in (("game", events), ("Team", 30))
    )
    home = rng.integers(0, 30, events)
    sides = np.stack([home, (home + rng.integers(1, 30, events)) % 30], axis=1)
    start, chance = 1_700_000_000 + np.sort(rng.integers(0, 300 * 96, events)) * 900, rng.uniform(0.3, 0.7, events)

    def when(seconds):
        return pl.Series(seconds * 1_000_000).cast(pl.Datetime("us", "UTC"))

    def on(side, home):
        return np.where(side == 0, home, 1 - home)

    event, snapshot, book, side = np.indices((events, SNAPSHOTS, BOOKS, 2)).reshape(4, -1)
    quoted = chance[event] + np.repeat(rng.normal(0, 0.02, len(event) // 2), 2)
    quotes = {
        "event": names.gather(event),
        "book": pl.Series([f"book{number}" for number in range(BOOKS)]).gather(book),
        "outcome": teams.gather(sides[event, side]),
        "quoted_at": when(start[event] + (snapshot - 8) * 3600 + 60 * book),
        "price": np.round(1 / (1.04 * on(side, quoted)), 2),
    }
    count = events * trades_each
    event, side = np.sort(rng.integers(0, events, count)), rng.integers(0, 2, count)
    trades = {
        "trade_id": np.arange(count),
        "event": names.gather(event),
        "sport": pl.Series(["baseball", "tennis", "hockey"]).gather(event % 3),
        "outcome": teams.gather(sides[event, side]),
        "placed_at": when(start[event] - rng.integers(7200, 30_000, count)),
        "price": np.round(1 / on(side, chance[event] + rng.normal(0, 0.03, count)), 2),
        "fair_prob": np.round(on(side, chance[event] + rng.normal(0, 0.05, count)), 4),
    }
    winner = teams.gather(sides[np.arange(events), (rng.random(events) > chance).astype(int)])
    results = {"event": names, "winner": winner, "starts_at": when(start), "settled_at": when(start + 4 * 3600)}
    return pl.DataFrame(trades), pl.DataFrame(quotes), pl.DataFrame(results)


def with_pandas(trades, quotes, results):
    """The same labels, with no checks, and with standard errors that take every trade as independent."""
    quotes = quotes.merge(results[["event", "starts_at"]], on="event")
    before = quotes[quotes.quoted_at < quotes.starts_at]
    last = before.loc[before.groupby(["event", "book", "outcome"], sort=False).quoted_at.idxmax()]
    last = last.assign(implied=1 / last.price)
    last["close_prob"] = last.implied / last.groupby(["event", "book"]).implied.transform("sum")
    close = last.groupby(["event", "outcome"], as_index=False)[["close_prob", "implied"]].median()
    table = trades.merge(close, on=["event", "outcome"], how="left").merge(results, on="event", how="left")
    table["clv"] = table.close_prob - 1 / table.price
    table["clv_return"] = table.close_prob * table.price - 1
    table["clv_return_raw"] = table.implied * table.price - 1
    table["beat_close"] = (table.clv > 1e-12).astype(int)
    table["profit"] = (table.outcome == table.winner) - 1 / table.price - 0.01
    table["won_after_costs"] = (table.profit > 0).astype(int)
    edge = pd.cut((table.fair_prob - 1 / table.price).round(12), [-1, 0, 0.02, 0.05, 0.1, 1], right=False)
    return table, *(table.groupby(by).clv.agg(["mean", "sem", "count"]) for by in ("sport", edge))


def _written(tables, folder):
    paths = [Path(folder, f"{name}.csv") for name in TIMES]
    for table, path in zip(tables, paths, strict=True):
        table.write_csv(path, datetime_format="%Y-%m-%dT%H:%M:%SZ")
    return paths


def _beside_pandas():
    tables = simulate(events=100_000, trades_each=10)
    frames = [table.to_pandas() for table in tables]
    job, goal = "markets label: 1M trades, 10M quotes", "2x"
    times, (ours, theirs) = interleaved(
        lambda: markets.label(*tables, fee=0.01, segment="sport"), lambda: with_pandas(*frames), repeats=3
    )
    assert np.allclose(ours.table["clv"], theirs[0].clv)
    yield Row(f"{job}, in memory", *times, "pandas", goal)

    times, (ours, theirs) = interleaved(
        lambda: markets.label(*frames, fee=0.01, segment="sport"), lambda: with_pandas(*frames), repeats=3
    )
    assert np.allclose(ours.table["clv"], theirs[0].clv)
    yield Row(f"{job}, given pandas frames", *times, "pandas", goal)

    with tempfile.TemporaryDirectory() as folder:
        paths = _written(tables, folder)

        def plain():
            read = [pd.read_csv(path, parse_dates=dates) for path, dates in zip(paths, TIMES.values(), strict=True)]
            with_pandas(*read)[0].to_csv(Path(folder, "theirs.csv"), index=False)

        times, _ = interleaved(
            lambda: markets.label(*paths, fee=0.01, segment="sport", out=Path(folder, "ours.csv")),
            plain,
            repeats=1,
            warm_up=False,
        )
        clv = (
            pl.scan_csv(Path(folder, f"{side}.csv"), infer_schema=False).select("clv") for side in ("ours", "theirs")
        )
        assert np.allclose(*(column.cast(pl.Float64).collect() for column in clv))
    yield Row(f"{job}, CSV to CSV", *times, "pandas", goal, "one run")


def _at_size(rows, folder):
    """`rows` trades with ten quotes each, `rows` games, and a market with a hundredth as many outcomes."""
    rng, out = np.random.default_rng(0), folder / "out.csv"
    trades, quotes, results = _written(simulate(rows // 10, 10), folder)
    command = ["markets", "label", trades, "--quotes", quotes, "--results", results, "--segment", "sport", "--out", out]
    chances = rng.uniform(1, 3, rows // 100)
    prices = [f"{price:.2f}" for price in chances.sum() / chances / 1.2]
    for margin in ("proportional", "power", "shin"):
        yield both(
            f"`markets label --margin {margin}`, 10 quotes a trade",
            [*command, "--margin", margin],
            partial(markets.label, trades, quotes, results, segment="sport", out=out, margin=margin),
        )
        yield both(
            f"`markets odds --margin {margin}`, a hundredth as many prices",
            ["markets", "odds", *prices, "--odds-format", "decimal", "--margin", margin],
            partial(markets.odds, prices, "decimal", margin=margin),
        )
    yield called(
        "`to_decimal`, a hundredth as many calls", lambda: [markets.to_decimal(one, "decimal") for one in prices]
    )

    home, games = rng.integers(0, 500, rows), folder / "games.csv"
    sides = {"home": home, "away": (home + rng.integers(1, 500, rows)) % 500}
    scores = {name: rng.poisson(2, rows) for name in ("home_score", "away_score")}
    pl.DataFrame({"starts_at": 1_500_000_000 + 900 * np.arange(rows), **sides, **scores}).write_csv(games)
    yield both(
        "`markets elo`",
        ["markets", "elo", games, "--settle-after", "4h", "--out", out],
        partial(markets.elo, games, settle_after="4h", out=out),
    )


def run():
    yield from _beside_pandas()
    yield at_each_size(_at_size)
