"""The ratings, the heuristic and the backtest."""

import math
from collections import defaultdict
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import brier_score_loss, root_mean_squared_error

from tests.kits.test_baseball_league import game, league, write_log
from walkgate import WalkgateError
from walkgate.kits.baseball import backtest, game_table, read_game_logs
from walkgate.kits.baseball.features import FEATURES, SIGNALS, matchups_of
from walkgate.kits.baseball.games import BOX, SIDES
from walkgate.kits.baseball.heuristic import heuristic, projected_score, run_error
from walkgate.kits.baseball.ratings import rate
from walkgate.kits.baseball.teams import FRANCHISES, team_name

PRE_GAME = ("game", *FEATURES, "total")


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    games = league()
    games[100].fields = {14: "20300520,,1,1,30"}
    games[500].away.score = games[500].home.score
    return write_log(tmp_path_factory.mktemp("logs") / "gl.txt", games)


@pytest.fixture(scope="module")
def games(log):
    return read_game_logs(log)


def chances(table, **params):
    return heuristic({name: table[name].to_numpy() for name in FEATURES}, **params)


def scrambled(games, since, seed):
    """Every result that was not known before `since` is dealt to another game."""
    late = games["finished"] >= since
    order = np.arange(games.height)
    order[late.to_numpy()] = np.random.default_rng(seed).permutation(order[late.to_numpy()])
    return games.with_columns(games[f"{side}_{name}"].gather(order) for side in SIDES for name in ("score", *BOX))


@settings(max_examples=10)
@given(st.integers(0, 170), st.integers(0, 9))
def test_scrambling_results_from_a_date_changes_nothing_up_to_it(games, place, seed):
    day = games["date"].unique().sort()[place]
    before, after = (game_table(one).select("date", *PRE_GAME) for one in (games, scrambled(games, day, seed)))
    assert before.filter(pl.col("date") <= day).equals(after.filter(pl.col("date") <= day))
    assert not before.equals(after)


def test_scrambling_real_results_changes_no_earlier_forecast(data):
    games, day = read_game_logs(data / "retrosheet" / "GL202[01].TXT"), date(2021, 7, 20)  # two games are suspended
    before, after = (chances(game_table(one)) for one in (games, scrambled(games, day, 0)))
    early = (games["date"] <= day).to_numpy()
    assert np.array_equal(before[early], after[early])
    assert (before[~early] != after[~early]).mean() > 0.99


def test_a_suspended_game_counts_from_the_day_after_it_ends(games):
    flipped = games.with_columns(
        home_score=pl.when(pl.col("finished") > pl.col("date")).then(30).otherwise("home_score")
    )
    differs = chances(game_table(games)) != chances(game_table(flipped))
    assert games.filter(differs)["date"].min() == date(2030, 5, 21)


def test_later_games_and_the_order_of_rows_change_nothing(games):
    whole = game_table(games)
    assert game_table(games.sample(fraction=1, shuffle=True, seed=1)).equals(whole)
    assert game_table(games.head(400)).equals(whole.head(400))


def test_the_filter_agrees_with_a_plain_rewrite(games):
    matchups, rows = matchups_of(games), games.to_dicts()
    rated = rate(matchups, SIGNALS)
    for which, signal in enumerate(SIGNALS):
        known, year = {}, 2030

        def state(key, signal=signal, known=known):
            return known.get(key, ({2: signal.newcomer, 4: signal.league}.get(key[0], 0), signal.spread[key[0]] ** 2))

        def keys(row, side):
            other = SIDES[1 - side]
            return list(enumerate((row[SIDES[side]], row[other], row[f"{other}_starter"], row["park"], "league")))

        for day in sorted({row["date"] for row in rows}):
            if day.year > year:
                for key, (mean, variance) in known.items():
                    kept = signal.carry[key[0]]
                    known[key] = mean * kept, variance * kept**2 + signal.spread[key[0]] ** 2 * (1 - kept**2)
                year = day.year
            turns = [(place, side) for place, row in enumerate(rows) for side in (0, 1) if row["date"] == day]
            for place, side in turns:
                expected = [state(key)[0] for key in keys(rows[place], side)]
                assert np.allclose(rated[place, side, :, which], expected)
            turns = [(place, side) for place, row in enumerate(rows) for side in (0, 1) if row["finished"] == day]
            known |= {key: state(key) for place, side in turns for key in keys(rows[place], side)}
            for key, (mean, variance) in known.items():
                known[key] = mean, variance + signal.drift[key[0]] ** 2 / 180
            news = defaultdict(list)
            for place, side in turns:
                own = keys(rows[place], side)
                surprise = matchups.seen[place, side, which] - sum(known[key][0] for key in own)
                noise = sum(known[key][1] for key in own) + 1 / matchups.weight[place, side, which]
                for key in own:
                    news[key].append((known[key][1] / noise, surprise))
            for key, items in news.items():
                (mean, variance), gains = known[key], sum(gain for gain, _ in items)
                for gain, surprise in items:
                    gain /= 1 + gains - gain if key[0] == 4 else 1
                    mean, variance = mean + gain * surprise, variance * (1 - gain)
                known[key] = mean, variance


