import io
import shlex
import statistics

import numpy as np
import polars as pl
import pytest
from scipy import stats

from benchmarks.markets import simulate, with_pandas
from walkgate import Project, WalkgateError, check_lookahead
from walkgate.kits import markets
from walkgate.kits.markets import closes


def csv(text):
    """A table of text. A bare clock time is on 1 July 2026."""
    frame = pl.read_csv(io.StringIO("\n".join(text.split())), infer_schema=False)
    return frame.with_columns(pl.col("^.*_at$").str.replace(r"^(\d\d:\d\d)$", "2026-07-01T${1}Z"))


TRADES = "event,outcome,placed_at,price g,A,12:00,2.10"
QUOTES = "event,outcome,quoted_at,price g,A,18:55,1.80 g,B,18:55,2.10"
RESULTS = "event,winner,starts_at,settled_at g,A,19:00,22:00"
FAIR = 2.1 / 3.9


def label(trades=TRADES, quotes=QUOTES, results=RESULTS, **settings):
    return markets.label(csv(trades), csv(quotes), csv(results), **{"as_of": "2026-08-01"} | settings)


def column(name, *tables, **settings):
    return label(*tables, **settings).table[name].to_list()


def codes(result):
    return {found.code for found in result.findings}


def test_the_close_is_before_the_start_and_a_missing_one_is_not_zero():
    result = label(
        f"{TRADES} h,C,12:00,1.90",
        f"{QUOTES} g,A,19:20,1.20 g,B,19:20,5.00 g,A,19:00,1.50 g,B,19:00,2.60 g,A,11:00,2.10 g,B,11:00,1.80",
        f"{RESULTS} h,C,19:00,22:00",
    )
    first, second = result.table.to_dicts()
    assert (first["clv_return_raw"], first["clv_return"]) == pytest.approx((0.1667, 0.1308), abs=5e-5)
    assert (second["clv"], second["beat_close"], second["close_status"]) == (None, None, "no_quote")
    assert (result.with_close, result.coverage, result.clv.estimate) == (1, 0.5, pytest.approx(FAIR - 1 / 2.1))
    assert "missing_closes" in codes(result)


@pytest.mark.parametrize(
    "trade", ["side,price g,12:00,no,0.30", "outcome,price g,12:00,NO,0.30", "side,price g,12:00,sell,0.70"]
)
@pytest.mark.parametrize("result", ["winner,starts_at,settled_at g,No", "result,starts_at,settled_at g,0"])
def test_no_closes_at_one_minus_yes(trade, result):
    tables = f"event,placed_at,{trade}", "event,quoted_at,price g,18:00,0.60", f"event,{result},19:00,22:00"
    row = label(*tables).table.row(0, named=True)
    assert (row["close_prob"], row["clv"], row["profit"], row["won"]) == pytest.approx((0.4, 0.1, 0.7, 1))


BOOKS = """event,book,outcome,quoted_at,price g,Sharp,A,18:59,1.80 g,Sharp,B,18:59,2.10 g,b,A,18:00,1.95 g,b,B,18:00,1.95
g,c,A,18:30,1.25 g,c,B,18:30,4.00 g,half,A,18:59,9.00"""


def test_a_book_or_the_median_of_whole_markets():
    assert column("close_prob", TRADES, BOOKS) == pytest.approx([FAIR])
    assert column("close_books", TRADES, BOOKS) == [3]
    assert column("close_prob", TRADES, BOOKS, book="B") == [0.5]
    assert column("close_prob", TRADES, BOOKS, max_age="45m") == pytest.approx([(FAIR + 4 / 5.25) / 2])
    assert column("close_prob", TRADES, BOOKS, book="half", margin="none") == pytest.approx([1 / 9])
    shin = markets.odds([1.25, 4.0], margin="shin").prices[0].fair
    assert column("close_prob", TRADES, BOOKS, book="c", margin="shin") == pytest.approx([shin])


@pytest.mark.parametrize(
    ("status", "changes"),
    [
        ("incomplete", {"quotes": BOOKS, "book": "half"}),
        ("incomplete", {"quotes": "event,outcome,quoted_at,price g,A,18:55,2.6 g,B,18:55,2.9"}),
        ("stale", {"max_age": "1m"}),
        ("in_play", {"trades": TRADES.replace("12:00", "19:00")}),
        ("not_started", {"as_of": "2026-07-01T18:58Z"}),
        ("no_start", {"results": RESULTS.replace("19:00", "")}),
        ("no_quote", {"quotes": "event,outcome,quoted_at,price"}),
    ],
)
def test_each_cause_of_a_missing_close_is_counted(status, changes):
    result = label(**changes)
    assert (result.without_close[status], result.with_close, result.table["clv"][0]) == (1, 0, None)


