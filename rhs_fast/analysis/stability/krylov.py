"""Arnoldi's method: a small matrix H that stands for S on the vectors r, Sr, S²r, ..."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from rhs_fast._core.analysis.arnoldi import inner, orthonormalise
from rhs_fast._util.memory import fits, require_memory
from rhs_fast._util.types import Bools, Floats

LARGEST_BASIS = 96


def arnoldi(
    S: Callable[[Floats], Floats], r: Floats, locked: Floats | None = None
) -> Iterator[tuple[Floats, Floats]]:
    """Ever longer orthonormal bases V, in rows, each with the (m + 1) × m matrix H of S on it.

    They are kept orthogonal to the orthonormal rows of `locked`.
    """
    n, k = len(r), 0 if locked is None else len(locked)
    require_memory(8 * n * (k + 24), f"solving for {n:,} types", "use a quotient")
    size = min(n - k, LARGEST_BASIS)
    while size > 16 and not fits(8 * n * (k + size + 16)):
        size = max(size * 2 // 3, 16)
    basis, H = np.empty((k + size + 1, n)), np.zeros((size + 1, size))  # few rows are ever written
    basis[:k], basis[k] = locked if k else 0, r
    orthonormalise(basis, k)
    for m in range(1, size + 1):
        basis[k + m] = S(basis[k + m - 1])
        H[: m + 1, m - 1] = orthonormalise(basis, k + m)[k:]
        yield basis[k : k + m], H[: m + 1, :m]
        if H[m, m - 1] < 1e-15:
            return


def combination(coordinates: np.ndarray, basis: Floats) -> np.ndarray:
    """coordinates @ basis, without waking BLAS's threads."""
    return np.einsum("...i,ij->...j", coordinates, basis)


class Krylov:
    """A basis large enough to solve (shift - S) u = r with a residual of `tolerance` times r's."""

    def __init__(
        self, S: Callable[[Floats], Floats], r: Floats, shift: float, tolerance: float
    ) -> None:
        self.norm, self.tolerance = math.sqrt(inner(r, r)), tolerance
        # Arnoldi's polynomials at the shift. The residual is the reciprocal of the last.
        polynomials = np.ones(LARGEST_BASIS + 1)
        for m, (basis, H) in enumerate(arnoldi(S, r), start=1):
            self.basis, self.H, self._rest = basis, H[:m], H[m, -1]
            last = shift * polynomials[m - 1] - H[:m, -1] @ polynomials[:m]
            if self._rest <= tolerance * abs(last):
                break
            polynomials[m] = last / self._rest

    def solution(self) -> Floats:
        """The u with the least residual in (1 - S) u = r (GMRES)."""
        m = len(self.H)
        system = np.vstack([np.eye(m) - self.H, -self._rest * np.eye(m)[-1]])
        u = np.linalg.lstsq(system, self.norm * np.eye(m + 1)[0], rcond=1e-14)[0]
        return combination(u, self.basis)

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
            if abs(combination(totals[i], self.basis)).max() > radius:
                held[i:] = False
                break
        last = np.flatnonzero(held).max(initial=0)
        return 2.0**last, combination(totals[last], self.basis)
