"""The largest eigenvalues of a J that is known by its products, each as often as it is repeated.

Arnoldi's method runs on a polynomial in J, which has the same vectors, and sets apart eigenvalues
that crowd near 1. Its roots r are not negative, so |z - r| ≥ |z| - r, and it hides no eigenvalue z
behind a smaller one. One Krylov space sees a repeated eigenvalue only once, so what has been found
is locked, and the search goes on from another vector for as long as a copy could matter.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from itertools import islice

import numpy as np

from rhs_fast._core.analysis.arnoldi import add_multiple, inner, orthonormalise
from rhs_fast._util.errors import ConvergenceError
from rhs_fast._util.memory import require_memory
from rhs_fast._util.types import Floats
from rhs_fast.analysis.stability.krylov import arnoldi, combination

MOST_LEADING = 96
SENSITIVE = "the leading eigenvalues are too sensitive to rounding to be found"
_CROWDED = "the leading eigenvalues lie too close together to be found"
_DEGREE = 6
_RANGE = 1e4  # the most by which one wanted value of the polynomial may exceed another
STABLE = 1 - 1e-9
_RESIDUAL = 1e-10

Product = Callable[[Floats], Floats]
Pairs = tuple[np.ndarray, np.ndarray]


def leading_pairs(push: Product, normal: Floats, count: int, most: int, seed: int = 0) -> Pairs:
    """The `count` largest on the plane with this normal, and up to `most` until one is `STABLE`.

    The eigenvectors are in rows. Short of `MOST_LEADING`, it gives up where one basis is too few.
    """
    normal, rng = normal / math.sqrt(inner(normal, normal)), np.random.default_rng(seed)

    def start() -> Floats:
        v = rng.random(len(normal)) - 0.5
        return v - inner(v, normal) * normal

    for roots in _roots(push, start(), count), np.zeros(1):
        if found := _search(push, roots, start, count, most):
            return found
    raise ConvergenceError(SENSITIVE)


def _roots(push: Product, start: Floats, count: int) -> Floats:
    """Chebyshev's, over the eigenvalues that are not wanted, if they seem real and positive."""
    *_, (_, H) = islice(arnoldi(push, start), 14 + count)
    ritz = np.linalg.eigvals(H[:-1])
    stable = np.sort(abs(ritz[abs(ritz) < STABLE]))[::-1]
    if len(stable) < count + 2 or (edge := stable[count + 1]) <= 1e-3 * abs(ritz).max():
        return np.zeros(1)
    spread = abs(ritz).max() / edge
    real = (abs(ritz) - ritz.real).max() < edge / 20
    growth = math.acosh(2 * spread - 1) if real else math.log(spread)
    degree = int(np.clip(math.log(_RANGE) / max(growth, 1e-3), 1, _DEGREE))
    return real * edge * np.cos(np.pi / 2 * (np.arange(degree) + 0.5) / degree) ** 2


