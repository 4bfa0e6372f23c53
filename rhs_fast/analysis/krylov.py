"""Arnoldi's method: a small matrix H that stands for S on the vectors r, Sr, S²r, ..."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

import numpy as np

from rhs_fast._util.memory import fits, require_memory
from rhs_fast._util.types import Floats

LARGEST_BASIS = 96


class Krylov:
    """A basis large enough to solve (shift - S) u = r with a residual of `tolerance` times r's."""

    def __init__(
        self, S: Callable[[Floats], Floats], r: Floats, shift: float, tolerance: float
    ) -> None:
        n, size = len(r), min(len(r), LARGEST_BASIS)
        if not fits(16 * n * size):
            size = 12
            require_memory(8 * n * (size + 8), f"solving for {n:,} types", "use a quotient")
        basis, H = np.empty((size + 1, n)), np.zeros((size + 1, size))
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
            np.divide(w, rest, out=basis[m])
        self.basis, self.H, self._rest = basis[:m], H[:m, :m], rest

    def solution(self) -> Floats:
        """The u with the least residual in (1 - S) u = r (GMRES)."""
        m = len(self.H)
        system = np.vstack([np.eye(m) - self.H, -self._rest * np.eye(m)[-1]])
        return np.linalg.lstsq(system, self.norm * np.eye(m + 1)[0], rcond=1e-14)[0] @ self.basis

    def sums(self, most: float) -> Iterator[tuple[float, Floats]]:
        """k and the coordinates of r + Sr + ... + S^(k-1) r, for k = 1, 2, 4, ...

        They end at `most`, and leave out those that the basis does not hold.
        """
        power, k = self.H, 1.0
        total = np.zeros(len(power))
        total[0] = self.norm
        while k <= most and abs(total).max() < 1e6 and abs(power).max() < 1e100:
            if self._rest * abs(total[-1]) <= 30 * self.tolerance * self.norm:
                yield k, total
            total, power, k = total + power @ total, power @ power, 2 * k

    def longest_sum(self, most: float, radius: float, least: float) -> tuple[float, Floats]:
        """k and the last sum with no entry above `radius`. Past `least`, it may have converged."""
        best = 0.0, np.zeros(len(self.H))
        for k, total in self.sums(most):
            size = math.sqrt(total @ total)
            if size > radius and abs(total @ self.basis).max() > radius:
                break
            if best[0] >= max(least, 4) and abs(total - best[1]).max() < 1e-9 * size:
                break
            best = k, total
        return best[0], best[1] @ self.basis
