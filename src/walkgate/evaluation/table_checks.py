"""Findings about a table itself, before any model."""

import unicodedata
from collections import Counter
from collections.abc import Collection

import numpy as np

from walkgate.core.errors import InputError, listed
from walkgate.core.findings import Finding, finding
from walkgate.data.cells import is_time_like
from walkgate.data.load import Loaded
from walkgate.data.times import as_instants


def table_findings(loaded: Loaded) -> list[Finding]:
    alike = (similar_categories(name, loaded.data.columns[name].categories or ()) for name in loaded.features)
    return [*_repeats(loaded), *_time_columns(loaded), *filter(None, alike)]


def similar_categories(name: str, categories: Collection[str]) -> Finding | None:
    spellings = Counter(map(_loosely, categories))
    if not (alike := [category for category in categories if spellings[_loosely(category)] > 1]):
        return None
    message = f"{name} has categories that differ only in case, width or a full stop: {listed(map(repr, alike), 6)}."
    return finding("similar_categories", message, "If they are the same, spell them alike.", [name])


def _loosely(category: str) -> str:
    return unicodedata.normalize("NFKC", category).casefold().rstrip(".")


def _repeats(loaded: Loaded) -> list[Finding]:
    roles, frame = loaded.roles, loaded.frame
    if frame[roles.time].n_unique() == frame.height:
        return []
    content = frame.drop(roles.id) if roles.id and roles.id not in (roles.group, roles.time) else frame
    if not (repeats := frame.height - len(np.unique(content.hash_rows().to_numpy()))):
        return []
    message = f"{repeats:,} of {frame.height:,} rows repeat another row, which flatters a shuffled split."
    return [finding("repeated_rows", message, "Remove them if they are an accident, such as a join on too few keys.")]


def _time_columns(loaded: Loaded) -> list[Finding]:
    roles, table, found = loaded.roles, loaded.table, []
    for column in table.frame.get_columns() if not roles.features else ():
        if column.name in (*roles.named, *loaded.features) or not is_time_like(column):
            continue
        try:
            later = (
                as_instants(table, column.name, roles.timezone, roles.date_order) > loaded.frame[roles.time]
            ).mean()
        except InputError:
            later = 0.0
        message, fix = f"{column.name} holds times, so it is not a feature.", "To use it, derive a number from it."
        if isinstance(later, float) and later > 0.5:
            message += f" It is later than {roles.time}, so it may not be known when the prediction is due."
            fix = "If it is when the label was known, make it `known_at`."
        found.append(finding("time_column", message, fix, [column.name]))
    return found
