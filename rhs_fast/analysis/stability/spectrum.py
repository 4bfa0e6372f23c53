"""The eigenvalues of dG at a fixed point, on the vectors that sum to 0.

Where types are classes of very unequal sizes, or mutation drifts one way, dG is so far from
symmetric that rounding can move its eigenvalues by whole percents. A reversible A is then made
symmetric, which is exact. Any other differential is tried in several units, and gives only the
eigenvalues that rounding leaves alone.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from rhs_fast._util.arpack import SENSITIVE, Pairs, leading_pairs
from rhs_fast._util.errors import ConvergenceError, NotDifferentiableError
from rhs_fast._util.interrupts import interruptibly
from rhs_fast._util.memory import require_memory
from rhs_fast._util.types import Floats
from rhs_fast.analysis.flow.local import EPSILON, dense_matrix
from rhs_fast.analysis.stability.corners import attracts
from rhs_fast.heuristics.base import Heuristic
from rhs_fast.heuristics.differential import Differential, FiniteDifferences, Jacobians

LARGEST_FULL_SPECTRUM = 256
LARGEST_EIGENPROBLEM = 4096
_LARGEST_QUICK = 64  # up to which all the eigenvalues cost no more than a few
_LARGEST_DENSE = 1024  # up to which all cost less than the many that may be unstable
_LARGEST_UNCHECKED = 4
_LEADING = 6
_POWER = 5
_MOST_LEADING = 96
_STABLE = 1 - 1e-9  # a modulus that is clearly inside the unit circle
_DEFECTIVE = 1e-5  # about how far rounding moves a triple eigenvalue with one eigenvector
_SMALL = 0.01  # crossover gives long Jordan blocks at 0, which rounding spreads about this far
_UNEQUAL = 1e-12  # the least class, as a part of the greatest
_TAIL = 1e-6


@dataclass(frozen=True)
class Spectrum:
    """Eigenvalues, largest modulus first, and how far from 1 a modulus must be to count."""

    values: np.ndarray
    #: The eigenvectors in rows, or a function that finds them.
    vectors: np.ndarray | Callable[[], np.ndarray]
    tolerance: float
    #: How many eigenvalues there are in all.
    order: int
    differentiable: bool = True
    #: Where there are no eigenvalues to tell by, what is known of nearby flows.
    attracts: bool | None = None
    #: Whether it has only those that decide stability: the ones outside the circle, and one more.
    few: bool = False
    #: Those that were found, but come after the end of the list.
    unlisted: np.ndarray | tuple[()] = ()

    @property
    def known(self) -> np.ndarray:
        """Every eigenvalue that was found."""
        return np.concatenate([self.values, self.unlisted])

    @property
    def stable(self) -> bool | None:
        """Whether all lie inside the unit circle. None if the largest is on it, to rounding."""
        if self.attracts or not self.differentiable:
            return self.attracts
        radius = abs(self.values).max(initial=0)
        return None if abs(radius - 1) <= self.tolerance else bool(radius < 1)

    @property
    def hyperbolic(self) -> bool | None:
        """Whether none lies on the unit circle, to rounding."""
        return self.differentiable and self._avoids(abs(self.known))

    @property
    def isolated(self) -> bool | None:
        """Whether none is 1, to rounding."""
        return self._avoids(self.known) if self.differentiable else self.attracts or None

    def _avoids(self, values: np.ndarray) -> bool | None:
        """Whether none of these is 1. None if those that were found end outside the circle."""
        if (abs(values - 1) <= self.tolerance).any():
            return False
        reach_inside = self.attracts or len(values) == self.order or (abs(values) < 1).any()
        return True if reach_inside else None


def ordered_spectrum(values: np.ndarray, vectors: np.ndarray, tolerance: float) -> Spectrum:
    """Sorted, with unit vectors, and real where it can be."""
    order = _order(values)
    values, vectors = values[order], _unit(vectors[order])
    if not values.imag.any() and not vectors.imag.any():
        values, vectors = values.real, vectors.real
    return Spectrum(values, vectors, tolerance, vectors.shape[1] - 1)


def inside_the_circle(found: Spectrum) -> Spectrum:
    """The spectrum of a point that is proved stable, with what rounding put outside moved back."""
    inside = found.values * np.minimum(1, (1 - 2 * EPSILON) / np.maximum(abs(found.values), 0.5))
    return replace(found, values=inside, tolerance=0, unlisted=())


def _order(values: np.ndarray) -> np.ndarray:
    return np.lexsort((-values.imag, -values.real, -abs(values)))


def _unit(vectors: np.ndarray) -> np.ndarray:
    vectors = vectors / np.maximum(abs(vectors).max(axis=1, keepdims=True, initial=0), 1e-300)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-300)


def spectrum_at(G: Heuristic, x: Floats, few: bool) -> Spectrum:
    """The spectrum at a fixed point in the simplex, or if that is cheaper, a `few` of it."""
    try:
        return _spectrum(G, G.rhs_linearize(x), x, few and G.n > _LARGEST_QUICK)
    except NotDifferentiableError:
        return Spectrum(np.empty(0), np.empty((0, G.n)), 0, G.n - 1, False, attracts(G, x))


def _spectrum(G: Heuristic, local: Differential, x: Floats, few: bool) -> Spectrum:
    linear = G.rhs_algebra.is_linear
    tolerance = 1e-8 if isinstance(local, FiniteDifferences) else 1e-13 if linear else 1e-11
    sizes, full = G.uniform, G.n <= LARGEST_FULL_SPECTRUM or isinstance(local, Jacobians)
    unequal = bool(sizes.min() < _UNEQUAL * sizes.max() and np.count_nonzero(x) > 2)
    large, sensitive = G.n > _LARGEST_DENSE, unequal
    dense = unequal and (full or linear) if few else full or unequal
    if not dense:
        try:
            values, vectors = _leading(G, local, unequal, 1 if few else _LEADING)
        except (ConvergenceError, np.linalg.LinAlgError):
            if G.n > LARGEST_EIGENPROBLEM and not unequal:
                if few:
                    return _spectrum(G, local, x, False)
                raise
            sensitive |= not full
        else:
            enough = abs(values[-1]) < _STABLE or (large and not full)
            if enough and not few:
                return ordered_spectrum(values, vectors - np.outer(vectors.sum(1), x), tolerance)
            # Near the circle, the whole spectrum decides better.
            if enough and not (full and (abs(abs(values) - 1) <= 1e-7).any()):
                return Spectrum(values, np.empty(0), tolerance, G.n - 1, few=True)

    require_memory(80 * G.n**2, f"the spectrum over {G.n:,} types", "use a smaller quotient")
    exact = _reversible(dense_matrix(G), x) if linear and (unequal or G.n > 16) else None
    quick = exact is None and not sensitive and G.n <= _LARGEST_QUICK
    plain = tangent_spectrum(local, x, tolerance) if quick else None
    if plain is not None and G.n <= _LARGEST_UNCHECKED:
        return plain
    J, count = local.jvp(np.eye(G.n)).T, G.n - 1 if full else _LEADING
    if exact is not None:
        values = exact
    elif sensitive:
        values = _reproducible_in_best_units(J, _trial_units(x, sizes), count)
    else:
        values = _tangent_values(J) if plain is None else plain.values
        moves = _moves(values, _perturbed_values(J)) * (abs(values) > _SMALL)
        if moves.max() > _DEFECTIVE:
            values = _reproducible_in_best_units(J, _trial_units(x, sizes), count)
        else:  # one that rounding could have carried across the circle counts as on it
            tolerance = max(tolerance, 4 * moves[abs(abs(values) - 1) < 4 * moves].max(initial=0))
            if plain is not None:
                return replace(plain, tolerance=tolerance)
    if not len(values):
        if few and _powers_vanish(J):
            return Spectrum(values, np.empty(0), tolerance, G.n - 1, attracts=True, few=True)
        raise ConvergenceError(SENSITIVE)
    count = max(count, min((abs(values) > _STABLE).sum() + 1, _MOST_LEADING))
    values, unlisted = values[:count], values[count:]
    values = values if values.imag.any() else values.real
    find_vectors = partial(_inverse_iteration, J, x, values)
    return Spectrum(values, find_vectors, tolerance, G.n - 1, unlisted=unlisted)


def _leading(G: Heuristic, local: Differential, unequal: bool, count: int) -> Pairs:
    """That many, and the unstable ones. They are found twice, except over many strings.

    If the types are `unequal`, the vectors are in units of √size.
    """
    large, units = G.n > _LARGEST_DENSE, np.sqrt(np.maximum(G.uniform, 1e-300))
    jvp = (lambda v: local.jvp(v * units) / units) if unequal else local.jvp

    def find(seed: int, power: int) -> Pairs:
        return leading_pairs(
            lambda v: reduce(lambda w, _: jvp(w), range(power), v),
            G.n,
            count,
            above=_STABLE**power,
            most=_MOST_LEADING if large else max(_LEADING, G.n // 48),
            normal=units if unequal else np.ones(G.n),
            tolerance=1e-11,
            restarts=300 if large else 10,  # a small matrix is soon cheaper to solve whole
            seed=seed,
        )

    def pairs(seed: int) -> Pairs:
        # A product costs less than ARPACK's work on it, so a power of J is tried first. Its vectors
        # are J's own, unless it makes two eigenvalues equal or buries one in rounding.
        with suppress(ConvergenceError):
            vectors = find(seed, _POWER)[1] if large else np.empty((0, G.n))
            if len(vectors):
                images = jvp(vectors.real) + (1j * jvp(vectors.imag) if vectors.imag.any() else 0)
                values = (vectors.conj() * images).sum(axis=1)
                residuals = np.linalg.norm(images - values[:, None] * vectors, axis=1)
                if residuals.max() < 1e-10 and abs(values).min() > 0.1:
                    return values, vectors
        return find(seed, 1)

    with np.errstate(all="ignore"):  # units that do not suit J may overflow it
        values, vectors = pairs(0)
        twice = unequal or not large or G.landscape is None
        if twice and reproducible_count(values, pairs(1)[0]) < len(values):
            raise ConvergenceError(SENSITIVE)
    return values, vectors


def tangent_spectrum(local: Differential, x: np.ndarray, tolerance: float) -> Spectrum:
    """The whole spectrum of J at a real or complex x, with its vectors."""
    others = np.arange(len(x)) != abs(x).argmax()
    basis = np.eye(len(x))[others] - ~others
    values, vectors = interruptibly(np.linalg.eig, local.jvp(basis)[:, others].T)
    return ordered_spectrum(values, vectors.T @ basis, tolerance)


def _reversible(A: Floats, x: Floats) -> Floats | None:
    """The ratios λ_j / λ of A's eigenvalues, in order, if a change of units makes A symmetric."""
    A = A / A.max()
    live = A * A.any(axis=0)[:, None]  # a type with no offspring only adds an eigenvalue 0
    symmetric = np.sqrt(live) * np.sqrt(live.T)
    logs, units = np.log(np.where(live > 0, live, 5e-324)), np.zeros(len(A))
    for i, j in enumerate(np.tril(symmetric, -1).argmax(axis=1)):
        units[i] = units[j] + (logs[i, j] - logs[j, i]) / 2 * (symmetric[i, j] > 0)
    balanced = np.exp(np.minimum(logs + units - units[:, None], 1)) * (live > 0)
    if abs(balanced - symmetric).max() > 1e-12 * symmetric.max():
        return None
    ratios = interruptibly(np.linalg.eigvalsh, symmetric) / (A @ x).sum()
    own = abs(ratios - 1).argmin()
    ratios = np.delete(ratios, own) / ratios[own]
    return ratios[_order(ratios)]


