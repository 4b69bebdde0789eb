"""Every baseball command as a process, and its function in Python, on two, four and nine real seasons.

The feed is a local server, so network time is left out.
"""

import tempfile
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.harness import DATA, WALKGATE, Row, interleaved, peak_memory
from tests.kits.loopback import Loopback
from tests.kits.test_baseball_league import SCHEDULED, feed, league
from walkgate.kits import baseball
from walkgate.kits.baseball.config import FIRST_CONFIG
from walkgate.kits.baseball.days import ONE_DAY, baseball_day
from walkgate.kits.feeds.client import Network

SEASONS = (2, 4, 9)
NIGHTS, GAMES_A_NIGHT = 3, 16
GOALS = {"backtest": "under 10 s", "update": "under 5 s"}


def _schedule(today):
    """Invented games: the last few nights' results, then today's slate."""
    games = league((2030,), (NIGHTS + 1) * GAMES_A_NIGHT // 4)
    for place, game in enumerate(games):
        game.day, game.number = today - (NIGHTS - place // GAMES_A_NIGHT) * ONE_DAY, place % GAMES_A_NIGHT // 4 + 1
        if game.day == today:
            game.state, game.extra = SCHEDULED, {"gameDate": f"{today + 2 * ONE_DAY}T00:00:00Z"}
    return games


def _both(arguments, call, repeats):
    """Median seconds as a process and as a call, the process's peak GB, and the call's result."""
    (process, called), (peak, result) = interleaved(
        peak_memory(WALKGATE, "baseball", *arguments), call, repeats=repeats, warm_up=False
    )
    return (process, called, peak), result


def _at_size(logs, folder):
    """Two projects are led through the same steps, one by commands and one by calls."""
    by_command, by_call = folder / "by_command", folder / "by_call"
    for project in (by_command, by_call):
        project.mkdir()
        # Without a rest the tuner runs every night, which is the slowest case.
        (project / "walkgate.toml").write_text(FIRST_CONFIG.replace("[promotion]", '[promotion]\nrest = "0d"'))
    figures, scored = _both(["backtest", *logs], lambda: baseball.backtest(logs), 3)
    yield "backtest", figures, f"{scored.games:,} games scored"
    figures, started = _both(["init", *logs, "-C", by_command], lambda: baseball.init(by_call, logs), 1)
    yield "init", figures, f"{started.games:,} games"

    today, listed = baseball_day(datetime.now(UTC)), []
    games = _schedule(today)
    with Loopback(otherwise=feed(listed)) as server:
        flags, network = ("-C", by_command, "--base-url", server.url), Network(base_url=server.url)
        for night in range(NIGHTS):  # the last is reported: by then, the box scores of two nights are read again
            listed[:] = games[: (night + 1) * GAMES_A_NIGHT]
            since = listed[-1].day - ONE_DAY
            figures, updated = _both(
                ["update", "--since", since, *flags],
                lambda since=since: baseball.update(by_call, since=since, network=network),
                1,
            )
        assert updated.imported.added == GAMES_A_NIGHT and "tuned" in updated.retrain.learned
        yield "update", figures, f"{GAMES_A_NIGHT} new games, with the tuner"
        listed[:] = games
        figures, slate = _both(["predict", today, *flags], lambda: baseball.predict(by_call, today, network=network), 3)
        assert all(game.forecast.stored for game in slate.games)
        yield "predict", figures, f"{len(slate.games)} games"


def run():
    logs = sorted((DATA / "retrosheet").glob("GL*"))
    baseball.backtest(logs[-1])  # so that no call is timed with the imports
    for seasons in SEASONS:
        with tempfile.TemporaryDirectory() as folder:
            for name, (process, called, peak), note in _at_size(logs[-seasons:], Path(folder)):
                note = f"{called:.2f} s as a Python call; peak {peak * 1024:.0f} MB; {note}"
                yield Row(f"baseball {name}, {seasons} seasons", process, goal=GOALS.get(name, ""), note=note)