def test_a_result_is_pending_until_it_was_known():
    assert label(as_of="2026-07-01T21:00Z").table.select("result", "profit", "label", "known_at").row(0) == (
        "pending",
        *[None] * 3,
    )


def test_a_moved_start_is_taken_from_the_newest_quote():
    quotes = """event,outcome,quoted_at,starts_at,price g,A,17:00,18:00,1.5 g,B,17:00,18:00,2.6
    g,A,18:55,19:00,1.80 g,B,18:55,19:00,2.10 g,A,19:30,19:00,1.1 g,B,19:30,19:00,7.0"""
    assert column("close_prob", TRADES, quotes, "event,winner,settled_at g,A,22:00") == pytest.approx([FAIR])


@pytest.mark.parametrize(
    "odd_one", ["A,18:55,2.5 g,x,B,18:55,2.6 g,x,Draw,18:55,4.0", "A,18:55,1.5 g,x,B,18:55,2.6 g,x,Bee,18:00,2.6"]
)
def test_a_book_with_other_outcomes_is_left_out(odd_one):
    two_way = " ".join(f"g,{book},A,18:55,1.80 g,{book},B,18:55,2.10" for book in "yz")
    table = label(
        TRADES, f"event,book,outcome,quoted_at,price {two_way} g,x,{odd_one}", SCORES.replace("5,3", "3,3"), ties="push"
    ).table
    assert table.select("close_prob", "close_books", "result").row(0) == (pytest.approx(FAIR), 2, "push")


def test_spellings_of_one_name_are_one_series():
    quotes = csv(f"{QUOTES} g,a,18:00,1.5 g,b,18:00,2.6").with_columns(event=pl.Series(["g\xa0", "g ", "g", "g"]))
    assert markets.label(csv(TRADES), quotes, csv(RESULTS)).table["close_prob"][0] == pytest.approx(FAIR)


def test_voids_pushes_and_splits_are_counted_never_zeroed():
    outcomes = ["A", "B", "void", "Push", "50-50", ""]
    trades = "event,outcome,placed_at,price " + " ".join(f"{n},A,12:00,0.40" for n in range(7))
    results = "event,winner,starts_at,settled_at " + " ".join(f"{n},{w},19:00,22:00" for n, w in enumerate(outcomes))
    result = label(trades, QUOTES, results, fee=0.01)
    assert result.results == {"win": 1, "loss": 1, "void": 1, "push": 1, "50-50": 1, "pending": 2}
    assert result.table["profit"].to_list() == [0.59, -0.41, None, None, 0.09, None, None]
    assert result.table["won_after_costs"].to_list() == [1, 0, *[None] * 5]
    assert result.table["label"].to_list() == ["1", "0", "void", "void", "void", None, None]
    assert "no_result" in codes(result)


def test_costs():
    contract = "event,outcome,placed_at,price,shares,fee_rate g,A,12:00,0.50,100, g,A,12:00,0.50,100,0.03"
    assert column("fees", contract, fee_rate=0.05) == [1.25, 0.75]
    assert column("fees", contract, fee_rate=0.25, fee_exponent=2, trade_fee=1)[0] == 2.5625
    assert column("profit", contract, slippage=0.01, fee=0.02)[0] == pytest.approx(47)
    staked = "event,outcome,placed_at,price,stake g,A,12:00,+150,10 g,B,12:00,-200,10"
    assert label(staked).table.select("profit", "roi").to_numpy() == pytest.approx(np.array([[15, 1.5], [-10, -1]]))
    thin = label("event,outcome,placed_at,price g,A,12:00,0.99", fee=0.01).table
    assert thin.select("won", "won_after_costs", "profit").row(0) == (1, 0, 0)


SCORES = "event,home,away,home_score,away_score,starts_at,settled_at g,A,B,5,3,19:00,22:00"
LINES = """event,market,outcome,point,quoted_at,price g,spreads,A,-1.5,12:00,1.9 g,spreads,B,1.5,12:00,1.9
g,spreads,A,-2,18:55,1.80 g,spreads,B,2,18:55,2.10 g,spreads,A,2,18:55,1.25 g,spreads,B,-2,18:55,4.0
g,totals,Over,8.5,18:55,2.10 g,totals,Under,8.5,18:55,1.80"""


