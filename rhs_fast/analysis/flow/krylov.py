"""Linear systems and geometric sums of a matrix S that is known only by its products.

Arnoldi's method gives an orthonormal basis V of r, Sr, S²r, ..., and a small Hessenberg matrix H
that stands for S on it. A function of S, applied to r, is then nearly that function of H.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from rhs_fast._util.memory import fits, require_memory
from rhs_fast._util.types import Bools, Floats

_LARGEST_BASIS = 96


def _basis_size(n: int) -> int:
    """The most vectors of n entries that a basis may hold."""
    require_memory(8 * n * 24, f"solving for {n:,} types", "use a quotient")
    size = min(n, _LARGEST_BASIS)
    while size > 16 and not fits(8 * n * (size + 16)):
        size = max(size * 2 // 3, 16)
    return size


def resolvent(S: Callable[[Floats], Floats], r: Floats, tolerance: float) -> tuple[Floats, bool]:
    """u with (1 - S) u ≈ r, by one cycle of GMRES, and whether it met the relative tolerance."""
    from scipy.sparse.linalg import LinearOperator, gmres

    system = LinearOperator((len(r), len(r)), lambda v: v - S(v), dtype=float)
    with np.errstate(all="ignore"):  # the caller sees an overflow in the result
        u, failure = gmres(system, r, rtol=tolerance, restart=_basis_size(len(r)), maxiter=1)
    return u, not failure


class Krylov:
    """A basis large enough to solve (shift - S) u = r with a residual of `tolerance` times r's."""

    def __init__(
        self, S: Callable[[Floats], Floats], r: Floats, shift: float, tolerance: float
    ) -> None:
        self.norm, self.tolerance, size = math.sqrt(r @ r), tolerance, _basis_size(len(r))
        V, H = np.empty((size + 1, len(r))), np.zeros((size, size + 1))  # few rows are ever written
        V[0] = r / (self.norm or 1)
        # Arnoldi's polynomials at the shift. The residual is the reciprocal of the last.
        polynomials = np.ones(size + 1)
        for m in range(1, size + 1):
            w, h = S(V[m - 1]), H[m - 1, :m]
            # Most of w lies along the last vector. With that gone, one pass is usually enough.
            h[-1] = w.dot(V[m - 1])
            w -= h[-1] * V[m - 1]
            for _ in range(2):  # Gram and Schmidt's method, again if much has cancelled
                w -= (parts := V[:m].dot(w)).dot(V[:m])
                h += parts
                if (square := w.dot(w)) > 1e-3 * parts.dot(parts):
                    break
            H[m - 1, m] = rest = math.sqrt(square)
            last = shift * polynomials[m - 1] - h.dot(polynomials[:m])
            if not rest > max(tolerance * abs(last), 1e-15):
                break
            polynomials[m] = last / rest
            np.multiply(w, 1 / rest, out=V[m])
        self.basis, self.H, self._rest = V[:m], H[:m, :m].T, rest

    def sums(self, most: float) -> tuple[Floats, Bools]:
        """In row i, the coordinates of r + Sr + ... + S^(k-1) r for k = 2^i, up to `most`.

        Also whether the basis holds each of those sums.
        """
        power, totals = self.H, np.zeros((max(int(math.log2(most)), 0) + 1, len(self.H)))
        totals[0, 0] = self.norm
        with np.errstate(all="ignore"):  # an unstable sum overflows, and is then of no use
            for total, doubled in pairwise(totals):
                np.add(total, power.dot(total), out=doubled)
                power = power.dot(power)
            totals[~(abs(totals).max(axis=1) < 1e6)] = 1e6
        return totals, self._rest * abs(totals[:, -1]) <= 30 * self.tolerance * self.norm

    def longest_sum(self, most: float, radius: float, least: float) -> tuple[float, Floats]:
        """k and the last sum with no entry above `radius`. Past `least`, it may have converged."""
        totals, held = self.sums(most)
        sizes, moves = abs(totals).sum(axis=1), abs(np.diff(totals, axis=0)).sum(axis=1)
        converged = (moves < 1e-9 * sizes[1:]) & (2.0 ** np.arange(len(moves)) >= max(least, 4))
        held[1:] &= ~np.logical_or.accumulate(converged)
        for i in np.flatnonzero(held & (sizes > radius)):
            if abs(totals[i] @ self.basis).max() > radius:
                held[i:] = False
                break
        last = np.flatnonzero(held).max(initial=0)
        return 2.0**last, totals[last] @ self.basis
