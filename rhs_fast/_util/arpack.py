"""The eigenvalues of largest modulus of a real matrix that is known only by its products.

ARPACK works in one Krylov space, which sees a repeated eigenvalue only once. So the invariant
subspace that it finds is projected out (Schur deflation), and it starts again from another vector,
for as long as a further copy could rank among those wanted. The answer is the eigenvalues of the
matrix on the whole subspace (Rayleigh and Ritz).
"""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from rhs_fast._util.errors import ConvergenceError
from rhs_fast._util.interrupts import interruptibly
from rhs_fast._util.memory import require_memory
from rhs_fast._util.types import Floats

SENSITIVE = "the leading eigenvalues are too sensitive to rounding to be found"
_CROWDED = "the leading eigenvalues lie too close together to be found"
_INDEPENDENT = 1e-6  # the part of a unit vector that must lie outside the subspace, to extend it
_RESIDUAL = 1e-7

Product = Callable[[Floats], Floats]
#: Eigenvalues, and their eigenvectors in rows.
Pairs = tuple[np.ndarray, np.ndarray]


def leading_pairs(
    product: Product,
    size: int,
    count: int,
    *,
    above: float = math.inf,
    most: int = 0,
    normal: Floats | None = None,
    tolerance: float = 1e-13,
    restarts: int = 500,
    seed: int = 0,
) -> Pairs:
    """The `count` eigenpairs of largest modulus, in that order, each as often as it is repeated.

    It goes on, up to `most` pairs, until it has one whose modulus is not `above` that bound. With a
    `normal`, it keeps to the invariant plane at right angles to it. The matrix should have norm of
    about 1, and `size` must exceed the number wanted by at least 2.

    Raises ConvergenceError if ARPACK fails or a residual is large. A small residual does not make
    an ill-conditioned eigenvalue right, so a caller that may meet one compares two seeds.
    """
    rng = np.random.default_rng(seed)
    basis = np.empty((0, size)) if normal is None else normal[None] / np.linalg.norm(normal)
    first, images, moduli = len(basis), np.empty((0, size)), np.empty(0)

    def outside(v: Floats) -> Floats:
        return v - np.dot(np.dot(basis, v), basis) if len(basis) else v

    def deflated(v: Floats) -> Floats:
        return outside(product(outside(v.ravel())))

    wanted = count
    while len(basis) < size:
        start, missing = outside(rng.random(size) - 0.5), wanted - len(moduli)
        if missing <= 0:  # most often there is no copy, which a rough search is enough to show
            rough, found = _arpack(deflated, start, 1, 1e-4, restarts)
            if 1.01 * abs(rough[0]) < moduli[wanted - 1]:
                break
            start = found[0].real + 1e-6 * start / np.linalg.norm(start)
        # While all that were found are above the bound, their number doubles.
        ask = min(len(moduli), most - len(moduli)) if 0 < missing < wanted > count else missing
        new, found = _arpack(deflated, start, max(ask, 1), tolerance, restarts)
        require_memory(40 * size * (len(basis) + len(new)), "eigenvectors", "use a quotient")
        for row in (*found.real, *found.imag[found.imag.any(axis=1)]):
            if (length := np.linalg.norm(row := outside(outside(row)))) > _INDEPENDENT:
                basis = np.vstack([basis, row / length])
        if not first + len(images) < len(basis) < 4 * max(most, count) + 200:
            raise ConvergenceError(SENSITIVE)
        images = np.vstack([images, *(product(v.copy()) for v in basis[first + len(images) :])])
        if not np.isfinite(images).all():
            raise ConvergenceError(SENSITIVE)
        values, vectors = interruptibly(np.linalg.eig, basis[first:] @ images.T)
        order = np.lexsort((-values.imag, -values.real, -abs(values).round(13)))
        moduli = abs(values[order])
        wanted = max(count, min(int((moduli > above).sum()) + 1, most))
        least = abs(new).max() * (1 - 100 * tolerance) - 1e-14  # what a further copy could be
        if len(moduli) >= wanted and least <= moduli[wanted - 1]:
            break
    values, coordinates = values[order[:wanted]], vectors.T[order[:wanted]]
    vectors = coordinates @ basis[first:]
    if abs(coordinates @ images - values[:, None] * vectors).max() > _RESIDUAL * max(moduli[0], 1):
        raise ConvergenceError(SENSITIVE)
    return values, vectors


def _arpack(product: Product, start: Floats, count: int, tolerance: float, restarts: int) -> Pairs:
    """What one Krylov space shows of the largest eigenpairs. If it fails, a wider one is tried."""
    from scipy.sparse.linalg import ArpackError, LinearOperator, eigs

    def finite(v: Floats) -> Floats:
        if not np.isfinite(image := product(v)).all():
            raise ConvergenceError(SENSITIVE)
        return image

    size, start = len(start), start / np.linalg.norm(start)
    if np.linalg.norm(finite(start)) < 1e-15:  # ARPACK cannot begin on a matrix of zeros
        return np.zeros(1), start[None]
    operator = LinearOperator((size, size), finite, dtype=np.float64)
    for width in sorted({min(2 * count + extra, size) for extra in (16, 80)}):
        require_memory(8 * size * (width + 6 * count), "finding eigenvalues", "use a quotient")
        with suppress(ArpackError):
            values, vectors = eigs(
                operator, min(count, size - 2), v0=start, ncv=width, tol=tolerance, maxiter=restarts
            )
            return values, vectors.T
    raise ConvergenceError(_CROWDED)
