"""The eigenvalues of dG at a fixed point, on the vectors that sum to 0."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from rhs_fast._util.errors import ConvergenceError
from rhs_fast._util.memory import require_memory
from rhs_fast._util.types import Floats
from rhs_fast._util.waiting import interruptibly
from rhs_fast.analysis.krylov import arnoldi, combination
from rhs_fast.heuristics.base import Heuristic
from rhs_fast.heuristics.differential import Differential, FiniteDifferences, Jacobians

LARGEST_FULL_SPECTRUM = 256
_LEADING = 6
_MOST_LEADING = 96
_LARGEST_UNRESTARTED = 1 << 16
_TAIL = 1e-6

Product = Callable[[np.ndarray], np.ndarray]
Pairs = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Spectrum:
    """Eigenvalues, largest modulus first, and how far from 1 a modulus must be to count."""

    values: np.ndarray
    vectors: np.ndarray
    tolerance: float
    #: Where G has no differential, whether nearby flows return. Elsewhere None.
    attracts: bool | None = None


def ordered_spectrum(values: np.ndarray, vectors: np.ndarray, tolerance: float) -> Spectrum:
    """Sorted, with unit vectors, and real where it can be."""
    order = np.lexsort((-values.imag, -values.real, -abs(values)))
    values, vectors = values[order], vectors[order]
    vectors = vectors / np.maximum(abs(vectors).max(axis=1, keepdims=True, initial=0), 1e-300)
    vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-300)
    if not values.imag.any() and not vectors.imag.any():
        values, vectors = values.real, vectors.real
    return Spectrum(values, vectors, tolerance)


def tangent_spectrum(
    local: Differential, x: np.ndarray, tolerance: float, units: Floats | None = None
) -> Spectrum:
    """The spectrum of J at x. Where only its products are known, `units` balance it."""
    n = len(x)
    if n > LARGEST_FULL_SPECTRUM and not isinstance(local, Jacobians):
        pairs = _leading(local.push, np.ones(n) if units is None else units)
        return ordered_spectrum(*pairs, tolerance)
    require_memory(96 * n**2, f"the spectrum over {n:,} types", "use a built-in heuristic")
    others = np.arange(n) != abs(x).argmax()
    basis = np.eye(n)[others] - ~others
    values, vectors = interruptibly(np.linalg.eig, local.push(basis)[:, others].T)
    return ordered_spectrum(values, vectors.T @ basis, tolerance)


def balancing_units(x: Floats, sizes: Floats) -> Floats | None:
    """Units in which J is nearly symmetric, if the types are classes of very unequal sizes.

    Mutation is symmetric in units of √size. Without them rounding moves eigenvalues by whole
    percents on long strings. Far out in x's tail they follow x instead, to keep the vectors exact.
    """
    if sizes.min() > 1e-12 * sizes.max() or (x > 0).sum() < 3:
        return None
    x = np.maximum(x, 1e-290)
    height = x / np.sqrt(np.maximum(sizes, 1e-300))
    units = x / np.maximum(height / height.max(), _TAIL)
    return units / units.max()


def _leading(unscaled: Product, units: Floats) -> Pairs:
    """Enough of the largest eigenvalues to include all the unstable ones, within a limit."""
    push: Product = unscaled if units.min() == 1 else lambda v: unscaled(v * units) / units
    probe, start = np.random.default_rng(0).standard_normal((2, len(units)))
    for _ in range(24):
        probe = push(probe)
        if not (growth := abs(probe).max()):
            return np.zeros(1), (start - start.mean())[None]
        probe /= growth
    # Eigenvalues that crowd near 1 stand farther apart in a power of J, which has the same vectors.
    power, count, start = 9 if 0.8 < growth < 1.1 else 1, _LEADING, probe + 1e-3 * push(start)

    def product(v: Floats) -> Floats:
        for _ in range(power):
            v = push(v.ravel())
        return v

    while True:
        vectors = _ritz_vectors(product, start) if count == _LEADING else None
        vectors = _restarted(product, start, count) if vectors is None else vectors
        images = push(vectors.real) + (1j * push(vectors.imag) if vectors.imag.any() else 0)
        values = (vectors.conj() * images).sum(axis=1)
        if power > 1 and abs(images - values[:, None] * vectors).max() > 1e-7:
            power = 1  # the power has buried the smaller ones
        elif abs(values).min() < 1 + 1e-9 or count >= _MOST_LEADING:
            return values, vectors * units
        else:
            count *= 4


def _ritz_vectors(product: Product, start: Floats) -> np.ndarray | None:
    """The leading eigenvectors, if they are inside the unit circle and one basis finds them."""
    for basis, H in arnoldi(product, start) if len(start) <= _LARGEST_UNRESTARTED else ():
        if len(basis) >= 16 and len(basis) % 6 == 0:
            values, vectors = np.linalg.eig(H[:-1])
            best = np.argsort(-abs(values))[:_LEADING]
            if (abs(H[-1, -1] * vectors[-1, best]) < 1e-10 * abs(values[best])).all():
                if abs(values[best[0]]) > 1:  # one basis sees a repeated eigenvalue only once
                    return None
                found = vectors[:, best].T
                return combination(found if found.imag.any() else found.real, basis)
    return None


def _restarted(product: Product, start: Floats, count: int) -> np.ndarray:
    """The same by ARPACK, which keeps few vectors however many products it needs."""
    from scipy.sparse.linalg import ArpackError, LinearOperator, eigs

    n = len(start)
    J = LinearOperator((n, n), product, dtype=float)
    for size in 2 * count + 8, min(2 * count + 80, n):
        require_memory(8 * n * (size + 6 * count), "finding eigenvalues", "use a quotient")
        with suppress(ArpackError):
            return eigs(J, count, v0=start, ncv=size, tol=1e-10, maxiter=300)[1].T
    raise ConvergenceError("the leading eigenvalues lie too close together to be found")


def spectrum_at(G: Heuristic, x: Floats) -> Spectrum:
    """The spectrum at a fixed point in the simplex."""
    try:
        local = G._linearize(x)
        if isinstance(local, FiniteDifferences):
            return tangent_spectrum(local, x, 1e-8)
        tolerance = 1e-13 if G._is_linear else 1e-11
        return tangent_spectrum(local, x, tolerance, balancing_units(x, G.uniform))
    except ValueError as error:
        if "no differential" not in str(error):
            raise
    return Spectrum(np.empty(0), np.empty((0, G.n)), 0, _attracts(G, x))


def _attracts(G: Heuristic, x: Floats) -> bool:
    """Whether the flow undoes each of a few small pushes."""
    rng = np.random.default_rng(0)
    towards = rng.dirichlet(np.ones(G.n), 16)
    towards[np.arange(min(G.n, 12)), rng.permutation(G.n)[:12]] += 1e3
    pushed = x + 1e-6 * (towards / towards.sum(axis=1, keepdims=True) - x)
    before, after = (abs(y - x).max(axis=1) for y in (pushed, G.iterate(pushed, 1000)))
    return bool((after <= before / 2).all())
