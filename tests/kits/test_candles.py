from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from benchmarks.candles import simulate, with_pandas
from walkgate import Project, WalkgateError, check_lookahead
from walkgate.kits import candles
from walkgate.kits.candles.barriers import wins

BARS = simulate(500)


def build(bars=BARS, **settings):
    return candles.table(bars, **{"as_of": "now"} | settings)


def flat(*ranges, closes=None):
    """Hourly bars that close at 100, each with its (low, high)."""
    low, high = zip(*ranges, strict=True) if ranges else (closes, closes)
    hours = [datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=hour) for hour in range(len(low))]
    return pl.DataFrame({"timestamp": hours, "low": low, "high": high}, strict=False).with_columns(
        pl.Series(name, closes or [100] * len(low)) for name in ("open", "close")
    )


def test_agrees_with_the_reference_table(cli, data, tmp_path):
    report = cli("candles", "table", data / "btc_candles.csv", "--out", tmp_path / "out.csv", "--json").json
    reference = pl.read_csv(data / "btc_features.csv")
    ours = reference.select("timestamp").join(
        pl.read_csv(tmp_path / "out.csv", infer_schema_length=None), on="timestamp", maintain_order="left"
    )
    # The reference has six figures. Its last target rests on the unfinished bar, so here that one is pending.
    assert_frame_equal(ours.select(reference.columns)[:-1], reference[:-1], rel_tol=1e-5, abs_tol=1e-9)
    assert ours["target"][-1] is None
    assert (report["rows"], report["pending"], report["unfinished_bars"]) == (17_519, 24, 1)


