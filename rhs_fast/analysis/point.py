"""A fixed point ω = G(ω), with its stability: the eigenvalues of dG at ω, along the simplex."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, overload

import numpy as np

from rhs_fast._util.errors import ConvergenceError
from rhs_fast._util.memory import require_memory
from rhs_fast._util.types import Floats
from rhs_fast.analysis.local import Linearize
from rhs_fast.heuristics.base import Heuristic
from rhs_fast.heuristics.differential import Differential, FiniteDifferences, Jacobians

LARGEST_FULL_SPECTRUM = 256
_SAME = 1e-7
_LEADING = 6
_MOST_LEADING = 96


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
    vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-300)
    if not values.imag.any() and not vectors.imag.any():
        values, vectors = values.real, vectors.real
    return Spectrum(values, vectors, tolerance)


def tangent_spectrum(local: Differential, x: np.ndarray, tolerance: float) -> Spectrum:
    """The spectrum of J on the vectors that sum to 0."""
    n = len(x)
    if n > LARGEST_FULL_SPECTRUM and not isinstance(local, Jacobians):
        return ordered_spectrum(*_leading(local, n), tolerance)
    others = np.arange(n) != abs(x).argmax()
    basis = np.eye(n)[others] - ~others
    values, vectors = np.linalg.eig(local.push(basis)[:, others].T)
    return ordered_spectrum(values, vectors.T @ basis, tolerance)


def _leading(local: Differential, n: int) -> tuple[np.ndarray, np.ndarray]:
    """Enough of the largest eigenvalues to include all the unstable ones, within a limit."""
    from scipy.sparse.linalg import ArpackError, ArpackNoConvergence, LinearOperator, eigs

    start = np.random.default_rng(0).standard_normal(n)
    start -= start.mean()
    for _ in range(32):
        image = local.push(start)
        if not (growth := np.linalg.norm(image)):
            return np.zeros(1), start[None]
        start = image / growth
    # Eigenvalues that crowd near 1 stand farther apart in a power of J, which has the same vectors.
    power = 9 if 0.85 < growth < 1.1 else 1
    start += 1e-3 * local.push(np.random.default_rng(1).standard_normal(n))

    def product(v: Floats) -> Floats:
        for _ in range(power):
            v = local.push(v.ravel())
        return v

    J = LinearOperator((n, n), product, dtype=float)
    count = _LEADING
    while True:
        basis = 2 * count + 8
        require_memory(8 * n * (basis + 6 * count), "finding eigenvalues", "use a quotient")
        try:
            values, vectors = eigs(J, count, v0=start, ncv=basis, tol=1e-10, maxiter=300)
        except (ArpackNoConvergence, ArpackError) as error:
            if count >= _MOST_LEADING:
                raise ConvergenceError(f"the leading eigenvalues were not found: {error}") from None
        else:
            vectors = vectors.T
            if power > 1:
                images = local.push(vectors.real) + 1j * local.push(vectors.imag)
                values = np.array([np.vdot(v, w) for v, w in zip(vectors, images, strict=True)])
                if np.linalg.norm(images - values[:, None] * vectors) > 1e-7:
                    power = 1  # the power has buried the smaller ones
                    continue
            if abs(values).min() < 1 + 1e-9 or count >= _MOST_LEADING:
                return values, vectors
        count *= 4


def spectrum_at(G: Heuristic, x: Floats) -> Spectrum:
    """The spectrum at a fixed point in the simplex."""
    try:
        local = G._linearize(x)
        exact = 1e-13 if G._is_linear else 1e-11
        return tangent_spectrum(local, x, 1e-8 if isinstance(local, FiniteDifferences) else exact)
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


class FixedPoint:
    """A population, or a real or complex vector that sums to 1, which G leaves as it is.

    The eigenvalues, and all that follows from them, are found when first asked for.

    Attributes:
        point: the vector.
        mean_fitness: its mean fitness, or None if G knows no fitness.
        in_simplex: whether it is a population: real, and nowhere negative.
        residual: the largest entry of |G(point) - point|.
    """

    def __init__(
        self,
        G: Heuristic,
        point: np.ndarray,
        form: Linearize | None = None,
        spectrum: Callable[[], Spectrum] | None = None,
        isolated: bool | None = None,
    ) -> None:
        self.point = point
        self.in_simplex = bool(in_domain(point, "simplex"))
        if self.in_simplex:
            image, mean = G._evaluate(point, None), G.mean_fitness(point)
            self._find_spectrum = spectrum or (lambda: spectrum_at(G, point))
        else:
            assert form is not None
            image, mean = form(point).value, None if G.fitness is None else point @ G.fitness
            self._find_spectrum = spectrum or (lambda: tangent_spectrum(form(point), point, 1e-9))
        self.mean_fitness: Any = None if mean is None else np.asarray(mean).item()
        self.residual = float(abs(image - point).max())
        self._isolated = isolated
        self._found: Spectrum | None = None
        self._label = G.label

    @property
    def _spectrum(self) -> Spectrum:
        self.resolve()
        assert self._found is not None
        return self._found

    def resolve(self) -> None:
        """Find the eigenvalues now, and let go of G, which may be large or may not pickle."""
        if self._found is None:
            self._found = self._find_spectrum()
            kept = range(len(self.point)) if len(self.point) <= 4 else [self.point.real.argmax()]
            self._labels = {int(i): self._label(int(i)) for i in kept}
            del self._find_spectrum, self._label

    def _name(self, i: int) -> str:
        """The text of type i, for a picture: kept for the commonest, and for all of a few."""
        self.resolve()
        return self._labels.get(i, f"type {i}")

    def __getstate__(self) -> dict[str, Any]:
        self.resolve()
        return self.__dict__

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.point, dtype=dtype, copy=copy)

    @property
    def eigenvalues(self) -> np.ndarray:
        """Those of dG on the tangent space, largest modulus first.

        All n - 1 up to n = 256 and the leading few beyond. Empty where G has no differential.
        """
        return self._spectrum.values

    @property
    def eigenvectors(self) -> np.ndarray:
        """Row k belongs to eigenvalue k, has length 1 and sums to 0."""
        return self._spectrum.vectors

    @property
    def differentiable(self) -> bool:
        """Whether G has a differential here. If not, `stable` comes from trying nearby flows."""
        return self._spectrum.attracts is None

    @property
    def stable(self) -> bool:
        """Whether every eigenvalue lies inside the unit circle, so that nearby flows converge."""
        if self._spectrum.attracts is not None:
            return self._spectrum.attracts
        return bool((abs(self.eigenvalues) < 1 - self._spectrum.tolerance).all())

    @property
    def hyperbolic(self) -> bool:
        """Whether G has a differential here with no eigenvalue on the unit circle."""
        on_circle = abs(abs(self.eigenvalues) - 1) <= self._spectrum.tolerance
        return self.differentiable and not on_circle.any()

    @property
    def isolated(self) -> bool:
        """False on a continuum of fixed points, or where an eigenvalue 1 leaves that open."""
        if self._isolated is not None:
            return self._isolated
        return not (abs(self.eigenvalues - 1) <= self._spectrum.tolerance).any()

    @property
    def dimension(self) -> int | None:
        """That of the stable manifold. None if the known eigenvalues do not settle it."""
        n, spectrum = len(self.point), self._spectrum
        if spectrum.attracts is not None:
            return n - 1 if spectrum.attracts else None
        outside = int((abs(spectrum.values) >= 1 - spectrum.tolerance).sum())
        return None if outside == len(spectrum.values) < n - 1 else n - 1 - outside

    def __repr__(self) -> str:
        kind = "stable" if self.stable else "unstable"
        if not self.differentiable:
            kind += ", no differential"
        elif not self.hyperbolic:
            expands = abs(self.eigenvalues[0]) > 1 + self._spectrum.tolerance
            kind = "unstable, not hyperbolic" if expands else "not hyperbolic"
        notes = [np.array2string(self.point, precision=6, threshold=8, max_line_width=200), kind]
        notes += [] if self.mean_fitness is None else [f"mean_fitness={self.mean_fitness:.6g}"]
        notes += [] if self.in_simplex else ["outside the simplex"]
        return f"FixedPoint({', '.join(notes)})"


class FixedPoints(Sequence[FixedPoint]):
    """Fixed points: those in the simplex first, then real, then complex, each fittest first.

    Attributes:
        complete: whether the list is known to hold every fixed point that was asked for.
        method: how they were found, and why the list may be incomplete.
    """

    def __init__(self, points: Iterable[FixedPoint], complete: bool, method: str) -> None:
        self._points = tuple(sorted(points, key=_rank))
        self.complete, self.method = bool(complete), method

    @overload
    def __getitem__(self, index: int) -> FixedPoint: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[FixedPoint]: ...
    def __getitem__(self, index: int | slice) -> FixedPoint | Sequence[FixedPoint]:
        return self._points[index]

    def __len__(self) -> int:
        return len(self._points)

    @property
    def points(self) -> np.ndarray:
        """The vectors, one to a row."""
        return np.array([found.point for found in self])

    @property
    def stable(self) -> FixedPoints:
        """The stable ones."""
        return FixedPoints((found for found in self if found.stable), self.complete, self.method)

    def __repr__(self) -> str:
        lines = [f"  {found!r}" for found in self[:12]] + ["  ..."] * (len(self) > 12)
        state = "complete" if self.complete else "not known to be complete"
        return "\n".join([f"FixedPoints({len(self)}, {state}: {self.method})", *lines])


def _rank(found: FixedPoint) -> tuple[Any, ...]:
    x, mean = found.point, found.mean_fitness or 0
    centre = float(x.real @ np.arange(len(x)))
    return not found.in_simplex, x.dtype.kind == "c", -float(f"{mean.real:.10g}"), centre


def same_point(x: np.ndarray, y: np.ndarray) -> bool:
    """Whether two roots differ by no more than a badly conditioned one may be in error."""
    return bool(abs(x - y).max() <= _SAME * abs(x).max())


def in_domain(x: np.ndarray, domain: str) -> bool:
    """Whether x lies in the domain "simplex", "real" or "complex"."""
    return domain == "complex" or (x.dtype.kind == "f" and (domain == "real" or x.min() >= 0))


def distinct(
    points: Iterable[np.ndarray | None], known: Iterable[np.ndarray] = ()
) -> list[np.ndarray]:
    """The known roots, and then each new one once, without the searches that failed."""
    kept = list(known)
    for x in points:
        if x is not None:
            i = abs(x).argmax()  # one entry tells most roots apart
            close = (y for y in kept if abs(y[i] - x[i]) <= _SAME * abs(x[i]))
            if not any(same_point(x, y) for y in close):
                kept.append(x)
    return kept
