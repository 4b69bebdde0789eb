"""Judging a trial's stored forecasts against today's labels."""

from dataclasses import replace

import msgspec
import numpy as np

from walkgate.core.arrays import Ints
from walkgate.core.findings import Finding, finding
from walkgate.models.forecasts import is_finite
from walkgate.models.segments import segment_masks
from walkgate.project.rows import ProjectRows
from walkgate.project.shelf import Shelf
from walkgate.stats.paired import Evidence, Pair, Rule, weigh
from walkgate.stats.units import MIN_UNITS
from walkgate.store.arrays import Paired
from walkgate.store.ledger import Ledger, Trial

FLAT_THRESHOLD = 0.005


def rule_of(trial: Trial) -> Rule:
    if trial.policy == "sequential":
        return Rule(
            trial.loss, trial.alpha, sequential=True, min_effect=trial.min_effect, judge_proven=trial.judge_proven
        )
    return Rule(trial.loss, min_effect=trial.min_effect)


def _pair(trial: Trial, paired: Paired, rows: ProjectRows, last_import: int) -> tuple[Pair, Ints]:
    position = rows.position[paired.row]
    counts = rows.data.settled[position] & (rows.labelled[position] <= last_import) & is_finite(paired.champion)
    if trial.policy != "sequential":
        counts &= rows.held_out[position]
    chosen = rows.data.select(()).take(position[counts])
    judge = chosen.judge if trial.policy == "sequential" else None
    return Pair(
        chosen.label, paired.champion[counts], paired.challenger[counts], chosen.timing, judge, chosen.facts
    ), position[counts]


def look(trial: Trial, paired: Paired, rows: ProjectRows, last_import: int) -> Evidence:
    """The evidence of the rows that had a label by `last_import`."""
    evidence = weigh(_pair(trial, paired, rows, last_import)[0], rule_of(trial))
    if trial.policy == "threshold":  # only `replay` uses it, to show what it costs
        return msgspec.structs.replace(evidence, verdict="promote" if evidence.gain >= FLAT_THRESHOLD else "undecided")
    return evidence


def harmed_segments(trial: Trial, paired: Paired, rows: ProjectRows) -> list[str]:
    """The segments in which the challenger is clearly worse, allowing for their number."""
    pair, position = _pair(trial, paired, rows, rows.last_import)
    masks = segment_masks(rows.data)
    rule = Rule(trial.loss, alpha=0.05 / max(len(masks), 1), min_effect=trial.min_effect)
    each = {name: weigh(replace(pair, judge=None).take(mask[position]), rule) for name, mask in masks.items()}
    return [
        f"{name} (gain {own.gain:+.4f}, upper bound {own.high:+.4f})"
        for name, own in each.items()
        if own.units >= MIN_UNITS and own.high < -own.min_effect
    ]


def changed_verdicts(
    ledger: Ledger, shelf: Shelf, rows: ProjectRows, corrected_in: int, *, old_too: bool
) -> list[Finding]:
    """Closed trials whose verdict the corrections up to import `corrected_in` have changed."""
    found = []
    for trial in ledger.trials:
        stands = trial.number == ledger.promoted_by
        decided = trial.closed is not None and trial.evidence.verdict != "undecided" and not trial.held_back
        if not (decided and trial.last_import < corrected_in and (stands or old_too)):
            continue
        now = look(trial, shelf.paired(trial.number, rows), rows, trial.last_import)
        if now.verdict != trial.evidence.verdict:
            champion, challenger = ledger.names(trial)
            message = (
                f"With corrected labels, trial {trial.number} ({challenger} against {champion}) says {now.verdict} instead "
                f"of {trial.evidence.verdict}: the gain is {now.gain:+.5f}, not {trial.evidence.gain:+.5f}."
            )
            if stands:
                fix = f"Run `walkgate rollback VERSION`, or keep it with `walkgate promote {ledger.name(trial.challenger)} --force`."
                found.append(finding("verdict_changed", message, fix))
            else:
                found.append(
                    finding("old_verdict_changed", message, "Nothing: the recipe is tried again on later rows.")
                )
    return found


def has_nan(paired: Paired) -> bool:
    return bool(np.any(is_finite(paired.champion) & ~is_finite(paired.challenger)))
