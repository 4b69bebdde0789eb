"""Per-row losses. A prediction is a number a row, or for several classes a row of probabilities."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from walkgate.core.arrays import Floats

LOG_LOSS_CLIP = 0.001

Loss = Mapping[str, float]
"""The weight of each named loss in a composite."""


def outcomes(label: Floats, prediction: Floats) -> Floats:
    """The label in the shape of the prediction: one-hot for several classes."""
    if prediction.ndim == 1:
        return label
    return np.asarray(label[:, None] == np.arange(prediction.shape[1]), dtype=np.float64)


def residuals(label: Floats, prediction: Floats) -> Floats:
    """Label minus prediction; for several classes, that of the first."""
    difference = outcomes(label, prediction) - prediction
    return difference if difference.ndim == 1 else difference[:, 0]


def _squared(label: Floats, prediction: Floats) -> Floats:
    squares = (outcomes(label, prediction) - prediction) ** 2
    return squares if squares.ndim == 1 else squares.sum(axis=1)


def _logarithmic(label: Floats, prediction: Floats) -> Floats:
    if prediction.ndim == 1:
        given = np.where(label == 1, prediction, 1 - prediction)
    else:
        given = (outcomes(label, prediction) * prediction).sum(axis=1)
    return np.asarray(-np.log(np.clip(given, LOG_LOSS_CLIP, 1 - LOG_LOSS_CLIP)))


class _Definition(NamedTuple):
    of_rows: Callable[[Floats, Floats], Floats]
    bounded: bool
    """Losses on probabilities have a worst case; losses on numbers do not."""


LOSSES = {
    "brier": _Definition(_squared, bounded=True),
    "log_loss": _Definition(_logarithmic, bounded=True),
    "squared_error": _Definition(_squared, bounded=False),
    "absolute_error": _Definition(lambda label, prediction: np.abs(label - prediction), bounded=False),
}


def row_losses(loss: Loss, label: Floats, prediction: Floats) -> Floats:
    return np.asarray(sum(weight * LOSSES[name].of_rows(label, prediction) for name, weight in loss.items()))


def worst_loss(loss: Loss, prediction: Floats) -> float | None:
    """The loss of being sure and wrong, or None where there is no limit."""
    if not all(LOSSES[name].bounded for name in loss):
        return None
    sure = np.ones(1) if prediction.ndim == 1 else np.eye(prediction.shape[1])[1:2]
    return float(row_losses(loss, np.zeros(1), sure)[0])