def reproducible_count(values: np.ndarray, repeats: np.ndarray) -> int:
    """How many of the first `values` came out again, as `repeats`, with other rounding."""
    (moved,) = np.nonzero(_moves(values, repeats) > 1e-8)
    return int(moved[0]) if len(moved) else len(values)


def _moves(values: np.ndarray, repeats: np.ndarray) -> Floats:
    """The distance from each value to the nearest repeat, relative to the largest if above 1."""
    return np.array([abs(repeats - value).min() for value in values]) / abs(values).max(initial=1)


def _perturbed_values(J: Floats) -> np.ndarray:
    """Its eigenvalues again, with other rounding."""
    noise = 8 * EPSILON * np.random.default_rng(0).standard_normal(J.shape)
    return interruptibly(np.linalg.eigvals, J.T * (1 + noise))


def _tangent_values(J: Floats) -> np.ndarray:
    """Its eigenvalues in order, less the 0 that belongs to the point itself."""
    values = interruptibly(np.linalg.eigvals, J)
    return values[_order(values)[:-1]]


def reproducible_values(J: Floats) -> np.ndarray:
    """Its leading eigenvalues, as far as two roundings agree on them."""
    values = interruptibly(np.linalg.eigvals, J)
    values = values[_order(values)]
    return values[: reproducible_count(values, _perturbed_values(J))]


