"""The global and local optima of a table of fitness, in index order."""

import numpy as np

from rhs_fast._util.checks import frozen
from rhs_fast._util.interrupts import row_slices
from rhs_fast._util.memory import require_memory
from rhs_fast._util.types import Bools, Floats, Ints

_SHORT_STRIDE = 256  # below this, NumPy's inner loops are too short unless a part is transposed


def optima(values: Floats) -> Ints:
    """The indices of the greatest entries."""
    return _listed(values == values.max(), "optima")


def peaks(values: Floats, cardinality: tuple[int, ...]) -> Ints:
    """The indices of the strings that are at least as fit as all their one-locus neighbours."""
    split, width = len(cardinality), 1
    while split and width < _SHORT_STRIDE:
        split, width = split - 1, width * cardinality[split - 1]
    is_peak = _unbeaten(values, cardinality[:split]).reshape(-1, width)
    for rows in row_slices(*is_peak.shape):
        last_loci_first = values.reshape(-1, width)[rows].T.ravel()
        is_peak[rows] &= _unbeaten(last_loci_first, cardinality[split:]).reshape(width, -1).T
    return _listed(is_peak, "peaks")


def _unbeaten(values: Floats, leading: tuple[int, ...]) -> Bools:
    """Whether no change at one of the leading loci, which have these sizes, improves an entry."""
    unbeaten, stride = np.ones(len(values), bool), len(values)
    for size in leading:
        stride //= size
        # The strings that differ only at this locus lie along the middle axis.
        lines, flags = values.reshape(-1, size, stride), unbeaten.reshape(-1, size, stride)
        for rows in row_slices(len(lines), size * stride):
            for columns in row_slices(stride, size):
                part = lines[rows, :, columns]
                rivals = part[:, ::-1] if size == 2 else part.max(axis=1, keepdims=True)
                flags[rows, :, columns] &= part >= rivals
    return unbeaten


def _listed(mask: Bools, what: str) -> Ints:
    count = int(np.count_nonzero(mask))
    require_memory(8 * count, f"a list of {count:,} {what}", "use a quotient")
    return frozen(np.flatnonzero(mask))
