"""Whether rounding could have moved the fixed point of a linear heuristic.

At a fixed point x, Q_ij = A_ij x_j / (λ x_i) is the chance that a member of type i has a parent of
type j. If the line of ancestors of every type meets one type k within T generations on average, a
relative residual ρ moves no entry of x by more than about 2ρT relatively. Where Qᵗ(i, k) ≥ α for
all i, T is at most t / α (Doeblin's condition). Two peaks that hardly exchange mass fail it.
"""

from __future__ import annotations

import numpy as np

from rhs_fast._util.types import Floats
from rhs_fast.analysis.lineage import vertex
from rhs_fast.heuristics.base import Heuristic

_LONGEST_TIME = 1e7
_TIME_PER_TYPE = 1e3  # a well-mixed line of ancestors needs n generations to meet a given type
_SMALLEST = 1e-280  # rarer types may have parents that underflow


def is_well_conditioned(G: Heuristic, x: Floats, generations: float) -> bool:
    """Whether following the lines of ancestors for so many generations proves that T is small."""
    live = x > _SMALLEST
    if np.count_nonzero(live) == 1:
        return True
    fertility = G._fertility()
    if fertility is None:
        fertility = G.matrix().T @ np.ones(G.n)
    fertility = fertility / fertility.max()
    local, longest = G._linearize(x), max(_LONGEST_TIME, _TIME_PER_TYPE * G.n)
    # x * value is the law of a random member's ancestor, t generations back.
    value, t = np.ones(G.n), 0
    with np.errstate(all="ignore"):
        fertility /= (fertility * x).sum()
        while t < generations:
            for _ in range(steps := max(t, 16)):
                value = np.maximum(local.pull(value) + fertility, 0)
                value /= (value * x).sum()
            t += steps
            if not np.isfinite(value).all():
                return False
            k = int((x * value).argmax())
            descendants = G.iterate(vertex(G.n, k), t)
            if x[k] * value[k] * (descendants[live] / x[live]).min() * longest >= t:
                return True
    return False
