"""walkgate candles: OHLCV bars to features and a barrier target."""

from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from walkgate.cli.app import File, app, command
from walkgate.cli.kit_options import DateOrder, Out, Timezone

if TYPE_CHECKING:
    from walkgate.core.results import Progress, Result

candles = Typer(help="From OHLCV bars to a table that is ready to audit.", no_args_is_help=True)
app.add_typer(candles, name="candles", rich_help_panel="Kits")


@command(candles)
def table(
    file: File,
    progress: "Progress",
    out: Out = None,
    barrier: Annotated[str, Option(metavar="SHARE", help="The gain to reach, as 2% or 0.02.")] = "2%",
    stop: Annotated[str | None, Option(metavar="SHARE", help="The loss to avoid; the barrier by default.")] = None,
    horizon: Annotated[str, Option(metavar="DURATION", help="How long the price has to get there.")] = "24h",
    side: Annotated[str, Option(help="buy, sell or either.")] = "buy",
    time: Annotated[str | None, Option(metavar="COL", help="When each bar opened, if not `timestamp`.")] = None,
    symbol: Annotated[str | None, Option(metavar="COL", help="Each bar's symbol, if not `symbol`.")] = None,
    interval: Annotated[
        str | None, Option(metavar="DURATION", help="A bar's length; the usual step by default.")
    ] = None,
    gaps: Annotated[str, Option(help="Absent bars are `missing` data, or the market was `closed`.")] = "missing",
    as_of: Annotated[
        str | None,
        Option(metavar="TIME", help="When the bars were fetched, or `now`. Without it the last bar is left out."),
    ] = None,
    timezone: Timezone = None,
    date_order: DateOrder = None,
) -> "Result":
    """Turn bars stamped at the open into features stamped at the close, and a barrier target.

    Example: `walkgate candles table btc.csv --out features.csv`
    """
    from walkgate.kits.candles import table as run

    return run(
        file,
        out=out,
        barrier=barrier,
        stop=stop,
        horizon=horizon,
        side=side,
        time=time,
        symbol=symbol,
        interval=interval,
        gaps=gaps,
        as_of=as_of,
        timezone=timezone,
        date_order=date_order,
        progress=progress,
    )
