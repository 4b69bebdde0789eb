"""How the kit's results are drawn, in the terminal and on the dashboard."""

from collections.abc import Iterator

from msgspec.structs import replace

from walkgate.kits.baseball import GAME_PATH, SLATE_PATH
from walkgate.kits.baseball.results import Backtest, Forecast, Game, Rival, Slate, Update
from walkgate.kits.baseball.teams import team_name
from walkgate.reports.document import (
    Block,
    Chart,
    Facts,
    Findings,
    Heading,
    Headline,
    Link,
    Series,
    Table,
    Text,
    blocks_of,
    day,
    figure,
    layout,
    span,
)

_PARTS = {
    "pitcher": "Pitcher Edge",
    "offense": "Offense Edge",
    "defence": "Bullpen and fielding",
    "team": "Team record",
    "home_field": "Home field",
    "park": "Park",
}


def _title(game: Game) -> str:
    return f"{team_name(game.away)} at {team_name(game.home)}{f' ({game.number})' if game.number > 1 else ''}"


def _favourite(game: Game, made: Forecast) -> str:
    team = game.home if made.home_win >= 0.5 else game.away
    return f"{team_name(team)} {max(made.home_win, 1 - made.home_win):.1%}"


def _edge(game: Game, chance: float) -> str:
    return (
        "even"
        if abs(chance) < 0.0005
        else f"{team_name(game.home if chance > 0 else game.away)} +{100 * abs(chance):.1f}"
    )


def _score(made: Forecast) -> str:
    return f"{made.away_score:.1f}-{made.home_score:.1f}"


def _state(game: Game) -> str:
    if game.status == "final":
        return f"final {game.away_score}-{game.home_score}"
    return f"{game.start:%H:%M} UTC" if game.status == "scheduled" and game.start else game.status


def _starters(made: Forecast) -> str:
    return f"{made.away_starter or 'unknown'} v {made.home_starter or 'unknown'}"


def _slate_row(game: Game) -> tuple[str, ...]:
    start = Link(_title(game), GAME_PATH, id=game.game), _state(game)
    if (made := game.forecast) is None:
        return (*start, *"-----")
    edges = _edge(game, made.pitcher_edge), _edge(game, made.offense_edge)
    return (*start, _favourite(game, made), _score(made), *edges, f"{made.version}{'' if made.stored else '*'}")


@layout.register
def slate_blocks(slate: Slate) -> Iterator[Block]:
    forecasts = [game.forecast for game in slate.games if game.forecast]
    models = " and ".join(sorted({f"{made.recipe}, version {made.version}" for made in forecasts}))
    count = {0: "No games", 1: "1 game"}.get(len(slate.games), f"{len(slate.games)} games")
    yield Headline(slate.date, f"{count}, forecast by {models}." if models else f"{count}.")
    if slate.games:
        columns = ("game", "state", "favourite", ">score", "Pitcher Edge", "Offense Edge", ">version")
        yield Table(columns, [_slate_row(game) for game in slate.games])
        unstored = " A * marks a forecast that is not on record." if not all(one.stored for one in forecasts) else ""
        yield Text(f"Scores give the visitors first. An edge is in points of win probability.{unstored}")
    yield Findings(slate.findings)
    yield Text(f"{slate.notice} {slate.terms}")


def game_blocks(slate: Slate, game: Game) -> Iterator[Block]:
    facts = [("game", _title(game)), ("date", Link(slate.date, SLATE_PATH, date=slate.date)), ("state", _state(game))]
    if (made := game.forecast) is None:
        yield Headline(game.status, f"{_title(game)} has no forecast.")
        yield Facts(facts)
    else:
        away, home = team_name(game.away), team_name(game.home)
        yield Headline(
            _favourite(game, made), f"Projected: {away} {made.away_score:.1f}, {home} {made.home_score:.1f}."
        )
        record = f"stored {day(made.made_at, clock=True)} UTC" if made.stored else "no: worked out just now"
        yield Facts(
            [
                *facts,
                ("starters", _starters(made)),
                ("Pitcher Edge", _edge(game, made.pitcher_edge)),
                ("Offense Edge", _edge(game, made.offense_edge)),
                ("made by", f"{made.recipe}, version {made.version}"),
                ("on record", record),
            ]
        )
        yield from _breakdown(made, home)
    if game.earlier:
        yield Heading("Earlier forecasts")
        rows = [
            (day(one.made_at, clock=True), _starters(one), _favourite(game, one), _score(one), str(one.version))
            for one in game.earlier
        ]
        yield Table(("stored (UTC)", "starters", "favourite", ">score", ">version"), rows)
    yield Text(f"{slate.notice} {slate.terms}")


def _breakdown(made: Forecast, home: str) -> Iterator[Block]:
    yield Heading(f"How the {home} come to {made.home_win:.1%}")
    rows = [(_PARTS[part.name], f"{100 * part.chance:+.1f}", f"{part.runs:+.2f}") for part in made.parts]
    whole = ("Forecast", f"{100 * made.home_win:.1f}", f"{made.home_score - made.away_score:+.2f}")
    yield Table(("part", ">points", ">runs"), [("An even game", "50.0", "0.00"), *rows, whole])
    bars = Series(home, "bars", [_PARTS[part.name] for part in made.parts], [100 * part.chance for part in made.parts])
    yield Chart("The parts", f"Above zero favours the {home}.", [bars], "points of win probability")


@layout.register
def _(update: Update) -> Iterator[Block]:
    added = update.imported
    yield Headline(
        "games",
        f"{update.games:,} results up to {update.last_result}: {added.added:,} new, {added.updated:,} changed, "
        f"{added.holdout_rows:,} held out in all.",
    )
    yield from blocks_of(replace(update.retrain, findings=update.findings))
    yield Text(f"{update.notice} {update.terms}")


def _rival_row(rival: Rival) -> tuple[str, ...]:
    gain = rival.gain
    verdict = "heuristic" if gain.low > 0 else rival.name if gain.high < 0 else "not clear"
    scores = figure(rival.brier, ".5f"), figure(rival.heuristic_brier, ".5f"), figure(gain.estimate, "+.5f")
    return (rival.name, f"{rival.games:,}", *scores, span(gain.low, gain.high, "+.5f"), verdict)


@layout.register
def _(result: Backtest) -> Iterator[Block]:
    years = str(result.first) if result.first == result.last else f"{result.first}-{result.last}"
    yield Headline(
        "backtest",
        f"{years}, {result.games:,} games: Brier {result.brier:.5f} (95% interval "
        f"{span(result.brier_low, result.brier_high, '.4f')}). Run RMSE {result.runs_rmse:.3f} a team; the league's "
        f"mean scores {figure(result.league_runs_rmse)}. Ties left out of Brier: {result.ties:,}.",
    )
    columns = ("against", ">games", ">its Brier", ">heuristic", ">gain", ">95% interval", "better")
    yield Table(columns, [_rival_row(rival) for rival in result.rivals])
    rows = [
        (str(one.season), f"{one.games:,}", figure(one.brier, ".5f"), figure(one.runs_rmse), f"{one.fitted_on:,}")
        for one in result.seasons
    ]
    yield Table(("season", ">games", ">Brier", ">run RMSE", ">earlier games"), rows)
    yield Findings(result.findings)
    yield Text(result.notice)
