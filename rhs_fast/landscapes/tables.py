"""The global and local optima of a table of fitness, in index order."""

import numpy as np

from rhs_fast._util.checks import frozen
from rhs_fast._util.interrupts import row_slices
from rhs_fast._util.memory import require_memory
from rhs_fast._util.types import Bools, Floats, Ints

_SHORT_STRIDE = 64  # below this, NumPy's inner loops are too short unless a part is transposed


def optima(values: Floats) -> Ints:
    """The indices of the greatest entries."""
    return _listed(values == values.max(), "optima")


def peaks(values: Floats, cardinality: tuple[int, ...]) -> Ints:
    """The indices of the strings that are at least as fit as all their one-locus neighbours."""
    is_peak, stride = np.ones(len(values), bool), len(values)
    for size in cardinality:
        stride //= size
        # The strings that differ only at this locus lie along the middle axis.
        lines, flags = values.reshape(-1, size, stride), is_peak.reshape(-1, size, stride)
        for rows in row_slices(len(lines), size * stride):
            for columns in row_slices(stride, size):
                part, kept = lines[rows, :, columns], flags[rows, :, columns]
                if stride < _SHORT_STRIDE:
                    part, kept = part.T.copy(), kept.T
                kept &= part == part.max(axis=1, keepdims=True)
    return _listed(is_peak, "peaks")


def _listed(mask: Bools, what: str) -> Ints:
    count = int(np.count_nonzero(mask))
    require_memory(8 * count, f"a list of {count:,} {what}", "use a quotient")
    return frozen(np.flatnonzero(mask))
