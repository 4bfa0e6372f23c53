"""The dominant eigenvector of a small matrix of integers, in as many digits as its gap needs.

Noda's iteration is inverse iteration whose shift σ is an upper bound on the Perron root λ, so that
σ - B stays an M-matrix. As σ falls to λ, (σ - B)⁻¹x turns towards the limit of the flow from x.
"""

from __future__ import annotations

from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal, localcontext

import numpy as np

from rhs_fast._util.types import Floats

_DIGITS = (50, 200, 800)
_MOST_SHIFTS = 100

_decimals = np.frompyfunc(lambda value: +Decimal(value), 1, 1)


def dominant_vector(B: np.ndarray, start: Floats, sizes: Floats, simple: bool) -> Floats | None:
    """The direction of the mean of Bᵗ start for large t, scaled so that sizes · x = 1.

    If λ is known to be `simple`, the result is None unless it is told apart from the next
    eigenvalue. Otherwise, two that agree to 775 digits are taken as equal.
    """
    reached = start > 0
    for _ in start:
        reached = reached | (B[:, reached] > 0).any(axis=1)
    B, limit = B[np.ix_(reached, reached)], np.zeros(len(start))
    shift = Decimal(2 * B.sum(axis=0).max())
    for digits in _DIGITS:
        with localcontext(Context(digits, Emin=MIN_EMIN, Emax=MAX_EMAX)):
            rounded, first = _decimals(B), _decimals(start[reached].astype(object))
            x, margin = first, Decimal(10) ** (15 - digits)
            for _ in range(_MOST_SHIFTS):
                factors = _factor(rounded, shift)
                x, excess = _iterate(factors, x, 8 + len(B) // 4)
                if excess < 2 * margin * shift:
                    break
                shift = (shift - excess) * (1 + margin)
            else:
                return None
            x, excess = _iterate(factors, first, 64)
            # The trace is the sum of 1 / (σ - μ) over all the eigenvalues μ.
            others = _solve(factors, np.eye(len(B), dtype=object)).trace() * excess - 1
            if abs(others) < Decimal("1e-10") or (digits == _DIGITS[-1] and not simple):
                limit[reached] = x / x.dot(_decimals(sizes[reached].astype(object)))
                return limit
    return None


def _iterate(factors: np.ndarray, x: np.ndarray, steps: int) -> tuple[np.ndarray, Decimal]:
    """Inverse iteration, and Collatz and Wielandt's lower bound on σ - λ."""
    for _ in range(steps):
        before, x = x, _solve(factors, x)
    return x / x.sum(), (before / x).min()


def _factor(B: np.ndarray, shift: Decimal) -> np.ndarray:
    """L and U of σ - B, in one matrix. An M-matrix needs no pivoting."""
    factors = shift * np.eye(len(B), dtype=object) - B
    for k in range(len(B)):
        factors[k + 1 :, k] /= factors[k, k]
        factors[k + 1 :, k + 1 :] -= np.outer(factors[k + 1 :, k], factors[k, k + 1 :])
    return factors


def _solve(factors: np.ndarray, b: np.ndarray) -> np.ndarray:
    x = b.copy()
    for k in range(1, len(x)):
        x[k] -= factors[k, :k].dot(x[:k])
    for k in reversed(range(len(x))):
        x[k] = (x[k] - factors[k, k + 1 :].dot(x[k + 1 :])) / factors[k, k]
    return x
