"""How far apart two rows must be before their labels stop resembling each other."""

import numpy as np

from walkgate.core.arrays import Floats, Ints

_OVERLAP = 0.3
_FADED = 0.1
_INTERLEAVED_SERIES = 32


def dependence_length(time: Ints, label: Floats, group: Ints | None = None) -> int:
    """The duration over which labels overlap, or 0 if they do not. Rows are in time order."""
    if group is not None:  # rows of one group resemble each other anyway, and are kept together
        firsts = np.sort(np.unique(group, return_index=True)[1])
        time, label = time[firsts], label[firsts]
    moments, at = np.unique(time, return_inverse=True)
    count = len(moments)
    if count < 50 or not label.var():
        return 0
    means = np.bincount(at, weights=label - label.mean()) / np.bincount(at)
    power = np.abs(np.fft.rfft(means, 1 << (2 * count).bit_length())) ** 2
    # Against the variance of rows, not of means: a slowly drifting base rate is no overlap.
    correlation = np.fft.irfft(power)[1 : count // 10 + 1] / (count * label.var())
    peak = int(np.argmax(correlation[:_INTERLEAVED_SERIES]))
    if correlation[peak] < max(_OVERLAP, 4 / np.sqrt(count)):
        return 0
    series = correlation[peak :: peak + 1]
    faded = np.flatnonzero(series < _FADED)
    lag = (peak + 1) * (int(faded[0]) + 1 if len(faded) else len(series))
    # The last fifth or so of an overlap hides under the threshold.
    return int(1.25 * np.median(moments[lag:] - moments[:-lag]))
