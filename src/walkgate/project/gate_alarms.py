"""Checks for a live gate that has quietly stopped working."""

from datetime import datetime

import polars as pl

from walkgate.core.durations import DAY, to_datetime, to_instant
from walkgate.core.errors import InputError, listed
from walkgate.core.findings import Finding, finding
from walkgate.live import verdict as verdicts
from walkgate.live.journal import LossTally
from walkgate.live.log import DecisionLog
from walkgate.live.shipping import Spool
from walkgate.project.shadowing import verdict
from walkgate.project.snapshot import Snapshot

_LOSS_REMEMBERED = 7 * DAY
_RECENT = 1_000
_SHIPPED_WITHIN = 60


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
    recent = log.last_written(_RECENT, one_day=True)["missing"]
    if (share := int((recent != "[]").sum()) / max(len(recent), 1)) > 0.01:
        names = recent.str.json_decode(pl.List(pl.String)).explode().drop_nulls().unique().sort().to_list()
        message = f"{share:.0%} of the latest decisions lacked features: {listed(names)}."
        fix = "Run `walkgate skew`, and make the bot pass every feature."
        found.append(finding("features_missing", message, fix, names))
    if view.enforcement.mode == "enforce":
        try:
            earned = verdict(view, log)
        except InputError:
            return [*found, verdicts.unproven(view.ledger)]
        found += [one for one in earned.findings if one.severity == "alarm"]
        if earned.champion_verdict != "enforce" and not view.is_proven:
            found.append(verdicts.unproven(view.ledger))
    return found
