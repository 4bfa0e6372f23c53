"""Solvers for the collocation equations, whose weights are signed.

The unknowns lie in planes, one for each node of the first level, and a plane is coupled only to
those near it. The matrix is D - W, with D diagonal and W given as one block of rows for each plane.
"""

from __future__ import annotations

from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from rhs_fast._util.errors import ConvergenceError
from rhs_fast._util.memory import fits
from rhs_fast._util.types import Floats, Ints
from rhs_fast.chains import deadline
from rhs_fast.chains.settings import MULTIPLY

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_ITERATION_TERMS = 2500  # the work of iterating, in terms of a factoring for each entry of W
_ALWAYS_FACTORED = 6e10  # terms. Small planes make sweeps slow
_ROUNDS = 4  # of GMRES
_KRYLOV = 200  # vectors, before the one restart


class PlaneSystem:
    """Block LU where that is cheap, and otherwise GMRES with Gauss-Seidel sweeps by planes."""

    def __init__(self, blocks: list[csr_array], diagonal: Floats, bounds: Ints) -> None:
        self._blocks, self._diagonal = blocks, diagonal
        self._planes = [slice(*pair) for pair in pairwise(bounds.tolist())]
        # The columns that the rows of each plane reach, with those that LU fills in.
        first = [b.indices.min(initial=a) for b, a in zip(blocks, bounds[:-1], strict=True)]
        last = [b.indices.max(initial=a - 1) for b, a in zip(blocks, bounds[1:], strict=True)]
        self._lowest = np.searchsorted(bounds, first, "right") - 1
        self._lo, self._hi = bounds[self._lowest], np.maximum.accumulate(last) + 1
        rows = np.diff(bounds).astype(float)
        self._terms = rows @ ((bounds[1:] - self._lo) * (self._hi - bounds[:-1]))
        self._bytes = 8 * rows @ (self._hi - self._lo)
        self._pivots: list[Any] = []
        self._is_direct = False
        iterating = _ITERATION_TERMS * sum(block.nnz for block in blocks)
        if self._terms <= max(iterating, _ALWAYS_FACTORED) and fits(self._bytes):
            self._factor()
        else:
            self._pivots = [_lu(self._dense(k, plane)) for k, plane in enumerate(self._planes)]

    def solve(self, b: Floats) -> Floats:
        """(D - W)⁻¹ b, which is not finite if the matrix is singular."""
        if not b.any() or not np.isfinite(b).all():
            return b
        if not self._is_direct:
            if (x := self._iterate(b)) is not None:
                return x
            if not fits(self._bytes) or self._terms * MULTIPLY > deadline.seconds_left():
                raise ConvergenceError("its iteration stalls, and a factoring would not fit")
            self._factor()
        x = self._substitute(b)
        return x + self._substitute(self._residual(x, b))

    def _residual(self, x: Floats, b: Floats) -> Floats:
        return b - self._diagonal * x + np.concatenate([block @ x for block in self._blocks])

    def _dense(self, k: int, columns: slice) -> Floats:
        deadline.check()
        plane, rows = self._planes[k], -self._blocks[k][:, columns].toarray()
        np.fill_diagonal(rows[:, plane.start - columns.start :], self._diagonal[plane])
        return rows

    def _factor(self) -> None:
        """Rows are exchanged only within a plane. U has a unit diagonal."""
        self._is_direct, self._pivots = True, []
        self._lower: list[Floats] = []
        self._upper: list[Floats] = []
        for k, (plane, lo) in enumerate(zip(self._planes, self._lo, strict=True)):
            rows = self._dense(k, slice(lo, self._hi[k]))
            for j in range(self._lowest[k], k):
                a, b = self._planes[j].start - lo, self._planes[j].stop - lo
                rows[:, b : self._hi[j] - lo] -= rows[:, a:b] @ self._upper[j]
            lower, square, upper = np.split(rows, [plane.start - lo, plane.stop - lo], axis=1)
            self._pivots.append(_lu(square))
            self._lower.append(lower.copy())
            self._upper.append(self._divide(k, upper) if upper.size else upper.copy())

    def _divide(self, k: int, b: Floats) -> Floats:
        from scipy.linalg.lapack import dgetrs

        return dgetrs(*self._pivots[k], b)[0]

    def _substitute(self, b: Floats) -> Floats:
        x = b.copy()
        for k, plane in enumerate(self._planes):
            x[plane] = self._divide(k, x[plane] - self._lower[k] @ x[self._lo[k] : plane.start])
        for k, plane in reversed(list(enumerate(self._planes))):
            x[plane] -= self._upper[k] @ x[plane.stop : self._hi[k]]
        return x

    def _sweep(self, x: Floats, b: Floats) -> Floats:
        """From the last plane to the first, against the direction in which the target spreads."""
        deadline.check()
        x = x.copy()
        for k, plane in reversed(list(enumerate(self._planes))):
            x[plane] = 0
            x[plane] = self._divide(k, b[plane] + self._blocks[k] @ x)
        return x

    def _iterate(self, b: Floats) -> Floats | None:
        """Sweeps with signed weights can magnify an error, so GMRES is repeated on the true
        residual. A last solve of the first plane gives its small entries their digits."""
        from scipy.sparse.linalg import LinearOperator, gmres

        x = zero = np.zeros_like(b)
        operator = LinearOperator((len(b),) * 2, lambda v: v - self._sweep(v, zero), dtype=float)
        for _ in range(_ROUNDS):
            residual = self._sweep(zero, self._residual(x, b))
            step, stalled = gmres(operator, residual, rtol=1e-7, restart=_KRYLOV, maxiter=2)
            if stalled:
                break
            x = x + step
            if np.abs(step).max() <= 1e-3 * np.abs(x).max():
                first = self._planes[0]
                x[first] = 0
                x[first] = self._divide(0, b[first] + self._blocks[0] @ x)
                return x
        return None


def _lu(square: Floats) -> tuple[Floats, Ints]:
    from scipy.linalg.lapack import dgetrf

    return dgetrf(square)[:2]
