"""A short cut to the end of a linear flow from the uniform population, by Lanczos's method.

With symmetric mutation M and selection weights F, A = MF is symmetric in the product uᵀFv. Then m
steps do the work of about m² generations. Each entry of the result is right only absolutely, so the
flow itself must finish the work.
"""

from __future__ import annotations

import math

import numpy as np

from rhs_fast._util.memory import fits
from rhs_fast._util.types import Floats
from rhs_fast.analysis.flow.local import EPSILON
from rhs_fast.heuristics.base import Heuristic

_MOST_STEPS = 300
_MOST_ENTRIES = 1 << 27  # of the basis


def near_limit(G: Heuristic, uniform: Floats) -> Floats:
    """A population with the same limit as the uniform one, and as a rule far nearer to it."""
    from scipy.linalg import eigh_tridiagonal

    weights, steps = G.rhs_algebra.linear_weights(), min(_MOST_STEPS, G.n, _MOST_ENTRIES // G.n)
    if weights is None or steps < 16 or not fits(8 * G.n * (steps + 16)):
        return uniform
    local, weights = G.rhs_linearize(uniform), weights / weights.max()
    weighed = weights * uniform
    basis = np.empty((steps + 1, G.n))  # few rows are ever written
    basis[0] = uniform / (norm := math.sqrt(uniform @ weighed))
    diagonal, beside = np.zeros((2, steps + 1))
    check = 8
    for m in range(1, steps + 1):
        # After the first, each vector has no weight in all, so J acts on it as A does.
        v = local.jvp(basis[m - 1]) if m > 1 else local.value / norm
        if m > 1:
            v -= beside[m - 1] * basis[m - 2]
        if m == 3 and abs(v @ (weights * basis[m - 2])) > 1e-9:
            return uniform  # A is not symmetric
        diagonal[m - 1] = v @ weighed / norm
        v -= diagonal[m - 1] * basis[m - 1]
        beside[m] = norm = math.sqrt(v @ np.multiply(weights, v, out=weighed))
        if m in (check, steps) or norm < 1e-14:
            T, check = (diagonal[:m], beside[1:m]), m + max(4, m // 8)
            top, vectors = eigh_tridiagonal(*T, False, "i", (m - 1, m - 1))
            if norm * abs(vectors[-1, 0]) < EPSILON or norm < 1e-14:
                break
        np.multiply(v, 1 / norm, out=basis[m])
    if eigh_tridiagonal(*T, True, "i", (0, 0))[0] < -top[0] / 2:
        return uniform  # the flow may cycle
    x = vectors[:, 0] @ basis[:m]
    # A rare type is refilled far sooner than rounding error in it would die away.
    x = abs(x)
    x[x < 16 * EPSILON * x.max()] = 1e-280
    return x / x.sum()
