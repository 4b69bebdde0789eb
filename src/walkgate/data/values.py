"""What a single value means. Columns (`cells`) and live signals read values by the same rules."""

import math
import unicodedata
from typing import Any

EMPTY_WORDS = frozenset({"", "na", "n/a", "#n/a", "nan", "null"})
TRUTH_WORDS = {"true": 1.0, "false": 0.0}


def text_value(value: Any) -> str | None:
    """A value as a category or a key; None if it is empty. A whole number has no decimal point."""
    if value is None:
        return None
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str):
        return str(int(value)) if isinstance(value, float) and value.is_integer() else text_value(str(value))
    text = unicodedata.normalize("NFC", value.strip())
    return None if text.lower() in EMPTY_WORDS else text


def number_value(value: Any) -> float:
    """A value as a number; NaN if it is empty. Raises ValueError or TypeError if it is neither."""
    if isinstance(value, str):
        word = value.strip().lower()
        return math.nan if word in EMPTY_WORDS else TRUTH_WORDS[word] if word in TRUTH_WORDS else float(word)
    return math.nan if value is None else float(value)