def test_the_ratings_find_the_better_teams_and_starters(games):
    table = game_table(games).tail(200)
    games = games.tail(200)
    assert table.filter(home="SEA")["offense"].min() > 0 > table.filter(home="BOS")["offense"].max()
    turn = {side: games[f"{side}_starter"].str.slice(-1).cast(int) for side in SIDES}
    assert np.corrcoef(table["command"], turn["away"] - turn["home"])[0, 1] > 0.8


def test_an_unknown_starter_is_his_teams_average(games):
    last = games.tail(1)

    def command(starter):
        return game_table(pl.concat([games.head(-1), last.with_columns(home_starter=pl.lit(starter, pl.String))]))

    rotation = games.filter(home=last["home"][0])["home_starter"].unique()
    each = [command(starter)["command"][-1] for starter in rotation]
    assert abs(command(None)["command"][-1] - np.mean(each)) < np.ptp(each) / 6


def test_a_layoff_is_a_month_of_the_season_without_a_start(tmp_path):
    log = [game(str(date(year, 4, 1) + timedelta(day))) for year in (2030, 2031) for day in range(70)]
    for place in (10, 40, 69, 75, 106, 108):
        log[place].home = replace(log[place].home, pitcher=1)
    log[50].away = replace(log[50].away, pitcher=2)
    layoff = game_table(read_game_logs(write_log(tmp_path / "gl.txt", log)))["layoff"]
    assert {place: value for place, value in enumerate(layoff) if value} == {50: 1, 106: -1}


@given(st.floats(0, 1), st.floats(1, 30))
def test_the_favourite_never_has_the_lower_score(chance, total):
    home, away = projected_score(np.array(chance), np.array(total))
    assert (home - away) * (chance - 0.5) >= 0 and min(home, away) > 0
    assert home + away == pytest.approx(total)


def test_the_heuristic_and_the_run_error_by_hand():
    columns = dict.fromkeys(FEATURES, np.zeros(1)) | {"home_field": np.array([0.3]), "command": np.array([2.0])}
    assert heuristic(columns)[0] == pytest.approx(1 / (1 + math.exp(-(0.3 + 0.2 * 2) / 2)))
    assert heuristic(columns | {"park": np.array([0.9])})[0] == pytest.approx(1 / (1 + math.exp(-0.9 * 0.35)))
    facts = {"total": np.array([10.0, 10]), "home_score": np.array([7.5, 25]), "away_score": np.array([3.5, 5])}
    assert run_error.function(np.ones(2), np.array([0.6, 0.5]), facts) == pytest.approx([(4 + 1) / 2, 64 / 2])


