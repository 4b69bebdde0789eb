"""Joining trades to the decisions that were made on them."""

import polars as pl

from walkgate.core.durations import DAY
from walkgate.live.entries import BRIEF, SCHEMA
from walkgate.live.log import DecisionLog

EnforcedKeys = dict[int, tuple[int, int]]


def last_decisions(log: DecisionLog, trades: pl.DataFrame, within: int) -> pl.DataFrame:
    """For each of `trades` (trade, key, time), the last decision for its key at or before its time, `within` a duration."""
    trades = trades.drop_nulls("key").sort("time")
    found = [pl.DataFrame(schema={"trade": trades["trade"].dtype, **{name: SCHEMA[name] for name in BRIEF}})]
    for day, paths in log.files().items():
        start, end = trades["time"].search_sorted(pl.Series([day * DAY, (day + 1) * DAY + within]))
        if start < end:
            near = trades[start:end]
            entries = log.day(day, paths, pl.col("key").is_in(near["key"].implode()))
            joined = near.join_asof(
                entries, left_on="time", right_on="at", by="key", tolerance=within, check_sortedness=False
            )
            found.append(joined.drop_nulls("at").select("trade", *BRIEF))
    return pl.concat(found).unique("trade", keep="last").sort("trade")


def enforced_keys(log: DecisionLog, since: int | None) -> EnforcedKeys:
    """By week since 1970, how many keys were allowed and how many blocked while enforcing; counted a day at a time."""
    weeks: EnforcedKeys = {}
    for day, paths in log.files().items():
        if since is not None and (day + 1) * DAY > since:
            keys = log.day(day, paths, pl.col("mode") == "enforce").group_by("key").agg(pl.col("allow").any())["allow"]
            allowed, blocked = weeks.get(day // 7, (0, 0))
            weeks[day // 7] = allowed + int(keys.sum()), blocked + int((~keys).sum())
    return weeks
