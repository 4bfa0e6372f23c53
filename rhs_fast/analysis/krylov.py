"""Arnoldi's method: a small matrix H that stands for S on the vectors r, Sr, S²r, ..."""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from rhs_fast._util.memory import fits, require_memory
from rhs_fast._util.types import Bools, Floats

LARGEST_BASIS = 96


class Krylov:
    """A basis large enough to solve (shift - S) u = r with a residual of `tolerance` times r's."""

    def __init__(
        self, S: Callable[[Floats], Floats], r: Floats, shift: float, tolerance: float
    ) -> None:
        n, size = len(r), min(len(r), LARGEST_BASIS)
        require_memory(8 * n * 24, f"solving for {n:,} types", "use a quotient")
        basis, H = np.empty((min(size + 1, 16), n)), np.zeros((size + 1, size))
        self.norm, self.tolerance = math.sqrt(r @ r), tolerance
        np.divide(r, self.norm, out=basis[0])
        # Arnoldi's polynomials at the shift. The residual is the reciprocal of the last.
        polynomials = np.ones(size + 1)
        for m in range(1, size + 1):
            w, known = S(basis[m - 1]), basis[:m]
            w -= known[-1]  # S is near the identity, which would only cancel
            h = known @ w
            w -= h @ known
            rest = math.sqrt(w @ w)
            if rest * rest < 0.5 * (h @ h):  # much has cancelled, so once is not enough
                again = known @ w
                w -= again @ known
                h += again
                rest = math.sqrt(w @ w)
            h[-1] += 1
            H[:m, m - 1], H[m, m - 1] = h, rest
            last = shift * polynomials[m - 1] - h @ polynomials[:m]
            if rest <= tolerance * abs(last) or rest < 1e-15:
                break
            polynomials[m] = last / rest
            if m == len(basis):
                if not fits(2 * basis.nbytes):
                    break
                basis = np.concatenate([basis, np.empty_like(basis)])
            np.divide(w, rest, out=basis[m])
        self.basis, self.H, self._rest = basis[:m], H[:m, :m], rest

    def solution(self) -> Floats:
        """The u with the least residual in (1 - S) u = r (GMRES)."""
        m = len(self.H)
        system = np.vstack([np.eye(m) - self.H, -self._rest * np.eye(m)[-1]])
        return np.linalg.lstsq(system, self.norm * np.eye(m + 1)[0], rcond=1e-14)[0] @ self.basis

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
