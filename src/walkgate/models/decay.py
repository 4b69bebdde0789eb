"""Time decay: recent rows weigh more."""

import numpy as np

from walkgate.core.arrays import Floats, Ints

NEGLIGIBLE = 1e-4
"""Rows that weigh less than this share of the newest row are left out of a fit."""


def decay_weights(time: Ints, decay_time: float) -> Floats:
    """exp(-age / decay_time), with age counted from the newest row."""
    return np.asarray(np.exp((time - time.max()) / decay_time))


def effective_rows(weights: Floats) -> float:
    """Kish's effective sample size."""
    return float(weights.sum() ** 2 / (weights**2).sum())