def _reproducible_in_best_units(J: Floats, trials: Iterator[Floats], count: int) -> np.ndarray:
    """Those on the tangent space, in whichever units give the most."""
    best = np.empty(0)
    for units in trials:
        best = max(best, reproducible_values(J * units / units[:, None])[: len(J) - 1], key=len)
        if len(best) >= count:
            break
    return best


def _powers_vanish(J: Floats) -> bool:
    """Whether some power of J is a contraction, which shows stability without any eigenvalue."""
    for _ in range(24):
        if not 0.5 < (norm := abs(J).sum(axis=0).max()) < 1e4:
            break
        J = interruptibly(np.matmul, J, J)
    return bool(norm <= 0.5)


def _trial_units(x: Floats, sizes: Floats) -> Iterator[Floats]:
    """Mutation is symmetric in units of √size, and drift in √x. Strong selection calls for x."""
    x, root = np.maximum(x, 1e-290), np.sqrt(np.maximum(sizes, 1e-300))
    height = x / root
    for units in root, x / np.maximum(height / height.max(), _TAIL), np.sqrt(x), np.ones(len(x)):
        yield units / units.max()


def _inverse_iteration(J: Floats, x: Floats, values: np.ndarray) -> np.ndarray:
    """For each eigenvalue, a vector that J multiplies by it, to rounding. Each costs O(n²)."""
    from scipy.linalg import hessenberg, solve_banded

    n, (H, Q) = len(x), interruptibly(lambda J: hessenberg(J, calc_q=True), J)
    (i, j), band = np.triu_indices(n, -1), np.zeros((n + 1, n), values.dtype)
    band[n - 1 + i - j, j] = H[i, j]
    starts = np.random.default_rng(0).standard_normal((len(values), n))
    vectors = ((starts - starts.mean(axis=1, keepdims=True)) @ Q).astype(values.dtype)
    for value, vector in zip(values, vectors, strict=True):
        band[n - 1] = H.diagonal() - value - 1e-14 * max(abs(value), 1)
        vector[:] = solve_banded((1, n - 1), band, vector, check_finite=False)
    vectors = _unit(vectors) @ Q.T
    return _unit(vectors - vectors.sum(axis=1, keepdims=True) * x)
