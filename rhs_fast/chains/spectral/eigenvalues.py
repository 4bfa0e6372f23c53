"""The leading eigenvalues of Q.

Selection makes Q far from normal, and rounding then moves its eigenvalues by as much as 0.05. So
each is found twice. Where the two differ, they are found again from D Q D⁻¹, with a diagonal D that
would make a reversible chain symmetric.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from rhs_fast._util.arpack import Product, leading_pairs
from rhs_fast._util.errors import ConvergenceError
from rhs_fast._util.interrupts import interruptibly
from rhs_fast._util.memory import fits, require_memory
from rhs_fast._util.types import Floats, Ints
from rhs_fast.chains import deadline
from rhs_fast.chains.numbers import ExtendedFloat
from rhs_fast.chains.settings import MULTIPLY, STREAM, Cost
from rhs_fast.chains.solvers.solver import Solver
from rhs_fast.chains.spaces.lattice import CHUNK
from rhs_fast.chains.transitions.base import Transitions

_DENSE = 120  # states up to which all the eigenvalues cost less than a few
_PRODUCTS = 200  # that Arnoldi's method usually needs
_AGREED = 1e-10  # how near two results must be without scaling
_ACCEPTED = 1e-7  # and with it, since a defective eigenvalue keeps only half its digits

#: Some eigenvalues, and the largest modulus that is unconfirmed, or -1.
Found = tuple[np.ndarray, float]


def leading_eigenvalues(transitions: Transitions, k: int) -> np.ndarray:
    """Q is block triangular in its communicating classes, so each contributes its own."""
    labels = transitions.structure.components()
    order, sizes = np.argsort(labels, kind="stable"), np.bincount(labels)
    singles = (sizes[labels] == 1).nonzero()[0]
    values, worst = transitions.diagonal(singles) if len(singles) else np.empty(0), -1.0
    for end, size in np.column_stack([sizes.cumsum(), sizes])[sizes > 1].tolist():
        if np.count_nonzero(values.real > 1 - 1e-14) >= k:
            break
        states = order[end - size : end]
        more, unconfirmed = _Block(transitions, states, None).leading(k, _AGREED)
        if unconfirmed >= 0:
            more, unconfirmed = _Block(transitions, states, _scales(transitions, states)).leading(
                k, _ACCEPTED
            )
        values, worst = _leading(np.append(values, more), k), max(worst, unconfirmed)
    values = _leading(values, k)
    if worst >= abs(values[-1]):
        sure = np.count_nonzero(np.abs(values) > worst)
        raise ConvergenceError(
            f"eigenvalues of modulus {worst:.3g} and less are too sensitive to rounding to be "
            "found" + f"; ask for at most {sure}" * bool(sure)
        )
    return values if np.abs(values.imag).max() > 1e-14 else values.real.copy()


def second_modulus(transitions: Transitions, states: Ints) -> float:
    """A ceiling on all of Q's eigenvalues on some states but the first: 1 if it is slow to find."""
    values, unconfirmed = _Block(transitions, states, None).leading(2, 1e-9, restarts=50)
    return min(max([unconfirmed, *np.abs(values[1:]), 0.0]) + 1e-9, 1.0)


def _leading(values: np.ndarray, k: int) -> np.ndarray:
    return values[np.lexsort((-values.imag, -values.real, -np.abs(values).round(13)))[:k]]


def _unconfirmed(first: np.ndarray, second: np.ndarray, tolerance: float) -> float:
    """The largest modulus that only one result has, among those that both reach down to."""
    a, b = np.sort(np.abs(first)), np.sort(np.abs(second))
    lone = [
        x[y.searchsorted(x - tolerance) == y.searchsorted(x + tolerance)]
        for x, y in ((a, b), (b, a))
    ]
    largest = float(np.concatenate(lone).max(initial=-1))
    return largest if largest >= max(a[0], b[0]) else -1.0


def _scales(transitions: Transitions, states: Ints) -> ExtendedFloat:
    """D² is π, or the visits to each state from a central one over those to it from each."""
    inside = np.zeros(transitions.size, bool)
    inside[states] = True
    solver = Solver(transitions, inside)
    if transitions.structure.closed[states[0]] >= 0:
        return solver.solve(None)[states].sqrt()
    centre = ExtendedFloat.of(
        np.arange(len(inside)) == solver.solve(ExtendedFloat.of(inside)).log().argmax()
    )
    return (solver.solve(centre)[states] / solver.solve(centre, on_left=False)[states]).sqrt()


