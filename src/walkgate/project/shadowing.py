"""The project's rows beside the decision log, for skew and the verdict."""

from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import replace

from walkgate.core.durations import Duration, parse_duration
from walkgate.core.errors import InputError
from walkgate.core.findings import finding, worst_first
from walkgate.data.cells import as_number, as_text
from walkgate.data.load import VOID
from walkgate.data.table import Table, read_table
from walkgate.live import skew as skews
from walkgate.live import verdict as verdicts
from walkgate.live.log import DecisionLog
from walkgate.live.matched import Trades
from walkgate.live.outcomes import last_decisions
from walkgate.live.served import Served
from walkgate.live.serving import gate_output
from walkgate.live.skew_cost import COSTED_ROWS
from walkgate.project.importing import user_columns
from walkgate.project.snapshot import Snapshot
from walkgate.store.row_log import ROW
from walkgate.store.versions import Version

SKEW_WINDOW = "7d"


def _keys(view: Snapshot) -> pl.Series | None:
    """In the order of the project's Dataset."""
    name = view.config.data.key or view.config.data.id
    return as_text(view.frame[name]).gather(view.rows.data.row) if name and name in view.frame.columns else None


def _within(view: Snapshot) -> int:
    return parse_duration(view.config.gate.match_within, "match_within")


def skew(view: Snapshot, log: DecisionLog, source: Any = None, window: Duration = SKEW_WINDOW) -> skews.Skew:
    version, _ = view.serving()
    if version is None:
        raise InputError("There is no model to compare with. Run `walkgate retrain`.")
    encoder, segment = version.model.encoder, view.config.data.segment
    if source is None:
        served = Served.from_log(log, parse_duration(window, "window", positive=True), encoder, segment)
    else:
        table = read_table(source, [*encoder.names, *filter(None, [segment])], keep_blank_rows=True)
        served = Served.from_table(table, encoder, segment)
    if served is None:
        return skews.nothing_served(version)
    data = view.rows.data.select(encoder.names)
    trained = np.flatnonzero(view.rows.trains & (data.time <= version.manifest.newest_row))
    return skews.skew(
        version,
        served,
        data.take(trained if served.span else trained[-COSTED_ROWS:]),
        _differences(view, log, version, served),
    )


def _differences(view: Snapshot, log: DecisionLog, version: Version, served: Served) -> dict[str, float]:
    """For each feature, the share of settled trades whose imported value is not the one that their decision saw."""
    data, keys = view.rows.data, _keys(view)
    if served.entries is None or keys is None:
        return {}
    trades = pl.DataFrame({"trade": np.arange(len(data)), "key": keys, "time": data.time})
    trades = trades.filter(data.settled & (data.time >= served.entries["at"][0]))
    sampled = served.entries.select("id").with_row_index("place")
    joined = last_decisions(log, trades, _within(view)).join(sampled, on="id")
    if joined.height < 10:
        return {}
    encoder = version.model.encoder
    live, imported = (
        encoder.encode(served.columns)[joined["place"].to_numpy()],
        encoder.encode(data.take(joined["trade"].to_numpy()).columns),
    )
    # Rounding in an export, or a price that moved since the last logged poll, is no fault.
    spreads = [np.nan_to_num(version.manifest.profile[name].deviation) for name in encoder.names]
    alike = np.isclose(live, imported, rtol=0, atol=0.1 * np.array(spreads) + 1e-9, equal_nan=True)
    return dict(zip(encoder.names, (1 - alike.mean(axis=0)).tolist(), strict=True))


def verdict(view: Snapshot, log: DecisionLog, value: str | None = None) -> verdicts.Verdict:
    names, keys, order = [value] if value else view.config.data.value, _keys(view), view.rows.data.row
    if keys is None:
        raise InputError(
            "Outcomes are joined to decisions by `key` or `id`, and the rows have neither. Set `key` under [data]."
        )
    if not names:
        raise InputError("A verdict needs what each trade was worth. Give --value COL, or set `value` under [data].")
    table = Table(
        view.frame.select(pl.selectors.by_name(user_columns(view.frame))), view.frame[ROW] + 1, "the project's rows"
    )
    values = {name: as_number(table, name).to_numpy()[order] for name in names}
    trades = Trades(view.rows.data, keys, view.frame[VOID].to_numpy()[order], values)
    output = gate_output(view.config.gate, view.origin.target)
    result = verdicts.verdict(log, trades, view.ledger, _within(view), output, view.to_prove)
    losing = [one for one in result.values if one.verdict == "stay_in_shadow"]
    if not losing or view.enforcement.mode != "enforce":
        return result
    alarm = finding(
        "gate_losing", f"The gate is enforcing, and does not pay. {losing[0].reason}", "Run `walkgate mode shadow`."
    )
    return replace(result, findings=worst_first([alarm, *result.findings]))
