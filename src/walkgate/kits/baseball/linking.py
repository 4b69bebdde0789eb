"""Giving the feed's pitchers and parks their Retrosheet ids, so that one rating follows each through both sources."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import polars as pl

from walkgate.kits.baseball.games import SIDES
from walkgate.kits.baseball.teams import PARKS

_LONGEST_ABSENCE = 5
"""In years. A name that was last seen longer ago is someone else's."""
_SUFFIXES = {"jr", "sr", "ii", "iii", "iv"}


class Linked(NamedTuple):
    games: pl.DataFrame
    unmatched: dict[int, str]
    """Names by MLB id. Each is rated under that id, as a newcomer."""


class _Pitcher(NamedTuple):
    name: str
    words: tuple[str, ...]
    teams: frozenset[str]
    first: int
    last: int


def link(games: pl.DataFrame, by_hand: Mapping[int, str]) -> Linked:
    starts = pl.concat(
        games.select("date", team=side, id=f"{side}_starter", mlb=f"{side}_mlb_starter", name=f"{side}_starter_name")
        for side in SIDES
    ).sort("date")
    fed = _pitchers(starts.filter(pl.col("id").is_null()), "mlb")
    ids = _commonest(starts, "mlb", "id") | dict(by_hand)
    if open_ids := {mlb: pitcher for mlb, pitcher in fed.items() if mlb not in ids}:
        logged = {id: one for id, one in _pitchers(starts, "id").items() if id not in ids.values()}
        ids |= _by_name(open_ids, logged)
    parks = PARKS | _commonest(games, "mlb_park", "park")

    def known_as(own: str, mlb: str, links: Mapping[int, str]) -> pl.Expr:
        linked = pl.col(mlb).replace_strict(dict(links), default=None, return_dtype=pl.String) if links else None
        return pl.coalesce(pl.col(own), linked, pl.format("mlb:{}", mlb))

    named = games.with_columns(
        known_as("park", "mlb_park", parks),
        *(known_as(f"{side}_starter", f"{side}_mlb_starter", ids) for side in SIDES),
    )
    return Linked(named, {mlb: pitcher.name for mlb, pitcher in fed.items() if mlb not in ids})


def _commonest(rows: pl.DataFrame, mlb: str, logged: str) -> dict[int, str]:
    """What games from both sources say. An announced starter may have been scratched, so the majority decides."""
    counts = rows.select(mlb, logged).drop_nulls().group_by(mlb, logged).len().sort("len", logged, mlb)
    return dict(counts.unique(logged, keep="last", maintain_order=True).select(mlb, logged).iter_rows())


def _pitchers(starts: pl.DataFrame, key: str) -> dict[Any, _Pitcher]:
    year = pl.col("date").dt.year()
    each = (
        starts.drop_nulls(key)
        .group_by(key)
        .agg(
            pl.col("name").drop_nulls().last().fill_null(""), pl.col("team").unique(), first=year.min(), last=year.max()
        )
    )
    return {
        id: _Pitcher(name, _words(name), frozenset(teams), first, last)
        for id, name, teams, first, last in each.iter_rows()
    }


def _words(name: str) -> tuple[str, ...]:
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    return tuple(word for word in re.sub(r"[.',]", "", plain).replace("-", " ").split() if word not in _SUFFIXES)


def _by_name(fed: Mapping[int, _Pitcher], logged: Mapping[str, _Pitcher]) -> dict[int, str]:
    """The surest evidence first. A doubt links nobody: a newcomer's rating is nearer the truth than a stranger's."""
    by_surname = defaultdict(list)
    for id, pitcher in logged.items():
        by_surname[pitcher.words[-1:]].append(id)

    def same_name(one: _Pitcher, other: _Pitcher) -> bool:
        return "".join(one.words) == "".join(other.words)

    def teammate(one: _Pitcher, other: _Pitcher) -> bool:
        return bool(one.teams & other.teams)

    def short_name(one: _Pitcher, other: _Pitcher) -> bool:  # Mike and Michael, on the same team
        return teammate(one, other) and one.words[0][:2] == other.words[0][:2]

    links: dict[int, str] = {}
    for alike in (lambda *pair: same_name(*pair) and teammate(*pair), same_name, short_name):
        taken = set(links.values())
        pairs = [
            (mlb, id)
            for mlb, one in fed.items()
            if mlb not in links and one.words
            for id in by_surname[one.words[-1:]]
            if id not in taken
            and max(one.first - logged[id].last, logged[id].first - one.last) <= _LONGEST_ABSENCE
            and alike(one, logged[id])
        ]
        claims = Counter(side for pair in pairs for side in pair)
        links |= {mlb: id for mlb, id in pairs if claims[mlb] == claims[id] == 1}
    return links