def _search(
    push: Product, roots: Floats, start: Callable[[], Floats], count: int, most: int
) -> Pairs | None:
    """The wanted pairs, or None if this polynomial does not suit them."""

    def product(v: Floats) -> Floats:
        for root in roots:
            v = add_multiple(push(v), -root, v)
        return v

    def level(moduli: Floats) -> Floats:
        return np.maximum(moduli[:, None] - roots, 0).prod(axis=1)

    def wanted(levels: Floats) -> int:
        unstable = int((levels > level(np.array([STABLE]))).sum())
        return min(max(count, unstable + 1), most)

    v = start()
    basis, images, moduli = *np.empty((2, 0, len(v))), np.empty(0)
    while len(basis) < len(v) - 1:
        new, largest = _more(product, v, basis, level(moduli), wanted, most == MOST_LEADING)
        if not len(new):
            break
        require_memory(32 * len(v) * (len(basis) + len(new)), "eigenvectors", "use a quotient")
        for row in (*new.real, *new.imag[new.imag.any(axis=1)]):
            longer = np.vstack([basis, row])
            if orthonormalise(longer, len(basis))[-1] > 1e-6:  # a conjugate adds nothing
                basis = longer
        if not len(images) < len(basis) < 3 * MOST_LEADING:
            return None
        images = np.vstack([images, push(basis[len(images) :])])
        values, vectors = np.linalg.eig(basis @ images.T)
        order = np.argsort(-abs(values))
        moduli, v = abs(values[order]), start()
        kept = order[: wanted(level(moduli))]
        if moduli[: len(kept)].min() < roots.max():
            return None
        if len(moduli) >= wanted(level(moduli)) and largest <= _above(level(abs(values[kept]))[-1]):
            break
    coordinates = vectors[:, kept].T
    values, vectors = values[kept], combination(coordinates, basis)
    error = abs(combination(coordinates, images) - values[:, None] * vectors).max()
    return (values, vectors) if error <= 1e-7 * max(moduli[0], 1) else None


def _above(level: float) -> float:
    """What exceeds a level by more than its own error."""
    return (1 + 1e-8) * level + 1e-30


def _more(
    product: Product,
    start: Floats,
    locked: Floats,
    known: Floats,
    wanted: Callable[[Floats], int],
    persist: bool,
) -> tuple[np.ndarray, float]:
    """The eigenvectors apart from `locked` that rank among the wanted, and their largest level."""

    def entering(levels: np.ndarray) -> tuple[int, float]:
        """How many of these displace a known one or fill a gap, and the least that is wanted."""
        both = np.concatenate([_above(known), levels])  # type: ignore[arg-type]
        best = np.argsort(-both, kind="stable")[: wanted(both)]
        return int((best >= len(known)).sum()), both[best[-1]]

    for basis, H in arnoldi(product, start, locked):
        m = len(basis)
        if H[-1, -1] < 1e-15 or (m >= 6 and m % (2 if len(start) > 1 << 14 else 6) == 0):
            values, vectors = np.linalg.eig(H[:-1])
            order = np.argsort(-abs(values))
            levels, errors = abs(values[order]), abs(H[-1, -1] * vectors[-1, order])
            new, bar = entering(levels)
            new = min(new, int((levels >= levels[0] / _RANGE).sum()))  # rounding buries the rest
            floor = max(known.max(initial=0) / _RANGE, 1e-5)
            settled = errors <= _RESIDUAL * np.maximum(levels, floor)
            if settled[: max(new, 1)].all() or (not new and errors[0] < (bar - levels[0]) / 100):
                found = vectors[:, order[:new]].T
                return combination(found if found.imag.any() else found.real, basis), levels[0]
    if not persist:
        raise ConvergenceError(_CROWDED)
    return _restarted(product, start, locked, max(wanted(known) - len(known), 1), entering)


def _restarted(
    product: Product,
    start: Floats,
    locked: Floats,
    count: int,
    entering: Callable[[Floats], tuple[int, float]],
) -> tuple[np.ndarray, float]:
    """The same by ARPACK, which keeps few vectors however many products it needs."""
    from scipy.sparse.linalg import ArpackError, LinearOperator, eigs

    def rest(v: Floats) -> Floats:
        return v - (locked @ v) @ locked

    n = len(start)
    J = LinearOperator((n, n), lambda v: rest(product(rest(v.ravel()))), dtype=float)
    for size in 2 * count + 18, 2 * count + 80:
        require_memory(8 * n * (size + 6 * count), "finding eigenvalues", "use a quotient")
        with suppress(ArpackError):
            values, vectors = eigs(J, count, v0=start, ncv=min(size, n), tol=1e-10, maxiter=300)
            order = np.argsort(-abs(values))
            return vectors.T[order[: entering(abs(values[order]))[0]]], abs(values).max()
    raise ConvergenceError(_CROWDED)
