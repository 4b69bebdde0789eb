"""Which stored row, if any, each incoming row is."""

from collections.abc import Sequence

import polars as pl

from walkgate.data.load import VOID
from walkgate.data.table import Table
from walkgate.store.ledger import Origin
from walkgate.store.row_log import ROW

_MANY_TWINS = 5
_AMBIGUOUS = (
    "several rows share that time, group, key and features, and it is not clear which stored one this updates. "
    "Import all of them together, or start a project with an `id`."
)


def match(table: Table, new: pl.DataFrame, stored: pl.DataFrame, origin: Origin) -> pl.Series:
    """For each row of `new`, the number of the stored row that it is; null for a new one."""
    roles = origin.roles
    for name in origin.identity:
        table[name]
    if roles.id:
        ids = pl.DataFrame({"id": stored[roles.id], ROW: stored[ROW]})
        return new[roles.id].to_frame("id").join(ids, on="id", how="left", maintain_order="left")[ROW]

    # Neutral names, so that no column of the user's is read as a pattern.
    shared = [
        *origin.identity,
        *(name for name in new.columns if name in stored.columns and name not in origin.identity),
    ]
    alias = {name: f"c{place}" for place, name in enumerate(shared)}
    incoming = pl.DataFrame({alias[name]: new[name] for name in shared}).with_row_index("place")
    older = pl.DataFrame({alias[name]: stored[name].cast(new[name].dtype) for name in shared}).with_columns(stored[ROW])
    identity, outcome = (
        [alias[name] for name in origin.identity],
        [alias[name] for name in (roles.label, VOID) if name in alias],
    )
    rest = [name for name in alias.values() if name not in outcome]
    says_nothing = pl.col(outcome[0]).is_null() & ~pl.col(outcome[1]) if outcome else pl.lit(True)

    # Rows that share an identity are told apart by content first, so their order in the file is nothing.
    pairs = []
    for keys, wanted in ((list(alias.values()), pl.lit(True)), (rest, says_nothing)):
        pairs.append(_pair(incoming.filter(wanted), older, keys))
        incoming, older = incoming.join(pairs[-1], on="place", how="anti"), older.join(pairs[-1], on=ROW, how="anti")
    for keys in (rest, identity):
        alike = older.group_by(keys).agg(stored=pl.len(), kinds=pl.struct(list(alias.values())).n_unique())
        claims = incoming.join(alike, on=keys, nulls_equal=True).with_columns(claims=pl.len().over(keys))
        unclear = claims.filter((pl.col("kinds") > 1) | (pl.col("claims") < pl.col("stored")))["place"]
        table.refuse(
            roles.time, pl.int_range(new.height, eager=True).is_in(unclear.cast(pl.Int64).implode()), _AMBIGUOUS
        )
        pairs.append(_pair(incoming.sort(list(alias.values())), older, keys))
        incoming, older = incoming.join(pairs[-1], on="place", how="anti"), older.join(pairs[-1], on=ROW, how="anti")
    moment = [alias[name] for name in (roles.time, roles.group, roles.key) if name in origin.identity]
    if stored.select(
        pl.struct(stored[name] for name in origin.identity if alias[name] in moment).is_unique().all()
    ).item():
        _refuse_recomputed(
            table,
            incoming.join(older, on=moment, nulls_equal=True),
            [one for one in identity if one not in moment],
            roles.time,
        )
    found = pl.concat(pairs)
    return pl.repeat(None, new.height, dtype=pl.Int64, eager=True).scatter(found["place"], found[ROW]).alias(ROW)


def _refuse_recomputed(table: Table, twins: pl.DataFrame, features: Sequence[str], time: str) -> None:
    """New rows that all but equal stored ones at the same moments are an export computed anew, and would double them."""
    if twins.height < _MANY_TWINS or not features:
        return

    def alike(name: str) -> pl.Expr:
        new, old = pl.col(name), pl.col(f"{name}_right")
        near = (new - old).abs() <= 0.01 * old.std() if twins[name].dtype.is_numeric() else pl.lit(False)
        return new.eq_missing(old) | near.fill_null(False)

    close = twins.filter(pl.mean_horizontal(map(alike, features)) > 0.75)["place"]
    if len(close) >= max(_MANY_TWINS, twins.height / 2):
        rule = (
            "a stored row has that time and nearly the same features, and without an id this would count as another. "
            f"Leave out rows that are stored already, or start a project with an `id`, which may be {time!r} itself."
        )
        table.refuse(time, pl.int_range(table.frame.height, eager=True).is_in(close.cast(pl.Int64).implode()), rule)


def _pair(incoming: pl.DataFrame, older: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """The n-th incoming row with the n-th stored row that has the same `keys`."""
    occurrence = pl.int_range(pl.len()).over(keys).alias("occurrence")
    left, right = incoming.select("place", *keys, occurrence), older.sort(ROW).select(ROW, *keys, occurrence)
    return left.join(right, on=[*keys, "occurrence"], nulls_equal=True).select("place", ROW)
