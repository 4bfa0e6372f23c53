"""The counts of every state of a lattice, as doubles, in bounded memory."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from rhs_fast._util.checks import frozen
from rhs_fast._util.types import Floats
from rhs_fast.populations.lattice import Lattice

CHUNK = 1 << 20  # counts in memory at a time
_KEPT = 1 << 18  # counts of a lattice that is remembered, since a sweep asks for it again and again


def in_chunks(lattice: Lattice) -> Iterable[tuple[slice, Floats]]:
    """Ranges of states in order, each with its rows of counts, which must not be changed."""
    size, step = lattice.size, max(1, CHUNK // lattice.n)
    if size * lattice.n <= _KEPT:
        return ((slice(None), _all_counts(lattice.n, lattice.r)),)
    ranges = (slice(first, min(first + step, size)) for first in range(0, size, step))
    return ((rows, lattice.states(rows.start, rows.stop).astype(np.float64)) for rows in ranges)


@lru_cache(maxsize=8)
def _all_counts(n: int, r: int) -> Floats:
    return frozen(Lattice(n, r).states().astype(np.float64))
