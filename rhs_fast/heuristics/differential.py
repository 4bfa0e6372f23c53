"""The differential of a heuristic: its common form, and a numerical one for any function."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import ArrayLike

from rhs_fast._util.memory import require_memory
from rhs_fast._util.types import Floats

if TYPE_CHECKING:
    from scipy.sparse.linalg import LinearOperator


class Differential(Protocol):
    """G and its Jacobian J at one population or at a batch. Vectors lie on the last axis.

    At one population the products take any batch of vectors; at a batch, one vector each.
    """

    @property
    def value(self) -> Floats:
        """G(p)."""

    def push(self, v: ArrayLike) -> Floats:
        """J v."""

    def pull(self, u: ArrayLike) -> Floats:
        """Jᵀ u."""


def as_operator(differential: Differential, n: int) -> LinearOperator:
    """The differential at one population as a SciPy operator, on complex vectors too."""
    from scipy.sparse.linalg import LinearOperator

    def on_columns(product: Callable[[ArrayLike], Floats]) -> Callable[[np.ndarray], np.ndarray]:
        def multiply(v: np.ndarray) -> np.ndarray:
            if v.dtype.kind == "c":
                return (product(v.real.T) + 1j * product(v.imag.T)).T
            return product(v.T).T

        return multiply

    push, pull = on_columns(differential.push), on_columns(differential.pull)
    return LinearOperator((n, n), push, pull, push, np.float64, pull)


class Jacobians:
    """A differential held as dense matrices."""

    def __init__(self, value: Floats, matrices: Floats) -> None:
        self.value, self.matrices = value, matrices

    def push(self, v: ArrayLike) -> Floats:
        """J v."""
        return np.matmul(self.matrices, np.asarray(v)[..., None])[..., 0]

    def pull(self, u: ArrayLike) -> Floats:
        """Jᵀ u."""
        return np.matmul(np.asarray(u)[..., None, :], self.matrices)[..., 0, :]


class FiniteDifferences(Jacobians):
    """The differential of a function that is defined on the simplex only.

    Column j is the derivative along e_j - p, which never leaves the simplex. It comes from
    one-sided differences at halving steps, extrapolated to step zero (Ridders' method), and each
    entry keeps the estimate whose neighbours in the table agree with it best.
    """

    FIRST_STEP = 2.0**-5
    LEVELS = 26
    ORDER = 5
    SETTLED = 1e-11

    def __init__(self, f: Callable[[Floats], Floats], p: Floats) -> None:
        self._f, self._p = f, p
        self.value = f(p)

    @cached_property
    def matrices(self) -> Floats:  # type: ignore[override]
        """J at each population, found when first needed."""
        n = self._p.shape[-1]
        require_memory(
            8 * self._p.size * n * (2 * self.ORDER + 8),
            f"a numerical differential over {n:,} types",
            "use a built-in heuristic, whose differential is analytic",
        )
        p, value = self._p[..., None, :], self.value[..., None, :]
        shape = (*self._p.shape, n)
        best, error = np.zeros(shape), np.full(shape, np.inf)
        previous: list[Floats] = []
        for level in range(self.LEVELS):
            step = self.FIRST_STEP / 2**level
            row = [(self._f((1 - step) * p + step * np.eye(n)) - value) / step]
            noise = 4 * np.finfo(float).eps * (value / step + np.abs(row[0]))
            for order, older in enumerate(previous[: self.ORDER], start=1):
                row.append(row[-1] + (row[-1] - older) / (2**order - 1))
                doubt = np.maximum(np.abs(row[-1] - older), noise)
                best = np.where(doubt < error, row[-1], best)
                error = np.minimum(doubt, error)
            previous = row
            scale = max(1.0, np.abs(best).max())
            if level > 2 and (error <= np.maximum(noise, self.SETTLED * scale)).all():
                break
        if error.max() > 1e-5 * scale or np.abs(self._p[..., None, :] @ best).max() > 1e-5 * scale:
            raise ValueError("G has no differential at this population: it jumps or has a corner")
        return best.swapaxes(-1, -2)
