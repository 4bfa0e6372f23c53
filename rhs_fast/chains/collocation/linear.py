"""Solvers for the collocation equations, whose weights are signed.

The unknowns lie in planes, one for each node of the first level, and a plane is coupled only to
those near it. The matrix is D - W, with D diagonal and W given as one block of rows for each plane.
"""

from __future__ import annotations

from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from rhs_fast._util.memory import fits
from rhs_fast._util.types import Floats, Ints
from rhs_fast.chains import deadline

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_ITERATION_TERMS = 8000  # the work of iterating, in terms of a factoring for each entry of W
_KRYLOV = 300  # vectors


class PlaneSystem:
    """Banded LU where that is cheap, and otherwise GMRES with Gauss-Seidel sweeps by planes."""

    def __init__(self, blocks: list[csr_array], diagonal: Floats, bounds: Ints) -> None:
        self._blocks, self._diagonal = blocks, diagonal
        self._planes = [slice(*pair) for pair in pairwise(bounds.tolist())]
        below = above = 0
        for plane, block in zip(self._planes, blocks, strict=True):
            rows = np.flatnonzero(np.diff(block.indptr))
            first, last = (
                block.indices[block.indptr[rows]],
                block.indices[block.indptr[rows + 1] - 1],
            )
            below = max(below, int((plane.start + rows - first).max(initial=0)))
            above = max(above, int((last - plane.start - rows).max(initial=0)))
        self._reach, size = (below, above), len(diagonal)
        entries = sum(block.nnz for block in blocks)
        self._is_banded = size * below * above <= _ITERATION_TERMS * entries and fits(
            16 * size * (2 * below + above)
        )
        if self._is_banded:
            self._factor_band()
        else:
            self._factor_planes()

    def solve(self, b: Floats) -> Floats:
        """(D - W)⁻¹ b, which is not finite if the matrix is singular or GMRES stalls."""
        deadline.check()
        if not b.any():
            return b
        if not self._is_banded:
            return self._iterate(b)
        x = self._substitute(b)
        return x + self._substitute(b - self._multiply(x))

    def _multiply(self, x: Floats) -> Floats:
        return self._diagonal * x - np.concatenate([block @ x for block in self._blocks])

    def _factor_band(self) -> None:
        from scipy.linalg.lapack import dgbtrf

        below, above = self._reach
        band = np.zeros((2 * below + above + 1, len(self._diagonal)), order="F")
        band[below + above] = self._diagonal
        for plane, block in zip(self._planes, self._blocks, strict=True):
            rows = np.arange(plane.start, plane.stop).repeat(np.diff(block.indptr))
            band[below + above + rows - block.indices, block.indices] = -block.data
        self._band, self._pivots, _ = dgbtrf(band, below, above, overwrite_ab=True)

    def _substitute(self, b: Floats) -> Floats:
        from scipy.linalg.lapack import dgbtrs

        return dgbtrs(self._band, *self._reach, b, self._pivots)[0]

    def _factor_planes(self) -> None:
        from scipy.linalg.lapack import dgetrf

        self._factors = []
        for plane, block in zip(self._planes, self._blocks, strict=True):
            deadline.check()
            square = np.diag(self._diagonal[plane]) - block[:, plane].toarray()
            self._factors.append(dgetrf(square)[:2])

    def _sweep(self, x: Floats, b: Floats) -> Floats:
        """From the last plane to the first, against the direction in which the target spreads."""
        from scipy.linalg.lapack import dgetrs

        deadline.check()
        x = x.copy()
        for k, plane in reversed(list(enumerate(self._planes))):
            x[plane] = 0
            x[plane] = dgetrs(*self._factors[k], b[plane] + self._blocks[k] @ x)[0]
        return x

    def _iterate(self, b: Floats) -> Floats:
        """A last sweep gives the small entries, in the first planes, their relative accuracy."""
        from scipy.sparse.linalg import LinearOperator, gmres

        zero = np.zeros_like(b)
        operator = LinearOperator((len(b),) * 2, lambda x: x - self._sweep(x, zero), dtype=float)
        x, stalled = gmres(operator, self._sweep(zero, b), rtol=1e-11, restart=_KRYLOV, maxiter=2)
        return zero + np.nan if stalled else self._sweep(x, b)
