"""Q as an operator, and its leading eigenvalues."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse.linalg import ArpackError, LinearOperator, eigs

from rhs_fast._util.errors import ConvergenceError
from rhs_fast._util.memory import fits
from rhs_fast._util.types import Floats, Ints
from rhs_fast._util.waiting import interruptibly
from rhs_fast.chains.settings import MULTIPLY, STREAM, Cost
from rhs_fast.chains.transitions import Transitions

_DENSE = 140  # states up to which all the eigenvalues cost less than a few
_PRODUCTS = 200  # that Arnoldi's method usually needs
_ROUGH = 1e-6  # a tolerance that usually shows that nothing as large remains


def as_operator(transitions: Transitions) -> LinearOperator:
    """Both products, for real and complex vectors and blocks."""
    size = transitions.size

    def lifted(multiply: Callable[[Floats], Floats]) -> Callable[[Any], np.ndarray]:
        def apply(x: Any) -> np.ndarray:
            x = np.asarray(x)
            if np.iscomplexobj(x):
                return apply(x.real) + 1j * apply(x.imag)
            if not np.isfinite(x).all():
                raise ValueError("a vector that multiplies Q must be finite")
            columns = np.array(x.reshape(size, -1).T, np.float64, order="C")
            for column in columns:
                scale = np.abs(column).max() or 1.0
                column[:] = scale * multiply(column / scale)
            return columns.T.reshape(x.shape)

        return apply

    right, left = lifted(transitions.right), lifted(transitions.left)
    shape = size, size
    return LinearOperator(shape, right, rmatvec=left, matmat=right, rmatmat=left, dtype=np.float64)


def leading_eigenvalues(transitions: Transitions, k: int) -> np.ndarray:
    """Q is block triangular in its communicating classes, so each contributes its own."""
    labels = transitions.structure.components()
    order, sizes = np.argsort(labels, kind="stable"), np.bincount(labels)
    singles = np.flatnonzero(sizes[labels] == 1)
    found = [transitions.diagonal(singles)]
    for end, size in zip(
        sizes.cumsum()[sizes > 1].tolist(), sizes[sizes > 1].tolist(), strict=True
    ):
        if sum((values.real > 1 - 1e-14).sum() for values in found[: k + 1]) >= k:
            break
        found.append(_of_class(transitions, order[end - size : end], k))
    values = _leading(np.concatenate(found), k)
    return values if np.abs(values.imag).max() > 1e-14 else values.real.copy()


def _leading(values: np.ndarray, k: int) -> np.ndarray:
    return values[np.lexsort((-values.imag, -values.real, -np.abs(values).round(13)))[:k]]


def _of_class(transitions: Transitions, states: Ints, k: int) -> np.ndarray:
    size, settings = len(states), transitions.settings
    what = f"finding {k} eigenvalues among {size:,} states"
    dense = Cost("elimination", 100 * MULTIPLY * size**3, 32.0 * size**2)

    def all_of_them() -> np.ndarray:
        settings.admit(dense, what)
        return interruptibly(np.linalg.eigvals, transitions.block(states, states, False))

    if size <= max(4 * k + 20, 0 if settings.method == "iterative" else _DENSE):
        return all_of_them()

    product, seconds = _product_within(transitions, states)
    settings.admit(Cost("iterative", _PRODUCTS * seconds, 8.0 * size * (8 * k + 60)), what)
    try:
        with settings.bar("eigenvalues", _PRODUCTS) as bar:

            def counted(v: Floats) -> Floats:
                bar.advance()
                return product(v)

            return _arnoldi(counted, size, k)
    except ArpackError as error:
        if settings.method != "iterative" and dense.fits and dense.seconds < 600:
            return all_of_them()
        raise ConvergenceError(f"the eigenvalues did not converge: {error}") from None


def _product_within(
    transitions: Transitions, states: Ints
) -> tuple[Callable[[Floats], Floats], float]:
    """The quickest product with that block of Q, on either side, and its predicted seconds."""
    size, tiled = len(states), transitions.tiled_seconds(_PRODUCTS)
    seconds = transitions.product_seconds if tiled is None else tiled
    may_store = transitions.settings.method != "iterative"
    if may_store and STREAM * size**2 / 2 < seconds and fits(8 * size**2):
        return transitions.block(states, states, False).dot, seconds
    multiply: Any = transitions.right
    if may_store and tiled is not None:
        multiply = partial(transitions.tiles.advance, steps=1, is_law=False)

    def within(v: Floats) -> Floats:
        whole = np.zeros(transitions.size)
        whole[states] = v
        return multiply(whole)[states]

    return multiply if size == transitions.size else within, seconds


def _arnoldi(product: Callable[[Floats], Floats], size: int, k: int) -> np.ndarray:
    """One Krylov space sees a repeated eigenvalue once, and a metastable chain's are repeated to
    rounding error. So what has been found is projected out, until nothing as large remains."""
    rng, basis, found = np.random.default_rng(0), np.empty((size, 0)), np.empty(0, complex)

    def deflated(v: Floats) -> Floats:
        image = product(v)
        return image - basis @ (basis.T @ image) if basis.size else image

    def largest(count: int, tol: float) -> tuple[np.ndarray, np.ndarray]:
        width = min(size, max(2 * count + 1, 20))
        return eigs(operator, count, v0=rng.random(size), ncv=width, maxiter=500, tol=tol)

    operator = LinearOperator((size, size), deflated, dtype=np.float64)
    images = basis
    while basis.shape[1] < size // 2:
        if len(found) >= k and abs(largest(1, _ROUGH)[0][0]) < abs(found[-1]) - 100 * _ROUGH:
            break
        values, vectors = largest(max(k - len(found), 1), 1e-13)
        if len(found) >= k and np.abs(values).max() <= abs(found[-1]) + 1e-10:
            break
        parts = np.hstack([vectors.real, vectors.imag])
        directions, lengths, _ = interruptibly(
            np.linalg.svd, parts - basis @ (basis.T @ parts), full_matrices=False
        )
        new = directions[:, lengths > 1e-6 * lengths[0]]
        basis = np.hstack([basis, new])
        images = np.hstack([images, np.array([product(v.copy()) for v in new.T]).T])
        found = _leading(interruptibly(np.linalg.eigvals, basis.T @ images).astype(complex), k)
    return found
