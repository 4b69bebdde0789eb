"""The closing line: each selection's last price before the start, without the margin."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from walkgate.core.arrays import Bools, Floats, Ints
from walkgate.core.durations import NEVER
from walkgate.core.errors import InputError, unknown
from walkgate.core.parallel import each
from walkgate.kits.markets.codes import codes, joint_key
from walkgate.kits.markets.margin import fair_probabilities, is_whole
from walkgate.kits.markets.prices import read_prices
from walkgate.kits.markets.sheets import Sheet, with_other_side
from walkgate.kits.markets.trades import SELECTION

_SERIES = ["event", "market", "book", "outcome"]
_USUAL_TOTAL = 1.05


@dataclass(frozen=True)
class Quotes:
    sheet: Sheet
    rows: pl.DataFrame
    is_contract: bool

    def starts(self) -> pl.DataFrame:
        """Games are moved, so an event's start is the one on its newest quote."""
        dated = self.rows.select("event", "quoted_at", "starts_at")
        dated = dated.drop_nulls() if "starts_at" in self.sheet else dated.clear()
        newest = dated.filter(pl.col("quoted_at") == pl.col("quoted_at").max().over("event"))
        return newest.group_by("event").agg(pl.col("starts_at").min())


def read_quotes(sheet: Sheet, market: pl.Series, odds_format: str | None) -> Quotes:
    sheet.need("event", "quoted_at", "price")
    jobs: list[Callable[[], Any]] = [
        lambda: read_prices(sheet.table, sheet.names["price"], odds_format),
        lambda: sheet.filled("quoted_at", sheet.times("quoted_at")),
        lambda: sheet.filled("event", sheet.keys("event")),
        lambda: sheet.filled("book", sheet.keys("book", "book")),
        lambda: sheet.filled("outcome", sheet.keys("outcome", "yes")),
    ]
    prices, *columns = each(lambda job: job(), jobs)
    rows = pl.DataFrame([*columns, market, sheet.numbers("point"), sheet.times("starts_at"), prices.implied])
    return Quotes(sheet, rows, prices.is_contract)


def last_quotes(quotes: Quotes, starts: pl.DataFrame) -> pl.DataFrame:
    """Each book's last quote on each outcome, strictly before the start. Lines quoted at that same time all stay."""
    rows, quoted = quotes.rows, pl.col("quoted_at")
    event, traded = codes(rows["event"]), codes(starts["event"])
    start = np.full(max(event.max(initial=0), traded.max()) + 1, -NEVER)
    start[traded] = starts["starts_at"].fill_null(-NEVER).to_numpy()
    is_open = (rows["quoted_at"] < pl.Series(start[event])) & rows["implied"].is_not_null()
    # A quote that was in play by its own start is no close, even if the start moved later.
    if "starts_at" in quotes.sheet:
        is_open &= (rows["quoted_at"] < rows["starts_at"]).fill_null(True)
    series = pl.Series("key", joint_key(rows, [name for name in _SERIES if name in quotes.sheet]))
    before = pl.DataFrame([series, rows["quoted_at"]]).with_row_index("row").lazy().filter(is_open)
    picked = before.filter(quoted == quoted.max().over("key")).collect()
    last = rows.drop("starts_at")[picked["row"]].with_columns(picked["row"])
    if picked["key"].n_unique() < last.height:
        last = last.unique([*_SERIES, "point", "implied"], keep="first", maintain_order=True)
        rule = (
            "an earlier row gives another price for that outcome at that time, so the close is ambiguous. "
            "Remove one, or add the `book`, `market`, `outcome` or `point` column that tells them apart."
        )
        quotes.sheet.refuse_rows("price", last.filter(~pl.struct(*_SERIES, "point").is_first_distinct())["row"], rule)
    return last.with_columns(start=start[codes(last["event"])])


