"""A short cut to the end of a linear flow from the uniform population, by Lanczos's method.

With symmetric mutation M and fertilities F, A = MF is symmetric in the product uᵀFv. Then m steps
do the work of about m² generations. Each entry of the result is right only absolutely, so the flow
itself must finish the work.
"""

from __future__ import annotations

import math
from itertools import chain

import numpy as np

from rhs_fast._core.analysis.arnoldi import add_multiple, inner
from rhs_fast._util.memory import fits
from rhs_fast._util.types import Floats
from rhs_fast.analysis.stability.local import EPSILON
from rhs_fast.heuristics.base import Heuristic

_MOST_STEPS = 300
_BLOCK = 1 << 20
_MOST_ENTRIES = 1 << 27  # of the basis


def near_limit(G: Heuristic, uniform: Floats) -> Floats:
    """A population with the same limit as the uniform one, and as a rule far nearer to it."""
    from scipy.linalg import eigh_tridiagonal

    fertility, steps = G._fertility(), min(_MOST_STEPS, G.n, _MOST_ENTRIES // G.n)
    if fertility is None or steps < 16 or not fits(8 * G.n * (steps + 16)):
        return uniform
    local, fertility = G._linearize(uniform), fertility / fertility.max()
    weighed = fertility * uniform
    basis = [uniform / (norm := math.sqrt(inner(uniform, weighed)))]
    diagonal, beside = np.zeros((2, steps + 1))
    # Vectors allocated one by one would go back to the system, and fault in anew at each call.
    room = chain.from_iterable(np.empty((max(_BLOCK // G.n, 1), G.n)) for _ in range(steps))
    check = 8
    for m in range(1, steps + 1):
        # After the first, each vector has no fertility in all, so J acts on it as A does.
        v = (
            add_multiple(local.jvp(basis[-1]), -beside[m - 1], basis[-2])
            if m > 1
            else local.value / norm
        )
        if m == 3 and abs(inner(v, fertility * basis[-2])) > 1e-9:
            return uniform  # A is not symmetric
        diagonal[m - 1] = inner(v, weighed) / norm
        v = add_multiple(v, -diagonal[m - 1], basis[-1])
        beside[m] = norm = math.sqrt(inner(v, np.multiply(fertility, v, out=weighed)))
        if m in (check, steps) or norm < 1e-14:
            T, check = (diagonal[:m], beside[1:m]), m + max(4, m // 8)
            top, vectors = eigh_tridiagonal(*T, False, "i", (m - 1, m - 1))
            if norm * abs(vectors[-1, 0]) < EPSILON or norm < 1e-14:
                break
        basis.append(np.multiply(v, 1 / norm, out=next(room)))
    if eigh_tridiagonal(*T, True, "i", (0, 0))[0] < -top[0] / 2:
        return uniform  # the flow may cycle
    x = np.zeros(G.n)
    for coordinate, v in zip(vectors[:, 0], basis, strict=False):
        add_multiple(x, coordinate, v)
    # A rare type is refilled far sooner than rounding error in it would die away.
    x = abs(x)
    x[x < 16 * EPSILON * x.max()] = 1e-280
    return x / x.sum()
