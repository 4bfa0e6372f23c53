"""Newton's method for G(x) = x, which finds unstable fixed points as readily as stable ones.

Each equation and unknown is scaled by its own size, so that rare types come out right relatively.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from rhs_fast._util.types import Floats
from rhs_fast._util.waiting import interruptibly
from rhs_fast.analysis.krylov import Krylov
from rhs_fast.analysis.local import EPSILON, FLOOR, Linearize, within_support
from rhs_fast.heuristics.base import Heuristic

LARGEST_DENSE = 64
_ITERATIONS = 60
_ACCEPTED = 1e-12  # the relative residual of a root, if rounding allows no better


def relative_step(push: Callable[[Any], Any], scale: Floats, residual: np.ndarray) -> np.ndarray:
    """The solution of (I - J) step = residual, found in units of `scale`. Its zeros stay put."""
    inverse = 1 / np.where(scale > FLOOR, scale, np.inf)
    r = residual * inverse
    if not r.any():
        return r
    if len(r) > LARGEST_DENSE and r.dtype.kind == "f":
        return scale * Krylov(lambda v: push(scale * v) * inverse, r, 1, 1e-6).solution()
    system = np.eye(len(r)) - (push(np.diag(scale)) * inverse).T
    if not np.isfinite(system).all():  # J has overflowed, so there is no step to take
        return np.full_like(r, np.nan)
    try:
        step = np.linalg.solve(system, r)
        if abs(step).max() < 1e5 * abs(r).max():
            return scale * step
    except np.linalg.LinAlgError:
        pass
    # Straight towards a continuum.
    return scale * interruptibly(np.linalg.lstsq, system, r, rcond=1e-14)[0]


def root_inside(G: Heuristic, x: Floats) -> Floats | None:
    """A fixed point in the simplex, by Newton's method from x, or None."""
    previous, outside = np.inf, 0
    for _ in range(_ITERATIONS):
        if not x.all():
            try:
                x = np.where(x > 0, x, G._evaluate(x / x.sum(), None))
            except ValueError:
                if G._is_linear:  # 0/0
                    return None
                raise
        x = x / x.sum()
        local = within_support(G, x)
        residual = local.value - x
        scale = np.maximum(x, local.value)
        error = (abs(residual) / np.maximum(scale, FLOOR / EPSILON)).max()
        if error < 4 * EPSILON or previous / 2 < error < _ACCEPTED:
            return x
        previous = error
        moved = x + relative_step(local.push, scale * (x > 0), residual)
        outside += (moved < -1e-6 * x).any()
        if outside > 10 or not np.isfinite(moved).all() or not (moved > 0).any():
            return None
        x = np.where(moved > 1e-9 * x, moved, 0)  # less than that is rounding: G refills it
    return None


def refined(G: Heuristic, form: Linearize, x: np.ndarray) -> np.ndarray | None:
    """An approximate root made exact, and real, or a population, if the exact one is."""
    size = abs(x).max()
    if abs(x.imag).max() < 1e-6 * size:
        if x.real.min() > -1e-6:
            inside = root_inside(G, np.where(x.real > 1e-12, x.real, 0))
            if inside is not None and abs(inside - x).max() < 1e-6:
                return inside
        real = root_anywhere(form, x.real)
        if real is not None and abs(real - x).max() < 1e-5 * size:
            return real
    root = root_anywhere(form, x.astype(complex))
    return root if root is not None and abs(root - x).max() < 1e-3 * size else None


def root_anywhere(form: Linearize, x: np.ndarray) -> np.ndarray | None:
    """A real or complex fixed point of an algebraic form, by Newton's method from x, or None."""
    best, least, previous = None, np.inf, np.inf
    for _ in range(_ITERATIONS):
        local = form(x)
        residual = local.value - x
        if not (np.isfinite(residual).all() and abs(x).max() < 1e15):
            break
        # An entry is known no better than the terms that cancel in it.
        scale = abs(x) + abs(local.value) + abs(local.push(np.diag(x))).sum(axis=0)
        error = (abs(residual) / np.maximum(scale, FLOOR)).max()
        overall = abs(residual).max() / scale.max()
        if overall < _ACCEPTED and error < least:
            best, least = x, error
        if error < 4 * EPSILON or (best is not None and error > previous / 2):
            break
        previous = error
        x = x + relative_step(local.push, np.maximum(scale, 1e-100), residual)
    return best
