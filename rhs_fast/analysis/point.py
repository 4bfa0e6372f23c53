"""A fixed point ω = G(ω), with its stability: the eigenvalues of dG at ω, along the simplex."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, overload

import numpy as np

from rhs_fast._util.types import Floats
from rhs_fast.analysis.local import Linearize
from rhs_fast.analysis.spectrum import Spectrum, inside_the_circle, spectrum_at, tangent_spectrum
from rhs_fast.heuristics.base import Heuristic

_SAME = 1e-7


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
        spectrum: Callable[[bool], Spectrum] | None = None,
        isolated: bool | None = None,
        *,
        perron: bool = False,
    ) -> None:
        self.point = point
        self.in_simplex = bool(in_domain(point, "simplex"))
        if self.in_simplex:
            image, mean = G._evaluate(point, None), G.mean_fitness(point)
            find = spectrum or (lambda few: spectrum_at(G, point, few))
        else:
            assert form is not None
            image, mean = form(point).value, None if G.fitness is None else point @ G.fitness
            find = spectrum or (lambda few: tangent_spectrum(form(point), point, 1e-9))
        self.mean_fitness: Any = None if mean is None else np.asarray(mean).item()
        self.residual = float(abs(image - point).max())
        #: Whether it is the eigenvector of a simple, strictly dominant eigenvalue of a linear G.
        #: That proves it stable, hyperbolic and isolated, however small the spectral gap.
        self._perron = perron
        self._isolated = True if perron else isolated
        self._found: Spectrum | None = None
        self._pending: tuple[Callable[[bool], Spectrum], Callable[[int], str]] | None
        self._pending = find, G.label

    def _spectrum(self, few: bool = True) -> Spectrum:
        """The eigenvalues that decide stability, or all. Once it has all, it lets go of G."""
        if (pending := self._pending) is not None and (self._found is None or not few):
            find, label = pending
            self._found = inside_the_circle(find(few)) if self._perron else find(few)
            kept = range(len(self.point)) if len(self.point) <= 4 else [self.point.real.argmax()]
            self._labels = {int(i): label(int(i)) for i in kept}
            self._pending = pending if self._found.few else None
        assert self._found is not None
        return self._found

    def _moduli(self, count: int = 1) -> Floats:
        """Those of the eigenvalues that decide stability, and of the first `count` if it can."""
        return abs(self._spectrum(len(self._spectrum().values) >= count).values)

    def _to_the_circle(self) -> np.ndarray:
        """The eigenvalues down to the unit circle, even if too many to list lie outside it."""
        spectrum = self._spectrum()
        return np.concatenate([spectrum.values, spectrum.unlisted])

    def _name(self, i: int) -> str:
        """The text of type i, for a picture: kept for the commonest, and for all of a few."""
        self._spectrum()
        return self._labels.get(i, f"type {i}")

    def resolve(self) -> None:
        """Find the eigenvalues now, and let go of G, which may be large or may not pickle."""
        self._spectrum(few=False)

    def __getstate__(self) -> dict[str, Any]:
        self.resolve()
        return self.__dict__

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.point, dtype=dtype, copy=copy)

    @property
    def eigenvalues(self) -> np.ndarray:
        """Those of dG on the tangent space, largest modulus first.

        All n - 1 up to n = 256 and the leading few beyond, less any that rounding would move, as it
        may on quotients of long strings. Empty where G has no differential.
        """
        return self._spectrum(few=False).values

    @property
    def eigenvectors(self) -> np.ndarray:
        """Row k belongs to eigenvalue k, has length 1 and sums to 0."""
        spectrum = self._spectrum(few=False)
        vectors = spectrum.vectors() if callable(spectrum.vectors) else spectrum.vectors
        self._found = replace(spectrum, vectors=vectors)
        return vectors

    @property
    def differentiable(self) -> bool:
        """Whether G has a differential here. If not, `stable` comes from trying nearby flows."""
        return self._perron or self._spectrum().attracts is None

    @property
    def stable(self) -> bool:
        """Whether every eigenvalue lies inside the unit circle, so that nearby flows converge."""
        if self._perron:
            return True
        spectrum = self._spectrum()
        if spectrum.attracts is not None:
            return spectrum.attracts
        return bool((abs(spectrum.values) < 1 - spectrum.tolerance).all())

    @property
    def hyperbolic(self) -> bool:
        """Whether G has a differential here with no eigenvalue on the unit circle."""
        if self._perron:
            return True
        on_circle = abs(abs(self._to_the_circle()) - 1) <= self._spectrum().tolerance
        return self.differentiable and not on_circle.any()

    @property
    def isolated(self) -> bool:
        """False on a continuum of fixed points, or where an eigenvalue 1 leaves that open."""
        if self._isolated is not None:
            return self._isolated
        return not (abs(self._to_the_circle() - 1) <= self._spectrum().tolerance).any()

    @property
    def dimension(self) -> int | None:
        """That of the stable manifold. None if the known eigenvalues do not settle it."""
        if self._perron:
            return len(self.point) - 1
        n, spectrum = len(self.point), self._spectrum()
        if spectrum.attracts is not None:
            return n - 1 if spectrum.attracts else None
        outside = int((abs(spectrum.values) >= 1 - spectrum.tolerance).sum())
        return None if outside == len(spectrum.values) < n - 1 else n - 1 - outside

    def __repr__(self) -> str:
        kind = "stable" if self.stable else "unstable"
        if not self.differentiable:
            kind += ", no differential"
        elif not self.hyperbolic:
            expands = self._moduli()[0] > 1 + self._spectrum().tolerance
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


def place(x: np.ndarray, known: Sequence[np.ndarray]) -> int:
    """The index of the known root that is the same as x, or their number if there is none."""
    i = int(abs(x).argmax())  # one entry tells most roots apart
    top = x.item(i)
    close = (k for k, y in enumerate(known) if abs(y.item(i) - top) <= _SAME * abs(top))
    return next((k for k in close if same_point(x, known[k])), len(known))


def in_domain(x: np.ndarray, domain: str) -> bool:
    """Whether x lies in the domain "simplex", "real" or "complex"."""
    return domain == "complex" or (x.dtype.kind == "f" and (domain == "real" or x.min() >= 0))


def distinct(
    points: Iterable[np.ndarray | None], known: Iterable[np.ndarray] = ()
) -> list[np.ndarray]:
    """The known roots, and then each new one once, without the searches that failed."""
    kept = list(known)
    for x in points:
        if x is not None and place(x, kept) == len(kept):
            kept.append(x)
    return kept
