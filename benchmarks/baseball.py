"""The baseball kit on nine real seasons, as whole commands. The feed is a local server, so network time is left out."""

import json
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.harness import DATA, WALKGATE, Row, interleaved, process
from tests.kits.loopback import Loopback
from tests.kits.test_baseball_league import feed, league
from walkgate.kits.baseball.config import FIRST_CONFIG

LOGS = DATA / "retrosheet" / "GL*"
NIGHTS = 4


def run():
    backtest = process(WALKGATE, "baseball", "backtest", LOGS, "--from", 2015, "--to", 2023, "--json")
    (seconds,), (printed,) = interleaved(backtest, repeats=3)
    yield Row(
        "baseball backtest, nine seasons", seconds, goal="under 10 s", note=f"{json.loads(printed)['games']:,} games"
    )
    yield from _nights()


def _nights():
    """Sixteen new games a night. Without a rest, the tuner runs every night, which is the slowest case."""
    first, listed = datetime.now(UTC).date() - timedelta(NIGHTS + 1), []
    games = league((2030,), 4 * NIGHTS)
    for place, game in enumerate(games):
        game.day, game.number = first + timedelta(place // 16), place % 16 // 4 + 1
    with tempfile.TemporaryDirectory() as folder, Loopback(otherwise=feed(listed)) as server:
        Path(folder, "walkgate.toml").write_text(FIRST_CONFIG.replace("[promotion]", '[promotion]\nrest = "0d"'))
        process(WALKGATE, "baseball", "init", LOGS, "-C", folder)()
        common = ("-C", folder, "--base-url", server.url, "--json")

        def night():
            listed.extend(games[len(listed) : len(listed) + 16])
            since = listed[-1].day - timedelta(2)
            return json.loads(process(WALKGATE, "baseball", "update", "--since", since, *common)())

        (update, slate), (result, _) = interleaved(
            night, process(WALKGATE, "baseball", "predict", first, *common), repeats=NIGHTS - 1
        )
    assert result["imported"]["added"] == 16 and "tuned" in result["retrain"]["learned"]
    yield Row("baseball update, one night", update, goal="under 5 s", note="with the tuner")
    yield Row("baseball predict, 16 games", slate)
