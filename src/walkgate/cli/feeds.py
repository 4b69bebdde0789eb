"""walkgate markets fetch and walkgate candles fetch: the feeds that supply those kits."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from walkgate.cli.app import command
from walkgate.cli.candles import candles
from walkgate.cli.kit_options import pairs
from walkgate.cli.markets import markets

if TYPE_CHECKING:
    from walkgate.core.results import Progress, Result
    from walkgate.kits.feeds.client import Network
    from walkgate.kits.feeds.odds_api import OddsApi

fetch = Typer(help="Fetch quotes and results from The Odds API and Polymarket.", no_args_is_help=True)
markets.add_typer(fetch, name="fetch")

_Out = Annotated[Path, Option(metavar="FILE", help="The .csv or .parquet file to add to.")]
_Start = Annotated[str, Option(metavar="TIME", help="Such as 2026-07-01 or 2026-07-01T19:00Z.")]
_End = Annotated[str | None, Option(metavar="TIME", help="Now by default.")]
_Every = Annotated[str, Option(metavar="DURATION", help="The time between prices.")]
_Sport = Annotated[str, Argument(help="The service's key, such as baseball_mlb.")]
_Markets = Annotated[str, Option(metavar="KEYS", help="Any of h2h,spreads,totals.")]
_Regions = Annotated[str, Option(metavar="KEYS", help="Any of us,us2,uk,eu,au.")]
_Books = Annotated[str | None, Option(metavar="KEYS", help="These bookmakers, in place of regions.")]


def _given(name: str, make: Callable[..., Any]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Fills in a function's parameter `name` by calling `make`, whose own flags take its place."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        own, flags = inspect.signature(function), inspect.signature(make).parameters

        @functools.wraps(function)
        def run(**given: Any) -> Any:
            made = make(**{flag: given.pop(flag) for flag in flags})
            return function(**given, **{name: made})

        parameters = [one for one in (*own.parameters.values(), *flags.values()) if one.name != name]
        run.__signature__ = own.replace(parameters=[one.replace(kind=one.KEYWORD_ONLY) for one in parameters])  # type: ignore[attr-defined]
        return run

    return decorate


def _network(
    base_url: Annotated[str | None, Option(metavar="URL", help="In place of the service's own address.")] = None,
    max_wait: Annotated[float, Option(metavar="SECONDS", help="Stop if the service asks for a longer wait.")] = 120,
) -> "Network":
    from walkgate.kits.feeds.client import Network

    return Network(base_url, max_wait=max_wait)


@_given("network", _network)
def _odds_api(
    network: "Network",
    progress: "Progress",
    daily_budget: Annotated[
        int | None, Option(envvar="WALKGATE_DAILY_BUDGET", metavar="CREDITS", help="The most to spend in a UTC day.")
    ] = None,
    usage: Annotated[
        Path | None, Option(envvar="WALKGATE_USAGE", metavar="FILE", help="Where credits are counted.")
    ] = None,
) -> "OddsApi":
    from walkgate.kits.feeds.odds_api import OddsApi

    return OddsApi(daily_budget, usage, network, progress)


@command(fetch)
@_given("feed", _odds_api)
def odds(
    feed: "OddsApi", sport: _Sport, out: _Out, markets: _Markets = "h2h", regions: _Regions = "us", books: _Books = None
) -> "Result":
    """The Odds API: the present quotes. The key is read from ODDS_API_KEY."""
    return feed.odds(sport, out, markets=markets, regions=regions, books=books)


@command(fetch)
@_given("feed", _odds_api)
def scores(
    feed: "OddsApi",
    sport: _Sport,
    out: _Out,
    days: Annotated[int, Option(help="Results of the last 1, 2 or 3 days.")] = 3,
) -> "Result":
    """The Odds API: final scores, and games to come."""
    return feed.scores(sport, out, days=days)


@command(fetch)
@_given("feed", _odds_api)
def history(
    feed: "OddsApi",
    sport: _Sport,
    out: _Out,
    start: _Start,
    end: Annotated[str | None, Option(metavar="TIME", help="Without it, the one snapshot at the start.")] = None,
    every: _Every = "1h",
    markets: _Markets = "h2h",
    regions: _Regions = "us",
    books: _Books = None,
) -> "Result":
    """The Odds API: past quotes. Each snapshot costs 10 credits for each market and region."""
    return feed.history(sport, out, start=start, end=end, every=every, markets=markets, regions=regions, books=books)


@command(fetch)
@_given("network", _network)
def polymarket(
    network: "Network",
    out: _Out,
    progress: "Progress",
    closed: Annotated[bool, Option("--closed", help="Closed markets, with their resolutions.")] = False,
    filters: Annotated[
        list[str] | None, Option("--filter", metavar="NAME=VALUE", help="Such as tag_id=1 or end_date_min=2026-07-01.")
    ] = None,
) -> "Result":
    """Polymarket: markets, their tokens and their resolutions."""
    from walkgate.kits.feeds.polymarket import Polymarket

    return Polymarket(network, progress).markets(out, closed=closed, filters=pairs(filters, "--filter"))


@command(fetch)
@_given("network", _network)
def polymarket_prices(
    network: "Network",
    file: Annotated[str, Argument(metavar="MARKETS", help="What `fetch polymarket` wrote, or some of its rows.")],
    out: _Out,
    start: _Start,
    progress: "Progress",
    end: _End = None,
    every: _Every = "1h",
) -> "Result":
    """Polymarket: the price history of each market's tokens."""
    from walkgate.kits.feeds.polymarket import Polymarket

    return Polymarket(network, progress).prices(file, out, start=start, end=end, every=every)


@command(candles, "fetch")
@_given("network", _network)
def binance(
    network: "Network",
    symbols: Annotated[str, Argument(help="Such as BTCUSDT,ETHUSDT.")],
    out: _Out,
    start: _Start,
    progress: "Progress",
    end: _End = None,
    interval: Annotated[str, Option(help="A bar's length, from 1s to 1w.")] = "1h",
) -> "Result":
    """Fetch finished spot bars from Binance. A second run fetches only what the file lacks."""
    from walkgate.kits.feeds.binance import Binance

    return Binance(network, progress).klines(symbols, out, start=start, end=end, interval=interval)