def test_the_backtest_agrees_with_scikit_learn(log, games, cli):
    result = cli("baseball", "backtest", log, "--from", 2031, "--to", 2031, "--json").json
    table = game_table(games)
    season, earlier = table.filter(pl.col("date").dt.year() == 2031), table.filter(pl.col("date").dt.year() == 2030)
    chance, decided = chances(season, **result["seasons"][0]["params"]), (season["home_won"] != "void").to_numpy()
    won = season.filter(decided)["home_won"].cast(int)
    assert (result["games"], result["ties"], result["seasons"][0]["fitted_on"]) == (359, 1, 360)
    assert result["brier"] == pytest.approx(brier_score_loss(won, chance[decided]))
    projected = np.concatenate(projected_score(chance, season["total"].to_numpy()))
    scores = pl.concat([season["home_score"], season["away_score"]])
    assert result["runs_rmse"] == pytest.approx(root_mean_squared_error(scores, projected))
    home_rate = result["rivals"][0]
    assert home_rate["brier"] == pytest.approx(brier_score_loss(won, [earlier["home_won"].cast(int).mean()] * 359))
    assert 0 < home_rate["gain"]["low"] < home_rate["brier"] - result["brier"] < home_rate["gain"]["high"]
    assert "Retrosheet" in result["notice"] and "Retrosheet" in cli("baseball", "backtest", log).stdout


def test_a_seasons_parameters_come_from_earlier_seasons_only(tmp_path):
    games = league((2029, 2030, 2031), days=150)
    honest = backtest(write_log(tmp_path / "a.txt", games), first=2030)
    for one in games[600:]:
        one.home.score, one.away.score = one.away.score, one.home.score
    spoiled = backtest(write_log(tmp_path / "b.txt", games), first=2030)
    assert honest.seasons[0].params == spoiled.seasons[0].params
    assert honest.seasons[1].params != spoiled.seasons[1].params


def test_published_forecasts_are_matched_by_day_teams_and_order(tmp_path):
    log = [*league((2030,), 30), game(number=1), game(number=2, score=(1, 2)), game("2031-05-02", home="CLE")]
    log.append(game("2031-05-03"))
    theirs = pl.DataFrame(
        [
            ("2031-05-03", "Red Sox", "Yankees", 0, 0.0, 0),  # another winner
            ("2031-05-02", "Indians", "Yankees", 0, 0.7, 1),
            ("2031-05-02", "Isotopes", "Yankees", 0, 0.7, 1),
            ("2031-05-01", "Red Sox", "Yankees", 0, 0.2, 0),
            ("2031-05-01", "Red Sox", "Yankees", 1, 0.9, 1),
        ],
        ["date", "team1", "team2", "dh", "prob1", "prob1_outcome"],
        orient="row",
    )
    result = backtest(write_log(tmp_path / "gl.txt", log), fivethirtyeight=theirs)
    assert (result.rivals[-1].games, result.rivals[-1].brier) == (3, pytest.approx((0.09 + 0.04 + 0.01) / 3))
    assert [found.code for found in result.findings] == ["unmatched_teams", "forecasts_unmatched"]
    assert team_name(FRANCHISES["INDIANS"]) == "Guardians"
    with pytest.raises(WalkgateError, match="lacks dh, but FiveThirtyEight's forecasts have"):
        backtest(tmp_path / "gl.txt", fivethirtyeight=theirs.drop("dh"))


@pytest.mark.parametrize(
    ("years", "message"),
    [
        ({"first": 2031, "last": 2030}, "is after the last"),
        ({"last": 2040}, "no game of 2040, only of 2030, 2031"),
        ({"first": "2031"}, "must be a year"),
    ],
)
def test_seasons_that_cannot_be_scored(log, years, message):
    with pytest.raises(WalkgateError, match=message):
        backtest(log, **years)


def test_a_first_season_is_scored_cold_and_says_so(log):
    result = backtest(log, first=2030, last=2030)
    assert [found.code for found in result.findings] == ["cold_start"]
    assert [rival.name for rival in result.rivals] == ["plain Elo"]


def test_the_real_seasons_reach_fivethirtyeights_level(data):
    logs = data / "retrosheet" / "GL*"
    early = backtest(logs, first=2016, last=2019, fivethirtyeight=data / "fivethirtyeight_mlb.csv")
    # The closing line scores 0.2389: under that, something has leaked.
    assert 0.2389 < early.brier <= 0.2401 and early.runs_rmse <= 3.16
    assert early.rivals[-1].games > 9_680 and early.rivals[-1].brier == pytest.approx(0.24008, abs=5e-5)
    assert backtest(logs, first=2021, last=2023).brier <= 0.2407