def test_scores_settle_spreads_and_totals_and_a_moved_line_has_no_close():
    bets = [
        "spreads,A,-1.5",
        "spreads,A,-2",
        "spreads,B,-2",
        "totals,Under,8.5",
        "totals,Over,8.5",
        "h2h,B,",
        "h2h,Draw,",
    ]
    trades = "event,market,outcome,point,placed_at,price " + " ".join(f"g,{bet},12:00,1.9" for bet in bets)
    table = label(trades, LINES, SCORES).table
    assert table["result"].to_list() == ["win", "push", "loss", "win", "loss", "loss", "loss"]
    assert table["close_prob"].to_list() == pytest.approx([None, FAIR, 1.25 / 5.25, FAIR, 1 - FAIR, None, None])


def test_a_tie_is_never_guessed():
    tied = SCORES.replace("5,3", "3,3")
    with pytest.raises(WalkgateError, match="Set `ties`"):
        label(results=tied)
    assert [column("result", results=tied, ties=rule) for rule in ("push", "lose")] == [["push"], ["loss"]]
    assert column("result", TRADES, f"{QUOTES} g,Draw,18:55,9.0", tied, ties="push") == ["loss"]


@pytest.mark.parametrize(
    ("said", "changes"),
    [
        ("Row 1 of the results: 'winner' holds 'Aces'", {"results": RESULTS.replace(",A,", ",Aces,")}),
        ("Row 1 of the trades: 'outcome' holds 'Aces'", {"trades": TRADES.replace(",A,", ",Aces,")}),
        ("neither side", {"trades": TRADES.replace(",A,", ",Aces,"), "results": SCORES}),
        ("Row 2 of the results.*another way", {"results": f"{RESULTS} g,B,19:00,22:00"}),
        ("Row 3 of the quotes.*ambiguous", {"quotes": f"{QUOTES} g,A,18:55,1.85"}),
        ("Row 3 of the quotes.*above 1", {"quotes": f"{QUOTES} g,A,10:00,0.85"}),
        ("several markets", {"quotes": LINES}),
        ("No table has a `starts_at`", {"results": "event,winner,settled_at g,A,22:00"}),
        ("settle_after", {"results": "event,winner,starts_at g,A,19:00"}),
        ("before its starts_at", {"results": RESULTS.replace("22:00", "18:00")}),
        ("does not say who won", {"results": "event,starts_at g,19:00"}),
        ("--column price=NAME", {"trades": TRADES.replace("price", "odds")}),
        ("no column 'odds'", {"columns": {"price": "odds"}}),
        ("Did you mean 'price'", {"columns": {"prise": "price"}}),
        ("a side is one of", {"trades": "event,side,placed_at,price g,home,12:00,2.1"}),
        ("winner alone", {"trades": "event,outcome,point,placed_at,price g,A,-1.5,12:00,2.1"}),
        ("quarter line", {"trades": "event,outcome,point,placed_at,price g,A,-0.25,12:00,2.1", "results": SCORES}),
        ("share a unit", {"trades": "event,outcome,placed_at,price,stake g,A,12:00,2.1,5 g,A,12:00,2.1,"}),
        ("has that id", {"trades": "trade_id,event,outcome,placed_at,price 1,g,A,12:00,2.1 1,g,A,12:00,2.1"}),
        ("Did you mean 'sharp'", {"quotes": BOOKS, "book": "shrap"}),
        ("'starts_at' of the results have none", {"results": RESULTS.replace("19:00", "2026-07-01T19:00")}),
        ("no column 'outcome'", {"trades": "event,placed_at,price g,12:00,2.1", "quotes": "event,quoted_at,price"}),
        ("serial number", {"trades": TRADES.replace("12:00", "46204.5")}),
        ("slippage is -1", {"slippage": -1}),
        ("must rise", {"edge_buckets": [0.1, 0]}),
    ],
)
def test_bad_input_names_its_cause(said, changes):
    with pytest.raises(WalkgateError, match=said):
        label(**changes)


def test_repeats_and_a_pending_row_beside_the_final_one_do_no_harm():
    result = label(TRADES, f"{QUOTES} g,A,18:55,1.80", f"{RESULTS} g,,19:00, g,A,19:00,23:00")
    assert result.table.select("close_prob", "result", pl.col("known_at").dt.hour()).rows() == [
        (pytest.approx(FAIR), "win", 22)
    ]


def test_a_quote_older_than_the_trade_is_flagged():
    assert "early_closes" in codes(label(TRADES.replace("12:00", "18:56")))
    assert "early_closes" not in codes(label())


def test_a_winner_that_nothing_else_names_is_flagged():
    assert "winner_unchecked" in codes(
        label(quotes="event,outcome,quoted_at,price", results=RESULTS.replace(",A,", ",Aces,"))
    )
    assert "winner_unchecked" not in codes(label(results=RESULTS.replace(",A,", ",B,")))