class _Block:
    """Q on a communicating class, or with `scales`, D Q D⁻¹."""

    def __init__(
        self, transitions: Transitions, states: Ints, scales: ExtendedFloat | None
    ) -> None:
        self._transitions, self._states, self._scales = transitions, states, scales

    def leading(self, k: int, tolerance: float, restarts: int = 500) -> Found:
        """Its k eigenvalues of largest modulus."""
        size, settings = len(self._states), self._transitions.settings
        what = f"finding {k} eigenvalues among {size:,} states"
        dense = Cost("elimination", 200 * MULTIPLY * size**3, 32.0 * size**2)
        if size > max(4 * k + 20, 0 if settings.method == "iterative" else _DENSE):
            seconds = _PRODUCTS * self._transitions.product_seconds
            settings.check_cost(Cost("iterative", seconds, 8.0 * size * (12 * k + 60)), what)
            product = self._product()
            try:
                return self._arnoldi(product, k, tolerance, restarts)
            except ConvergenceError:
                if self._scales is None:
                    return np.empty(0), 1.0
                if settings.method == "iterative" or not dense.fits or dense.seconds > 600:
                    raise
        settings.check_cost(dense, what)
        if self._scales is None:
            matrix = self._transitions.block(self._states, self._states, False)
        else:
            matrix = self._scaled(self._scales).toarray()
        first, second = (
            _leading(interruptibly(np.linalg.eigvals, A), k) for A in (matrix, matrix.T)
        )
        return first, _unconfirmed(first, second, tolerance)

    def _arnoldi(self, product: Product, k: int, tolerance: float, restarts: int) -> Found:
        """Arnoldi's method, from two random starts."""
        with self._transitions.settings.bar("eigenvalues", _PRODUCTS) as bar:

            def counted(v: Floats) -> Floats:
                bar.advance()
                return product(v)

            first, second = (
                leading_pairs(counted, len(self._states), k, restarts=restarts, seed=seed)[0]
                for seed in (0, 1)
            )
        return first, _unconfirmed(first, second, tolerance)

    def _product(self) -> Product:
        """The quickest product with it, on either side."""
        transitions, states, size = self._transitions, self._states, len(self._states)
        logs = np.zeros(size) if self._scales is None else self._scales.log()
        if self._scales is not None and np.ptp(logs) > 500:  # a scaled vector would underflow
            return self._scaled(self._scales).dot
        may_store = transitions.settings.method != "iterative"
        stored = transitions.stored_seconds(_PRODUCTS) if may_store else None
        seconds = transitions.serial_product_seconds if stored is None else stored
        multiply: Product = transitions.right
        length = transitions.size
        if may_store and STREAM * size**2 / 2 < seconds and fits(8 * size**2):
            multiply, states = transitions.block(states, states, False).dot, np.arange(size)
            length = size
        elif stored is not None:  # on the left, which inverts the scaling
            multiply, logs = transitions.stored.T.dot, -logs
        d = np.exp(logs.min() - logs)

        def within(v: Floats) -> Floats:
            whole = np.zeros(length)
            whole[states] = v * d
            return multiply(whole)[states] / d

        return multiply if size == length and self._scales is None else within

    def _scaled(self, scales: ExtendedFloat) -> Any:
        """From extended floats, less the entries that are too small to matter."""
        transitions, states = self._transitions, self._states
        cost = Cost("elimination", 30 * STREAM * len(states) ** 2, 0)
        transitions.settings.check_cost(cost, f"scaling a Q of {len(states):,} states")
        parts, step = [], max(1, CHUNK // len(states))
        for rows in (slice(first, first + step) for first in range(0, len(states), step)):
            deadline.check()
            block = transitions.block(states[rows], states, True)
            entries = (block * scales[rows, None] / scales).floats()
            parts.append(sparse.csr_array(entries * (entries > 1e-20)))
            require_memory(
                12 * sum(part.nnz for part in parts), "a scaled Q", transitions.settings.instead
            )
        return sparse.vstack(parts, "csr")
