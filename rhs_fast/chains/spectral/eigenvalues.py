"""The leading eigenvalues of Q.

Selection makes Q far from normal, and rounding then moves its eigenvalues by as much as 0.05. So
each is found twice. Where the two differ, they are found again from D Q D⁻¹, with a diagonal D that
would make a reversible chain symmetric.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import ArpackError, LinearOperator, eigs

from rhs_fast._util.errors import ConvergenceError
from rhs_fast._util.interrupts import interruptibly
from rhs_fast._util.memory import fits, require_memory
from rhs_fast._util.types import Floats, Ints
from rhs_fast.chains import deadline
from rhs_fast.chains.numbers import ExtendedFloat
from rhs_fast.chains.settings import MULTIPLY, STREAM, Cost
from rhs_fast.chains.solvers.solver import Solver
from rhs_fast.chains.transitions.base import Transitions
from rhs_fast.chains.transitions.counts import CHUNK

_DENSE = 120  # states up to which all the eigenvalues cost less than a few
_PRODUCTS = 200  # that Arnoldi's method usually needs
_AGREED = 1e-10  # how near two results must be without scaling
_ACCEPTED = 1e-7  # and with it, since a defective eigenvalue keeps only half its digits

Product = Callable[[Floats], Floats]
#: Some eigenvalues, and the largest modulus that is in doubt, or -1.
Found = tuple[np.ndarray, float]


def leading_eigenvalues(transitions: Transitions, k: int) -> np.ndarray:
    """Q is block triangular in its communicating classes, so each contributes its own."""
    labels = transitions.structure.components()
    order, sizes = np.argsort(labels, kind="stable"), np.bincount(labels)
    singles = (sizes[labels] == 1).nonzero()[0]
    values, doubtful = transitions.diagonal(singles) if len(singles) else np.empty(0), -1.0
    for end, size in np.column_stack([sizes.cumsum(), sizes])[sizes > 1].tolist():
        if np.count_nonzero(values.real > 1 - 1e-14) >= k:
            break
        states = order[end - size : end]
        more, doubt = _Block(transitions, states, None).leading(k, _AGREED)
        if doubt >= 0:
            more, doubt = _Block(transitions, states, _scales(transitions, states)).leading(
                k, _ACCEPTED
            )
        values, doubtful = _leading(np.append(values, more), k), max(doubtful, doubt)
    values = _leading(values, k)
    if doubtful >= abs(values[-1]):
        sure = np.count_nonzero(np.abs(values) > doubtful)
        raise ConvergenceError(
            f"eigenvalues of modulus {doubtful:.3g} and less are too sensitive to rounding to be "
            "found" + f"; ask for at most {sure}" * bool(sure)
        )
    return values if np.abs(values.imag).max() > 1e-14 else values.real.copy()


def second_modulus(transitions: Transitions, states: Ints) -> float:
    """A ceiling on all of Q's eigenvalues on some states but the first: 1 if it is slow to find."""
    values, doubt = _Block(transitions, states, None).leading(2, 1e-9, restarts=50)
    return min(max([doubt, *np.abs(values[1:]), 0.0]) + 1e-9, 1.0)


def _leading(values: np.ndarray, k: int) -> np.ndarray:
    return values[np.lexsort((-values.imag, -values.real, -np.abs(values).round(13)))[:k]]