def test_a_local_start_keeps_in_play_quotes_out():
    local = "event,winner,starts_at,settled_at g,A,2026-07-01T21:00,2026-07-01T23:59"
    quotes = f"{QUOTES} g,A,19:20,1.20 g,B,19:20,5.00"
    assert column("close_prob", TRADES, quotes, local, timezone="Europe/Paris") == pytest.approx([FAIR])


def test_rebuilds_the_real_signals_from_their_raw_parts(data):
    signals, hour = pl.read_csv(data / "mlb_signals.csv", try_parse_dates=True), pl.duration(hours=1)
    trades = signals.select("placed_at", "fair_prob", event="game_id", outcome="team", price="entry_price")
    games = (
        signals.unique("game_id").rename({"game_id": "event"}).with_columns(starts_at=pl.col("placed_at") + 6 * hour)
    )
    sides = (("team", pl.col("close_price")), ("opponent", 1 - pl.col("close_price")))
    quotes = pl.concat(
        games.select("event", outcome=side, quoted_at=pl.col("starts_at") - hour, price=1 / (1.03 * chance))
        for side, chance in sides
    )
    results = games.select("event", "starts_at", "settled_at", winner=pl.when(won=1).then("team").otherwise("opponent"))
    ours = markets.label(trades, quotes, results, fee=0.01).table
    for name in ("clv", "edge", "profit", "won"):
        assert (ours[name] - signals[name]).abs().max() < 2e-4
        assert not ours[name].has_nulls()


def test_beat_close_is_known_at_the_start():
    table = label(label="beat_close", results="event,winner,starts_at g,B,19:00", settle_after="3h").table
    assert table.select("label", pl.col("known_at", "settled_at").dt.hour()).row(0) == ("1", 19, 22)


@pytest.fixture(scope="module")
def season():
    return simulate(events=300, trades_each=4)


def test_agrees_with_plain_pandas_in_any_row_order(season):
    trades, quotes, results = season
    ours = markets.label(
        trades, quotes.sample(fraction=1, shuffle=True, seed=0), results.reverse(), fee=0.01, segment="sport"
    )
    theirs, by_sport, by_edge = with_pandas(*(table.to_pandas() for table in season))
    for name in ("clv", "clv_return", "profit", "beat_close", "won_after_costs"):
        assert ours.table[name].to_numpy() == pytest.approx(theirs[name].to_numpy(), abs=1e-9)
    assert {one.name: one.clv.estimate for one in ours.segments} == pytest.approx(by_sport["mean"].to_dict())
    assert [one.trades for one in ours.edge_buckets] == by_edge["count"].tolist()
    assert [one.clv.estimate for one in ours.edge_buckets] == pytest.approx(by_edge["mean"].tolist())


def test_the_interval_counts_days_and_not_copies_of_a_trade():
    prices = [0.40, 0.52, 0.43, 0.50, 0.38, 0.55, 0.47, 0.51, 0.41, 0.49, 0.44, 0.53, 0.39, 0.5]
    days = pl.DataFrame({"event": range(14), "price": prices, "day": np.arange(14) * 86400 + 1_700_000_000})
    quotes, results = (
        days.select("event", quoted_at=pl.col("day") + 50, price=0.5),
        days.select("event", starts_at=pl.col("day") + 60, winner=None),
    )
    clv = markets.label(pl.concat([days.rename({"day": "placed_at"})] * 50), quotes, results).clv
    low, high = stats.t.interval(0.95, 13, 0.5 - statistics.mean(prices), stats.sem(prices))
    assert (clv.units, clv.low + clv.high) == pytest.approx((14, low + high))
    assert 0.999 < (clv.high - clv.low) / (high - low) < 1.2


def test_no_feature_depends_on_quotes_or_results(season):
    trades, quotes, results = season
    joined = trades.join(results, on="event").with_columns(drift=pl.col("price") / 1000, upset=pl.col("trade_id") % 2)
    sides = quotes.group_by("event").agg(one=pl.col("outcome").min(), other=pl.col("outcome").max())

    def labelled(rows):
        ended = rows.unique("event", keep="first").join(sides, on="event")
        ended = ended.with_columns(winner=pl.when(upset=1).then("one").otherwise("other")).select(results.columns)
        moved = quotes.with_columns(pl.col("price") + rows["drift"].sum() / 1e3)
        return markets.label(rows.select(trades.columns), moved, ended, segment="sport")

    whole = labelled(joined)
    hidden = {name for role in ("exclude", "value") for name in whole.roles[role]} | {"label", "upset"}
    found = check_lookahead(
        lambda rows: labelled(rows).table,
        joined,
        time="placed_at",
        outcomes=["upset", "drift"],
        known_at="settled_at",
        checks=3,
    )
    assert {"clv", "won"} <= set(found.columns) <= hidden
    assert {"entry_prob", "edge"} <= set(found.checked) - hidden


