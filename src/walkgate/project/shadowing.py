"""The project's side of the live gate: skew, the verdict and the mode."""

from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from walkgate.core.durations import DAY, Duration, parse_duration, to_datetime, to_instant
from walkgate.core.errors import BusyError, InputError, listed, unknown
from walkgate.core.findings import Finding, finding
from walkgate.data.cells import as_number, as_text
from walkgate.data.load import VOID
from walkgate.data.table import Table, read_table
from walkgate.live import skew as skews
from walkgate.live import verdict as verdicts
from walkgate.live.journal import LossTally
from walkgate.live.log import DecisionLog
from walkgate.live.outcomes import last_decisions
from walkgate.live.served import Served
from walkgate.live.serving import gate_output
from walkgate.live.shipping import Spool
from walkgate.project import results
from walkgate.project.importing import user_columns
from walkgate.project.results import Event
from walkgate.project.snapshot import Snapshot
from walkgate.store import documents
from walkgate.store.ledger import Enforcement
from walkgate.store.row_log import ROW
from walkgate.store.versions import Version

SKEW_WINDOW = "7d"
_LOSS_REMEMBERED = 7 * DAY
_RECENT = 1_000
_SHIPPED_WITHIN = 60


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
        data.take(trained if served.span else trained[-skews.COSTED_ROWS :]),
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
    trades = verdicts.Trades(view.rows.data, keys, view.frame[VOID].to_numpy()[order], values)
    return verdicts.verdict(log, trades, view.ledger, _within(view), gate_output(view.config.gate, view.origin.target))


def _obstacles(view: Snapshot, log: DecisionLog) -> list[str]:
    """Why enforcing has not been earned."""
    obstacles = []
    try:
        earned = verdict(view, log)
        if earned.verdict != "enforce":
            obstacles.append(f"the verdict is {earned.verdict}: {earned.reason}")
        elif earned.champion_verdict != "enforce":
            obstacles.append(verdicts.unproven(view.ledger).message)
        elif against := [one.value for one in earned.values if one.verdict == "stay_in_shadow"]:
            obstacles.append(f"on {listed(against)} the verdict is stay_in_shadow.")
    except InputError as error:
        obstacles.append(f"there is no verdict: {error}")
    if not (checked := skew(view, log)).clean:
        obstacles.append(f"the skew audit is not clean: {checked.reason}")
    if not (view.ledger.validated and view.ledger.validated.beats_base_rate):
        obstacles.append("the champion's validated loss does not beat the base rate's.")
    return obstacles


def set_mode(view: Snapshot, log: DecisionLog, mode: str, force: bool, now: datetime) -> results.ModeChange:
    if mode not in ("shadow", "enforce"):
        raise unknown("mode", mode, ("shadow", "enforce"))
    record, reason = Enforcement(), "The gate allows every signal, and logs what it would have done."
    if mode == "enforce":
        if view.ledger.champion is None:
            raise InputError(
                "There is no champion, and a candidate serves in shadow only. Run `walkgate retrain` until one passes."
            )
        obstacles = _obstacles(view, log)
        numbered = " ".join(f"({number}) {obstacle}" for number, obstacle in enumerate(obstacles, 1))
        if obstacles and not force:
            raise InputError(
                f"The gate has not earned enforcing: {numbered} Stay in shadow, or add --force, which is recorded."
            )
        record = Enforcement("enforce", None if obstacles else view.ledger.champion.id)
        reason = (
            f"The gate was forced to block, although: {numbered}"
            if obstacles
            else "The gate has earned it, and now blocks."
        )
    with view.database.transaction(writes=True) as connection:
        if not documents.swap(
            connection, "enforcement", documents.read(connection, "enforcement", Enforcement)[1], record
        ):
            raise BusyError("The mode changed at the same moment. Run this again.")
        documents.add_event(connection, Event(record.mode, reason, now, results.serving(view.ledger)))
    return results.ModeChange(record.mode, mode == "enforce" and record.proven is None, reason)


def live_findings(view: Snapshot, log: DecisionLog, now: datetime) -> list[Finding]:
    found = []
    lost, when = LossTally(log.folder.parent).read()
    if lost and to_instant(now) - when < _LOSS_REMEMBERED:
        message = f"{lost:,} decisions could not be logged, the last on {to_datetime(when):%Y-%m-%d at %H:%M} UTC."
        found.append(
            finding(
                "decisions_unlogged", message, "Free disk space, and check the permissions of the decisions folder."
            )
        )
    if view.database.shared and (waiting := Spool(log.folder.parent).waiting(_SHIPPED_WITHIN)):
        message = (
            f"Decisions in {listed(path.name for path in waiting)} have not left this host, so no other sees them."
        )
        found.append(finding("decisions_unshipped", message, "Run `walkgate rotate` here, which sends them."))
    if (newest := next(log.days(newest_first=True), None)) is not None:
        recent = newest["missing"].tail(_RECENT)
        if (share := int((recent != "[]").sum()) / len(recent)) > 0.01:
            names = recent.str.json_decode(pl.List(pl.String)).explode().drop_nulls().unique().sort().to_list()
            message = f"{share:.0%} of the latest decisions lacked features: {listed(names)}."
            found.append(
                finding("features_missing", message, "Run `walkgate skew`, and make the bot pass every feature.", names)
            )
    if view.enforcement.mode == "enforce":
        try:
            earned = verdict(view, log)
        except InputError:
            return [*found, verdicts.unproven(view.ledger)]
        found += [one for one in earned.findings if one.code == "survivors_only"]
        if earned.champion_verdict != "enforce" and view.enforcement.proven != getattr(
            view.ledger.champion, "id", None
        ):
            found.append(verdicts.unproven(view.ledger))
    return found