def closing_lines(last: pl.DataFrame, quotes: Quotes, book: str | None, margin: str, max_age: int) -> pl.DataFrame:
    """For each selection: `close_prob`, `close_raw`, `close_at`, `close_books`, and whether every quote was `stale`."""
    last = last.with_columns(line=_line(last))
    if book is not None:
        last = last.filter(pl.col("book") == _known_book(quotes, book))
    is_fresh = pl.col("start") - pl.col("quoted_at") <= max_age
    fresh = last.filter(is_fresh)
    fresh = fresh.with_columns(fair=_fair(fresh, margin, quotes.is_contract))
    usable = pl.col("fair").is_not_null()
    lines = pl.concat(
        [
            _consensus(fresh.filter(usable)),
            _consensus(fresh.filter(~usable)),
            _consensus(
                last.filter(~is_fresh).with_columns(fair=pl.lit(None, pl.Float64), implied=pl.lit(None, pl.Float64))
            ),
        ]
    ).unique(SELECTION, keep="first")
    lines = lines.with_columns(stale=pl.col("close_raw").is_null())
    return with_other_side(lines, SELECTION, ["close_prob", "close_raw"])


def _consensus(rows: pl.DataFrame) -> pl.DataFrame:
    """The median, which one slow or mistaken book cannot drag."""
    return rows.group_by(SELECTION).agg(
        close_prob=pl.col("fair").median(),
        close_raw=pl.col("implied").median(),
        close_at=pl.col("quoted_at").max(),
        close_books=pl.col("fair").count(),
    )


def _line(last: pl.DataFrame) -> pl.Expr:
    """What the two sides of one bet share: Over and Under have the same point, the sides of a spread opposite ones."""
    outcome, code, point = pl.col("outcome"), pl.col("outcome").to_physical(), pl.col("point")
    if last["point"].null_count() == last.height:
        return point
    as_is = outcome.is_in(["over", "under", "yes", "no"]) | (code == code.min().over("event", "market"))
    return pl.when(as_is).then(point).otherwise(-point)


def _fair(rows: pl.DataFrame, margin: str, is_contract: bool) -> pl.Series:
    """Null where a bookmaker's market lacks an outcome. A contract's price then stands as it is."""
    if margin == "none":
        return rows["implied"]
    lines = pl.DataFrame({"key": joint_key(rows, ["event", "market", "book"]), "line": rows["line"]})
    first = lines.select(pl.int_range(pl.len()).alias("place"), pl.all()).select(
        pl.col("place").first().over("key", *["line"] * (rows["line"].count() > 0))
    )
    market, implied = first.to_series().to_numpy(), rows["implied"].to_numpy()
    count, total = np.bincount(market)[market], np.bincount(market, weights=implied)[market]
    whole = is_whole(total, count)
    if whole.any() and np.ptp(count[whole]):
        whole &= count == _usual_count(rows, count, total, whole & (market == np.arange(len(market))))
    fair = implied.copy() if is_contract else np.full(len(implied), np.nan)
    numbered = np.cumsum(market == np.arange(len(market))) - 1
    fair[whole] = fair_probabilities(implied[whole], numbered[market[whole]], margin)
    return pl.Series(fair, nan_to_null=True)


def _usual_count(rows: pl.DataFrame, count: Ints, total: Floats, books: Bools) -> Ints:
    """How many outcomes most books give each row's market: a three-way price says nothing about a two-way bet."""
    market = ["event", "market", "line"]
    offers = rows.select(*market, count=count, oddness=np.abs(total - _USUAL_TOTAL)).filter(books)
    tally = offers.group_by(*market, "count").agg(pl.len(), pl.col("oddness").min())
    usual = tally.sort(-pl.col("len").cast(pl.Int64), "oddness", "count").unique(market, keep="first")
    counts = rows.select(market).join(usual, on=market, how="left", nulls_equal=True, maintain_order="left")
    return counts["count"].fill_null(0).to_numpy()


def _known_book(quotes: Quotes, book: str) -> str:
    sheet = quotes.sheet
    if "book" not in sheet:
        raise InputError(f"A book was chosen, but {sheet.table.name} has no `book` column. Add it, or choose none.")
    books = quotes.rows["book"].unique().cast(pl.String).sort()
    if (name := book.strip().lower()) not in books:
        raise unknown("book", book, books, f" in {sheet.table.name}")
    return name
