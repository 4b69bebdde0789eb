"""Keeping the stored games up to date from the feed."""

from datetime import date, timedelta

import polars as pl

from walkgate.core.errors import InputError, listed, shown
from walkgate.core.findings import Finding
from walkgate.core.results import Progress
from walkgate.kits.baseball.games import FINAL, SCHEMA, SIDES, merge
from walkgate.kits.baseball.mlb import Fetched, fetch
from walkgate.kits.baseball.store import Store
from walkgate.kits.feeds.client import Client

ONE_DAY = timedelta(days=1)
_REVISED_FOR = 2 * ONE_DAY
_CHUNK = 30 * ONE_DAY
_BOXED = pl.col("home_hits").is_not_null() & pl.col("away_hits").is_not_null()


def as_day(value: date | str, name: str) -> date:
    try:
        day = date.fromisoformat(str(value).strip())
    except ValueError:
        day = date.min
    if not 1800 < day.year < 2200:
        raise InputError(f"The {name} is {shown(str(value))}, but must be a day like 2024-04-30.")
    return day


def last_result(games: pl.DataFrame) -> date:
    day: date = games.filter(FINAL).select(pl.col("date").max()).item()
    return day


def covered_through(store: Store, games: pl.DataFrame) -> date:
    """The last day that the logs or an unbroken run of fetches reach. A slate fetched for one later day is neither."""
    logged = last_result(games.filter(pl.col("source") == "retrosheet"))
    return max(logged, store.fetched_through() or logged)


def fetch_days(store: Store, client: Client, first: date, last: date, today: date) -> Fetched:
    """Fetch and store. A box score is read again while the scorers may still revise it, and then never."""
    old_enough = pl.col("finished") < today - _REVISED_FOR
    settled = store.games().filter(FINAL & _BOXED & old_enough)["mlb_id"].drop_nulls()
    fetched = fetch(client, first, last, set(settled))
    # A game that is no longer needed, such as a series' seventh, just leaves the schedule.
    planned = (pl.col("status") == "scheduled") & pl.col("date").is_between(first, last)
    with store.locked():
        stored = store.games()
        if not (games := merge(stored.filter(~planned), fetched.games)).equals(stored):
            store.save_games(games)
    return fetched


def catch_up(store: Store, client: Client, since: date | None, today: date, progress: Progress) -> Fetched:
    """Everything up to tomorrow, a month at a time, so that an interrupted run loses little."""
    games = store.games()
    covered = covered_through(store, games)
    first = since or min(covered - _REVISED_FOR if covered == store.fetched_through() else covered + ONE_DAY, today)
    # A game that was still going at the last look is listed on its own day only.
    unfinished = games.filter((pl.col("status") == "live") & (pl.col("date") > first - _CHUNK))["date"]
    first = min([first, *(() if since else unfinished)])
    parts, unknown = [SCHEMA.to_frame()], set[str]()
    while first <= today + ONE_DAY:
        last = min(first + _CHUNK, today + ONE_DAY)
        progress(f"fetching {first} to {last}")
        fetched = fetch_days(store, client, first, last, today)
        covered = max(covered, min(last, today))
        store.save_fetched_through(covered)
        parts.append(fetched.games)
        first, unknown = last + ONE_DAY, unknown | fetched.unknown_teams
    return Fetched(pl.concat(parts), unknown)


def unmatched_starters(games: pl.DataFrame, unmatched: dict[int, str]) -> list[str]:
    ids = {id for side in SIDES for id in games[f"{side}_mlb_starter"]}
    return sorted(f"{name or 'no name'} ({id})" for id, name in unmatched.items() if id in ids)


def feed_findings(games: pl.DataFrame, starters: list[str], teams: set[str]) -> list[Finding]:
    """What to know about `games`, the stored rows of those that were just fetched."""
    found = []
    if teams:
        message = f"The feed lists teams that are not known, whose games are left out: {listed(sorted(teams))}."
        fix = "Nothing, if they stand for undecided postseason places; otherwise update walkgate."
        found.append(Finding("unmatched_teams", "warning", message, fix))
    if starters:
        message = (
            f"These starters match nobody in the game logs, and are rated from the feed alone: {listed(starters)}."
        )
        fix = "Nothing, if they are new. Otherwise link them in baseball/pitchers.toml."
        found.append(Finding("unmatched_pitchers", "note", message, fix))
    if len(bare := games.filter(FINAL & ~_BOXED)["game"]):
        message = f"No usable box score for {listed(bare, 4)}: the ratings learn from the score alone."
        found.append(Finding("no_box_score", "note", message, "`baseball update --since DATE` asks again."))
    return found
