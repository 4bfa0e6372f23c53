"""The differential of a heuristic: its common form, and a numerical one for any function."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from rhs_fast._util.checks import beyond_rounding
from rhs_fast._util.errors import NotDifferentiableError
from rhs_fast._util.memory import fits, require_memory
from rhs_fast._util.types import Floats
from rhs_fast.populations.trials import interior_points

if TYPE_CHECKING:
    from scipy.sparse.linalg import LinearOperator

    from rhs_fast.heuristics.base import Heuristic


class Differential(Protocol):
    """G and its Jacobian J at one population or at a batch. Vectors lie on the last axis.

    At one population the products take any batch of vectors; at a batch, one vector each.
    """

    @property
    def value(self) -> Floats:
        """G(p)."""

    def jvp(self, v: ArrayLike) -> Floats:
        """J v."""

    def vjp(self, u: ArrayLike) -> Floats:
        """Jᵀ u."""


def as_operator(G: Heuristic, p: Floats, t: int | None) -> LinearOperator:
    """The differential at one population as a SciPy operator, on complex vectors too."""
    from scipy.sparse.linalg import LinearOperator

    at = _OnColumns(G, p, t)
    return LinearOperator((G.n, G.n), at.jvp, at.vjp, at.jvp, np.float64, at.vjp)


def polarised(mix: Heuristic) -> Floats:
    """The symmetric T with mix(x)_k = Σ T[k, i, j] x_i x_j, for a heuristic that has one."""
    # At the vertex e_i, the derivative towards e_j is 2 T[:, i, j] - 2 T[:, i, i].
    form = np.stack([mix.jacobian(e) / 2 + mix(e)[:, None] for e in np.eye(mix.n)], axis=1)
    return (form + form.swapaxes(1, 2)) / 2


class _OnColumns:
    """The products with columns. A compiled differential does not pickle, so it is found again."""

    def __init__(self, G: Heuristic, p: Floats, t: int | None) -> None:
        self._G, self._p, self._t = G, p, t
        self._differential: Differential | None = G.rhs_linearize(p, t)
        # A user's function is called when a product is asked for, and may have changed by then.
        self._sample = self._fingerprint() if G.rhs_calls_user_code else None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_differential": None}

    def _fingerprint(self) -> Floats:
        return self._G.rhs_evaluate(
            0.99 * self._p + 0.01 * interior_points(1, self._G.n)[0], self._t
        )

    def _current(self) -> Differential:
        if self._sample is not None and beyond_rounding(self._sample, self._fingerprint()).any():
            raise ValueError(
                "G's function is random, or has changed since its differential was taken: take "
                "G.jacobian(p), which is computed at once, before changing it"
            )
        if self._differential is None:
            self._differential = self._G.rhs_linearize(self._p, self._t)
        return self._differential

    def jvp(self, v: np.ndarray) -> np.ndarray:
        return _on_columns(self._current().jvp, v)

    def vjp(self, u: np.ndarray) -> np.ndarray:
        return _on_columns(self._current().vjp, u)


def _on_columns(product: Callable[[ArrayLike], Floats], v: np.ndarray) -> np.ndarray:
    if v.dtype.kind == "c":
        return (product(v.real.T) + 1j * product(v.imag.T)).T
    return product(v.T).T


class Jacobians:
    """A differential held as dense matrices."""

    def __init__(self, value: Floats, matrices: Floats) -> None:
        self.value, self.matrices = value, matrices

    def jvp(self, v: ArrayLike) -> Floats:
        """J v."""
        return np.matmul(self.matrices, np.asarray(v)[..., None])[..., 0]

    def vjp(self, u: ArrayLike) -> Floats:
        """Jᵀ u."""
        return np.matmul(np.asarray(u)[..., None, :], self.matrices)[..., 0, :]


class FiniteDifferences(Jacobians):
    """The differential of a function that is defined on the simplex only.

    The derivative towards a population q, along q - p, never leaves the simplex. It comes from
    one-sided differences at halving steps, extrapolated to step zero (Ridders' method), and each
    entry keeps the estimate whose neighbours in the table agree with it best. Column j of J is
    the derivative towards e_j, and J v needs only those towards v's positive and negative parts.
    """

    FIRST_STEP = 2.0**-5
    LEVELS = 26
    ORDER = 5
    SETTLED = 1e-11

    def __init__(self, f: Callable[[Floats], Floats], p: Floats) -> None:
        self._f, self._p = f, p
        self.value = f(p)
        self._directions = 0  # taken so far

    @cached_property
    def matrices(self) -> Floats:  # type: ignore[override]
        """J at each population, found when first needed."""
        n = self._p.shape[-1]
        require_memory(
            self._bytes(n),
            f"a numerical differential over {n:,} types",
            "use a built-in heuristic, whose differential is analytic",
        )
        return self._towards(np.eye(n), self._p).swapaxes(-1, -2)

    def jvp(self, v: ArrayLike) -> Floats:
        """J v: by itself, until such products have cost as much as the whole of J."""
        p, v = self._p, np.asarray(v, float)
        self._directions += 4
        whole = self._directions >= len(p) and fits(self._bytes(len(p)))
        if whole or p.ndim > 1 or v.ndim > 1 or "matrices" in vars(self):
            return super().jvp(v)
        parts = np.maximum([v, -v], 0)
        sizes = parts.sum(axis=1, keepdims=True)
        # Two more directions, opposite to each other and otherwise arbitrary, show up a corner.
        wobble = np.random.default_rng(0).random(len(p))
        wobble = p * (wobble - p @ wobble)
        ends = np.divide(parts, sizes, out=np.array([p, p]), where=sizes > 0)
        changes = self._towards(np.vstack([ends, p + wobble, p - wobble]), np.array([0, 0, 1, 1]))
        return sizes[0] * changes[0] - sizes[1] * changes[1]

    def _bytes(self, directions: int) -> int:
        return 8 * self._p.size * directions * (2 * self.ORDER + 8)

    def _towards(self, ends: Floats, balance: Floats) -> Floats:
        """The derivatives towards each row of `ends`. Weighted by `balance`, they must cancel."""
        p, value = self._p[..., None, :], self.value[..., None, :]
        shape = np.broadcast_shapes(p.shape, ends.shape)
        best, error = np.zeros(shape), np.full(shape, np.inf)
        previous: list[Floats] = []
        for level in range(self.LEVELS):
            step = self.FIRST_STEP / 2**level
            row = [(self._f((1 - step) * p + step * ends) - value) / step]
            noise = 4 * np.finfo(float).eps * (value / step + np.abs(row[0]))
            for order, older in enumerate(previous[: self.ORDER], start=1):
                row.append(row[-1] + (row[-1] - older) / (2**order - 1))
                estimate = np.maximum(np.abs(row[-1] - older), noise)
                np.copyto(best, row[-1], where=estimate < error)
                np.minimum(estimate, error, out=error)
            previous = row
            scale = np.abs(best).max(initial=ends.max())
            if level > 2 and (error <= np.maximum(noise, self.SETTLED * scale)).all():
                break
        if max(error.max(), np.abs(balance[..., None, :] @ best).max()) > 1e-5 * scale:
            raise NotDifferentiableError(
                "G has no differential at this population: it jumps or has a corner"
            )
        return best