@pytest.mark.parametrize("minutes", [60, 15])
def test_agrees_with_plain_pandas(minutes):
    bars = simulate(20_000, minutes=minutes)
    theirs = pl.from_pandas(with_pandas(bars.to_pandas(), 60 // minutes))
    assert_frame_equal(build(bars).table[700:], theirs[700:], check_dtypes=False, rel_tol=1e-7)


def test_rsi_starts_from_a_plain_mean_as_wilder_does():
    change = BARS["close"].diff().to_numpy()
    gain, loss = np.maximum(change[1:15], 0).mean(), np.maximum(-change[1:15], 0).mean()
    after = (13 * gain + max(change[15], 0)) / (13 * loss + max(-change[15], 0))
    assert build().table["rsi_14"][13:16].to_list() == pytest.approx(
        [None, 100 - 100 / (1 + gain / loss), 100 - 100 / (1 + after)]
    )


@pytest.mark.parametrize(
    ("later", "buy", "sell", "either"),
    [
        ([(99, 102), (90, 100)], 1, 0, 1),
        ([(98, 101), (100, 110)], 0, 1, 1),
        ([(98, 102), (100, 110)], 0, 0, 0),
        ([(99, 101), (99, 101), (100, 110)], 0, 0, 0),
        ([(99, 105)], None, None, None),
    ],
)
def test_the_first_barrier_decides(later, buy, sell, either):
    bars = flat((50, 150), *later)
    assert [build(bars, horizon="2h", side=side).table["target"][0] for side in ("buy", "sell", "either")] == [
        buy,
        sell,
        either,
    ]


def test_an_unresolved_label_is_pending():
    result = build(flat(closes=[10, 11, 12, 11]), horizon="1h")
    assert (result.table["target"].to_list(), result.base_rate, result.pending) == ([1, 1, 0, None], 2 / 3, 1)


@given(st.integers(0, 1000), st.integers(1, 70), st.sampled_from([0.005, 0.02]), st.sampled_from([0.01, 0.03]))
def test_barriers_match_a_walk_bar_by_bar(seed, steps, barrier, stop):
    close, high, low = simulate(90, seed).select("close", "high", "low").to_numpy().T

    def walk(row, sign):
        for later in range(row + 1, min(row + steps + 1, len(close))):
            moves = [sign * (extreme[later] / close[row] - 1) for extreme in (high, low)]
            if min(moves) <= -stop or max(moves) >= barrier:
                return min(moves) > -stop
        return False

    for side, sign in (("buy", 1), ("sell", -1)):
        assert wins(close, high, low, side, barrier, stop, steps).tolist() == [walk(row, sign) for row in range(90)]


def test_a_gap_empties_what_it_touches_and_changes_nothing_else():
    result, whole = build(pl.concat([BARS[:250], BARS[252:]])), build().table
    assert (result.missing_bars, result.unknown, result.pending) == (2, 24, 24)
    both = result.table.join(whole, on="timestamp")
    for name, emptied in {
        "target": 24,
        "returns_last_24h": 2,
        "volatility_24h": 24,
        "range_position_24h": 23,
        "volume_ratio_24h": 167,
    }.items():
        assert both[name].null_count() - both[f"{name}_right"].null_count() == emptied
        assert (both[name] - both[f"{name}_right"]).abs().max() < 1e-12
    assert result.findings[0].code == "missing_bars"


def test_the_clock_stops_while_a_market_is_closed():
    stretched = BARS.with_columns(pl.col("timestamp") - pl.duration(days=(499 - pl.int_range(500)) // 7))
    ours = build(stretched, gaps="closed").table
    assert_frame_equal(ours.drop("timestamp", "known_at"), build().table.drop("timestamp", "known_at"))
    assert ours["known_at"].equals(ours["timestamp"].shift(-24), check_names=False)


def test_an_unfinished_bar_is_left_out():
    assert [build(as_of=as_of).rows for as_of in (None, "2025-12-31T23:59Z", "2026-01-01")] == [499, 499, 500]
    assert build(as_of="2030-01-01", clock=lambda: datetime(2025, 12, 31, 22, 30, tzinfo=UTC)).rows == 498


def many():
    parts = {"ETH": simulate(400, 1), "BTC": pl.concat([BARS[:250], BARS[252:]]), "NEW": simulate(9, 2)}
    return parts, pl.concat(bars.with_columns(symbol=pl.lit(name)) for name, bars in parts.items())


def test_symbols_do_not_touch_whatever_the_row_order():
    parts, bars = many()
    together = build(pl.concat([bars, bars[:3]]).sample(fraction=1, shuffle=True, seed=0), as_of=None)
    for name, own in parts.items():
        assert_frame_equal(together.table.filter(symbol=name).drop("symbol", "bar_id"), build(own, as_of=None).table)
    assert "repeated_bars" in {found.code for found in together.findings}


@pytest.mark.parametrize("bars", [BARS, many()[1]], ids=["one", "many"])
def test_only_the_target_looks_ahead(bars):
    keys = ["timestamp", *{"symbol"} & set(bars.columns)]

    def features(rows):
        built = build(rows, interval="1h").table.with_columns(pl.col("timestamp") - timedelta(hours=1))
        return rows.select(keys).join(built, on=keys, how="left", maintain_order="left")

    found = check_lookahead(features, bars, time="timestamp", checks=12)
    assert found.columns == ("target",)
    assert set(build().features) < set(found.checked)


@pytest.mark.parametrize("bars", [BARS, many()[1]], ids=["one", "many"])
def test_the_table_imports_and_pending_rows_settle_later(bars, tmp_path):
    first = build(bars, as_of="2025-12-31", out=tmp_path / "first.csv")
    project = Project.create(tmp_path / "project", first.out, **first.roles)
    later = build(bars, out=tmp_path / "later.csv")
    imported = project.add(later.out)
    assert (imported.added, imported.updated) == (later.rows - first.rows, first.pending)


def test_daily_bars_leave_out_what_they_cannot_give():
    result = build(simulate(60, minutes=1440).drop("volume"), horizon="5d")
    assert result.findings[0].columns == ("returns_last_1h", "volatility_24h", "volume_ratio_24h")


def test_a_price_and_a_volume_that_stop_moving_give_no_nan_or_noise():
    still = pl.int_range(500) >= 200
    bars = BARS.with_columns(
        pl.when(still).then(1000.0).otherwise(name).alias(name) for name in ("open", "high", "low", "close")
    )
    last = build(bars.with_columns(volume=pl.when(still).then(0).otherwise("volume"))).table.row(-1, named=True)
    assert (last["volatility_24h"], last["volume_ratio_24h"], last["range_position_24h"]) == (
        pytest.approx(0, abs=1e-9),
        None,
        None,
    )
    assert build(flat(closes=[5] * 20)).table["rsi_14"][-1] == 50


def changed(name, value):
    return BARS.with_columns(BARS[name].clone().scatter(6, value))


@pytest.mark.parametrize(
    ("said", "bars", "settings"),
    [
        ("Row 7 .*between the bar's low and high", changed("close", 1.0), {}),
        ("Row 7 .*above 0", changed("low", 0.0), {}),
        ("Row 7 .*other prices", changed("high", None), {}),
        ("Row 7 .*from 0 up", changed("volume", -1.0), {}),
        ("Row 7 .*another bar opens then", changed("timestamp", BARS["timestamp"][5]), {}),
        ("Row 7 .*whole number of bars", changed("timestamp", BARS["timestamp"][6] + timedelta(minutes=5)), {}),
        ("no column 'high'", BARS.drop("high"), {}),
        ("Say which", BARS.with_columns(date=pl.col("timestamp")), {}),
        ("too few bars", BARS[:1], {}),
        ("No finished bar", BARS, {"as_of": "2020-01-01"}),
        ("its % sign", BARS, {"barrier": 2}),
        ("its % sign", BARS, {"stop": "0.5"}),
        ("whole number of the 1h bars", BARS, {"horizon": "90m"}),
        ("no side 'long'", BARS, {"side": "long"}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_names_its_cause(said, bars, settings):
    with pytest.raises(WalkgateError, match=said):
        build(bars, **settings)


def test_serial_dates_are_refused_but_real_times_in_1970_are_not():
    hours = pl.int_range(500)
    assert build(BARS.with_columns(timestamp=pl.from_epoch(hours * 3600).dt.to_string("iso"))).rows == 500
    with pytest.raises(WalkgateError, match="serial number"):
        build(BARS.with_columns(timestamp=45_000 + hours / 24))


def test_the_command_prints_the_roles(cli, tmp_path):
    BARS.rename(str.title).write_csv(tmp_path / "bars.csv")
    assert (
        "--label target --known-at known_at" in cli("candles", "table", tmp_path / "bars.csv", "--side", "sell").stdout
    )


def test_a_symbol_is_one_in_any_case():
    spelled = BARS.with_columns(symbol=pl.Series(["btc", "BTC "] * 250))
    assert_frame_equal(build(spelled).table, build(BARS.with_columns(symbol=pl.lit("BTC"))).table)
