"""The dashboard's pages. Every project loads this module, so the rest of the kit is imported only for a page."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from walkgate.core.errors import InputError, shown
from walkgate.kits.baseball import GAME_PATH, GAMES_FILE, SLATE_PATH
from walkgate.reports.document import Block, Link, Page, Table

if TYPE_CHECKING:
    from walkgate.project.project import Project


def _slate(project: "Project", query: Mapping[str, str]) -> Iterator[Block]:
    from walkgate.kits.baseball.fetching import as_day
    from walkgate.kits.baseball.games import baseball_day
    from walkgate.kits.baseball.layouts import slate_blocks
    from walkgate.kits.baseball.slate import look_up
    from walkgate.kits.baseball.store import Store
    from walkgate.project.project import wall_clock

    games, now = Store(project.folder).games(), wall_clock()
    days, today = games["date"].unique().sort().to_list(), baseball_day(now)
    # Without a game today, the next slate is the one of interest; in winter, the last.
    day = as_day(query["date"], "date") if query.get("date") else next((one for one in days if one >= today), days[-1])
    headline, *rest = slate_blocks(look_up(project, games, day, now))
    around = {"before": [one for one in days if one < day][-1:], "after": [one for one in days if one > day][:1]}
    links = {f"slate {name}": Link(str(one[0]), SLATE_PATH, date=str(one[0])) for name, one in around.items() if one}
    yield from (headline, *rest[:-1], Table(list(links), [list(links.values())]), rest[-1])


def _game(project: "Project", query: Mapping[str, str]) -> Iterator[Block]:
    from walkgate.kits.baseball.layouts import game_blocks
    from walkgate.kits.baseball.slate import look_up
    from walkgate.kits.baseball.store import Store
    from walkgate.project.project import wall_clock

    games, id = Store(project.folder).games(), query.get("id", "")
    if not len(days := games["date"].filter(games["game"] == id)):
        raise InputError(f"There is no game {shown(id)}. Choose one from the slate.")
    slate = look_up(project, games, days[0], wall_clock())
    yield from game_blocks(slate, next(game for game in slate.games if game.game == id))


def _is_baseball(project: "Project") -> bool:
    return (project.folder / GAMES_FILE).exists()


PAGES = [Page(SLATE_PATH, "Slate", _slate, _is_baseball), Page(GAME_PATH, "Game", _game, _is_baseball, in_menu=False)]
