"""mode: shadow at once, and enforce only when it has been earned."""

from datetime import datetime

from walkgate.core.errors import BusyError, InputError, listed, unknown
from walkgate.live import verdict as verdicts
from walkgate.live.log import DecisionLog
from walkgate.project import results
from walkgate.project.results import Event
from walkgate.project.shadowing import SKEW_WINDOW, skew, verdict
from walkgate.project.snapshot import Snapshot
from walkgate.store import documents
from walkgate.store.ledger import Enforcement

_SKEW_WINDOWS = (SKEW_WINDOW, "30d", "365d")
"""A bot with few signals needs a longer one."""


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
    for window in _SKEW_WINDOWS:
        checked = skew(view, log, window=window)
        if {one.code for one in checked.findings} != {"not_checked"}:
            break
    if not checked.clean:
        obstacles.append(f"the skew audit is not clean: {checked.reason}")
    if view.ledger.validated is None:
        obstacles.append(
            "the champion was set by hand, and no retrain has validated it since. Lift any pin, and retrain."
        )
    elif not view.ledger.validated.beats_base_rate:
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
        record = Enforcement("enforce") if obstacles else Enforcement("enforce", *view.to_prove)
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