def test_the_printed_command_runs_and_the_output_imports(cli, season, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trades, quotes, results = season
    trades.rename({"event": "game", "price": "odds"}).with_columns(paper=pl.col("trade_id") % 4 == 0).write_csv("t.csv")
    quotes.write_parquet("q.parquet")
    results.with_columns(winner=pl.when(pl.int_range(pl.len()) < 5).then(pl.lit("void")).otherwise("winner")).write_csv(
        "r.csv"
    )
    command = shlex.split(
        "markets label t.csv --quotes q.parquet --results r.csv --column event=game --column trades.price=odds"
    )
    printed = cli(*command, "--segment", "sport", "--out", "out.csv").stdout
    audit = cli(
        *shlex.split(printed[printed.index("walkgate audit") :].replace("\\\n", ""))[1:],
        "--model",
        "logistic",
        "--json",
    ).json
    assert audit["verdict"] != "leak_suspected"
    assert {one["name"] for one in audit["features"]} == {"outcome", "sport", "fair_prob", "entry_prob", "edge"}

    report = cli(*command, "--json").json
    assert report["results"]["void"] == audit["void"] > 0
    written = pl.read_csv("out.csv", infer_schema_length=None)
    assert (report["paper"], report["paper_profit"]) == (300, pytest.approx(written.filter("paper")["profit"].sum()))
    project = Project.create("project", "out.csv", **report["roles"])
    assert (project.imported.added, project.add("out.csv").unchanged) == (1200, 1200)
    assert "overwritten" in cli(*command, "--out", "t.csv", status=2).stderr


def test_headers_with_spaces_or_capitals_are_not_passed_over():
    trades = csv("event,outcome,placed_at,price,fee_rate,SPORT g,A,12:00,0.50,0.05,chess")
    trades = trades.rename({"fee_rate": "Fee Rate", "placed_at": "placed-at"})
    result = markets.label(trades, csv(QUOTES), csv(RESULTS), segment="sport")
    assert (result.table["fees"][0], result.segments[0].name, result.roles["time"]) == (0.0125, "chess", "placed-at")


def test_segments_are_in_order_and_an_empty_one_is_last():
    trades = "event,outcome,placed_at,price,sport " + " ".join(f"g,A,12:00,2.1,{name}" for name in ("z", "", "a", "z"))
    segments = label(trades, segment="sport").segments
    assert [(one.name, one.trades) for one in segments] == [("a", 1), ("z", 2), ("(none)", 1)]


def test_a_file_that_a_glob_read_is_not_overwritten(tmp_path):
    csv(TRADES).write_csv(tmp_path / "trades1.csv")
    with pytest.raises(WalkgateError, match="overwritten"):
        markets.label(tmp_path / "trades*.csv", csv(QUOTES), csv(RESULTS), out=tmp_path / "trades1.csv")


def test_a_bad_time_among_repeats_names_its_own_row():
    with pytest.raises(WalkgateError, match=r"Row 4 of the quotes.*'soon' \(1 more"):
        label(quotes=f"{QUOTES} g,C,18:55,9.5 g,A,soon,1.5 g,B,soon,2.5")


def test_a_level_spread_has_a_close():
    quotes = "event,outcome,point,quoted_at,price g,A,0,18:55,1.80 g,B,-0,18:55,2.10"
    trades = "event,outcome,point,placed_at,price g,A,-0,12:00,2.1 g,B,0,12:00,2.1"
    assert column("close_prob", trades, quotes, SCORES) == pytest.approx([FAIR, 1 - FAIR])


def test_the_close_does_not_depend_on_where_the_quotes_are_cut(season, monkeypatch):
    whole = markets.label(*season).table
    monkeypatch.setattr(closes, "_CACHED_ROWS", 777)
    assert markets.label(*season).table.equals(whole)


@pytest.mark.parametrize("quotes", [QUOTES, "event,outcome,quoted_at,price g,A,18:55,0.55 g,B,18:55,0.45"])
def test_quotes_are_not_taken_for_cents_because_the_trades_are(quotes):
    trades = TRADES.replace("2.10", "40")
    with pytest.raises(WalkgateError, match="Set `quote_format`"):
        label(trades, quotes, odds_format="cents")
    assert column("clv", trades, QUOTES.replace("1.80", "55").replace("2.10", "45"), odds_format="cents") == [0.15]
