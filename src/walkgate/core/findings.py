"""Findings: things that the user should know. docs/findings.md explains each code."""

from collections.abc import Iterable
from typing import Literal

from walkgate.core.results import Result

Severity = Literal["note", "warning", "alarm"]

_CODES: dict[Severity, str] = {
    "note": """
        cuts_moved short_history time_column new_column backfilled_rows labels_corrected pinned
        trial_resting holdout_policy not_checked submodel_rejected
    """,
    "warning": """
        leak_suspected repeated_rows unstable_folds fold_skipped no_horizon overlapping_labels few_units
        worse_than_base_rate placebo_skill lookahead missing_predictions absent_columns unseen_categories
        similar_categories no_champion challenger_below_floor segment_harmed library_changed old_verdict_changed trial_starved
        feature_shifted seen_in_training unproven_champion decisions_unshipped
    """,
    "alarm": """
        nan_predictions floor_failed fit_failed version_damaged holdout_stalled identical_report stale_rows
        stale_labels champion_old live_score_low verdict_changed champion_uses_excluded code_changed
        features_missing decisions_unlogged survivors_only gate_losing far_future_row
    """,
}
SEVERITIES: dict[str, Severity] = {code: severity for severity, codes in _CODES.items() for code in codes.split()}


class Finding(Result, frozen=True):
    code: str
    severity: Severity
    message: str
    fix: str
    columns: tuple[str, ...] = ()


def finding(code: str, message: str, fix: str, columns: Iterable[str] = ()) -> Finding:
    return Finding(code, SEVERITIES[code], message, fix, tuple(columns))


def worst_first(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Alarms, then warnings, then notes, each finding once."""
    order = list(_CODES)
    return tuple(sorted(dict.fromkeys(findings), key=lambda found: -order.index(found.severity)))