def _doubt(first: np.ndarray, second: np.ndarray, tolerance: float) -> float:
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
            settings.admit(Cost("iterative", seconds, 8.0 * size * (12 * k + 60)), what)
            product = self._product()
            try:
                with settings.bar("eigenvalues", _PRODUCTS) as bar:
                    return _arnoldi(product, size, k, tolerance, restarts, bar.advance)
            except ArpackError as error:
                if self._scales is None:
                    return np.empty(0), 1.0
                if settings.method == "iterative" or not dense.fits or dense.seconds > 600:
                    raise ConvergenceError(f"the eigenvalues did not converge: {error}") from None
        settings.admit(dense, what)
        if self._scales is None:
            matrix = self._transitions.block(self._states, self._states, False)
        else:
            matrix = self._scaled(self._scales).toarray()
        first, second = (
            _leading(interruptibly(np.linalg.eigvals, A), k) for A in (matrix, matrix.T)
        )
        return first, _doubt(first, second, tolerance)

    def _product(self) -> Product:
        """The quickest product with it, on either side."""
        transitions, states, size = self._transitions, self._states, len(self._states)
        logs = np.zeros(size) if self._scales is None else self._scales.log()
        if self._scales is not None and np.ptp(logs) > 500:  # a scaled vector would underflow
            return self._scaled(self._scales).dot
        may_store = transitions.settings.method != "iterative"
        tiled = transitions.tiled_seconds(_PRODUCTS) if may_store else None
        seconds = transitions.serial_product_seconds if tiled is None else tiled
        multiply: Product = transitions.right
        length = transitions.size
        if may_store and STREAM * size**2 / 2 < seconds and fits(8 * size**2):
            multiply, states = transitions.block(states, states, False).dot, np.arange(size)
            length = size
        elif tiled is not None:  # on the left, which inverts the scaling
            multiply, logs = partial(transitions.tiles.advance, steps=1, is_law=False), -logs
        d = np.exp(logs.min() - logs)

        def within(v: Floats) -> Floats:
            whole = np.zeros(length)
            whole[states] = v * d
            return multiply(whole)[states] / d

        return multiply if size == length and self._scales is None else within

    def _scaled(self, scales: ExtendedFloat) -> Any:
        """From wide numbers, less the entries that are too small to matter."""
        transitions, states = self._transitions, self._states
        cost = Cost("elimination", 30 * STREAM * len(states) ** 2, 0)
        transitions.settings.admit(cost, f"scaling a Q of {len(states):,} states")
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


def _arnoldi(
    product: Product, size: int, k: int, tolerance: float, restarts: int, tick: Callable[[], None]
) -> Found:
    """One Krylov space sees a repeated eigenvalue once, and a metastable chain's are repeated to
    rounding error. Then a second one finds other vectors, and what has been found is projected
    out, until nothing as large remains."""
    rng, basis, images = np.random.default_rng(0), np.empty((size, 0)), np.empty((size, 0))

    def outside(vectors: np.ndarray) -> np.ndarray:
        return vectors - basis @ (basis.T @ vectors) if basis.size else vectors

    def deflated(v: Floats) -> Floats:
        tick()
        return outside(product(v))

    def largest(count: int) -> tuple[np.ndarray, np.ndarray]:
        operator = LinearOperator((size, size), deflated, dtype=np.float64)
        width = min(size, max(2 * count + 1, 20))
        return eigs(operator, count, v0=rng.random(size), ncv=width, maxiter=restarts, tol=1e-13)

    def span(vectors: np.ndarray) -> Floats:
        parts = outside(np.hstack([vectors.real, vectors.imag]))
        directions, lengths, _ = interruptibly(np.linalg.svd, parts, full_matrices=False)
        return directions[:, lengths > 1e-6 * lengths[0]]

    (values, vectors), (again, others) = largest(k), largest(k)
    if (doubt := _doubt(values, again, tolerance)) >= 0:
        return values, doubt
    new = span(vectors)
    if new.shape[1] >= k and np.abs(others - new @ (new.T @ others)).max() < 1e-7:
        return values, -1.0
    while True:
        basis = np.hstack([basis, new])
        images = np.hstack([images, np.array([product(v.copy()) for v in new.T]).T])
        found = _leading(interruptibly(np.linalg.eigvals, basis.T @ images), k)
        if basis.shape[1] < size // 2:
            more, vectors = largest(max(k - len(found), 1))
            if len(found) < k or np.abs(more).max() > abs(found[-1]) + 1e-10:
                new = span(vectors)
                continue
        return found, _doubt(found, values, tolerance)
