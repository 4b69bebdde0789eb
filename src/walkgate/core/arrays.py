"""Names for the array types that the layers pass around."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Rows = Ints | Bools
"""A choice of rows: positions or a mask."""


def per_group(reduce: np.ufunc, values: Ints, group: Ints | None) -> Ints:
    """For each row, `np.minimum` or `np.maximum` of `values` over the row's group."""
    if group is None or not len(group):
        return values
    extreme = np.empty(int(group.max()) + 1, dtype=np.int64)
    extreme[group] = values
    reduce.at(extreme, group, values)
    return extreme[group]
