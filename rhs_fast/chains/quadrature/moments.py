"""The law of a small sample after many generations that differ, from a few moments of the law.

The chance of a sample is a polynomial in the share x of type 0. Its expectation given an earlier
generation is smooth in x, so it is close to a polynomial too, however large r is. It is therefore
enough to follow the expectations of 1 - x, x and x(1 - x) T_k(2x - 1) for k under some degree,
where T_k is Chebyshev's polynomial. Binomial sampling maps these among themselves exactly. G does
not, and is interpolated at Chebyshev's points. The factor x(1 - x) keeps the digits of a rare
polymorphism beside the mass at the two ends.

Terms have both signs, so a tiny probability is lost in rounding. Two degrees then disagree, and the
caller turns to the grids.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from rhs_fast._util.checks import frozen
from rhs_fast._util.types import Floats, Ints
from rhs_fast.chains import deadline
from rhs_fast.chains.quadrature.generations import Sizes
from rhs_fast.chains.quadrature.grid import LEVELS, pairs
from rhs_fast.chains.quadrature.laws import Law
from rhs_fast.chains.quadrature.refinement import TOLERANCE, distance
from rhs_fast.heuristics.base import Heuristic

_DEGREES = (24, 32, 48, 72, 108, 162)
LARGEST_SAMPLE = _DEGREES[-2]
LONGEST = 10**6  # generations, over which rounding stays well under the tolerance
_ROUNDING = 1e-15  # in a generation, which two degrees may share
_LEAST = 1e-100  # probability that is accepted, far above any that underflow could change
_BATCH = 4096  # stretches of generations between looks at the clock


class Moments:
    """Of the law that `first` gives for a level of grids, from generation t through `sizes`."""

    def __init__(self, G: Heuristic, first: Callable[[int], Law], t: int, sizes: Sizes) -> None:
        self._G, self._first, self._t = G, first, t
        self._sizes, self._counts = np.array(sizes, np.int64).T
        self._found: dict[int, Floats] = {}

    def sample(self, m: int) -> tuple[Floats, float] | None:
        """The log chances of 0..m members of type 0 among m, and their error, from the first two
        degrees that agree. None if no two do."""
        coarse = None
        for place, degree in enumerate(_DEGREES):
            if degree < m:
                continue
            if place not in self._found:
                with np.errstate(all="ignore"):  # too low a degree may be unstable
                    self._found[place] = self._weights(place)
            with np.errstate(all="ignore"):
                chances = self._found[place] @ _binomials(degree, m)
            fine = np.log(chances) if ((chances > _LEAST) & (chances < 2)).all() else None
            if coarse is not None and fine is not None:
                error = distance(coarse, fine) + _ROUNDING * self._counts.sum()
                if error <= TOLERANCE:
                    return fine, float(error)
            coarse = fine
        return None

    def _weights(self, place: int) -> Floats:
        """Signed weights on the nodes, with the moments of the last G(p).

        A sample without replacement from the last generation is binomial given that.
        """
        degree, G, t = _DEGREES[place], self._G, self._t
        nodes, to_weights = _nodes(degree)
        law = self._first(_grid_level(place))
        if law.lost > np.log(_LEAST * 1e-12):
            return np.full(len(nodes), np.nan)
        grid, logs = law.nodes()
        x = np.zeros(len(nodes))
        for first in range(0, grid.size, _BATCH):
            counts = pairs(grid.nodes[first : first + _BATCH], grid.r).astype(np.float64)
            x += np.exp(logs[first : first + _BATCH]) @ _basis(G.rhs_evaluate(counts, t), degree)

        def selection(t: int) -> Floats:
            return _basis(G.rhs_evaluate(nodes, t), degree).T @ to_weights.T

        counts = self._counts.copy()
        counts[-1] -= 1
        drift = _Drift(self._sizes, degree)
        if G.time_dependent:
            for r, count in zip(self._sizes.tolist(), counts.tolist(), strict=True):
                matrix = drift.matrix(r)
                for _ in range(count):
                    deadline.check()
                    t += 1
                    x = selection(t) @ (matrix @ x)
        else:
            x = drift.follow(x, selection(t), self._sizes, counts)
        return x @ to_weights


class _Drift:
    """Binomial sampling, as a matrix on the moments, for each of some population sizes.

    Row k is a polynomial of degree k + 1 in 1/r. So a few matrices give those for all r above the
    degree by interpolation, which is exact in the first rows and improves with the degree.
    """

    def __init__(self, sizes: Ints, degree: int) -> None:
        self._degree, self._least = degree, 2 * degree
        self._small: dict[int, Floats] = {}
        large = np.append(1 / sizes[sizes >= self._least], [] if sizes.max() >= self._least else 0)
        self._middle = (large.max() + large.min()) / 2
        self._radius = max(np.ptp(large) / 2, 1e-300)
        self._terms = min(degree // 8 + 3 + int(degree * np.sqrt(8 * self._radius)), degree + 1)
        angles = np.pi * (np.arange(self._terms) + 0.5) / self._terms
        changes = _drift(self._middle + self._radius * np.cos(angles), degree)
        self._series = np.tensordot(_cosine_transform(angles).T, changes, 1)

    def matrix(self, r: int) -> Floats:
        """For r members."""
        if r >= self._least:
            return np.tensordot(self._polynomials(np.array([r]))[0], self._series, 1)
        if r not in self._small:
            self._small[r] = _drift(np.array([1 / r]), self._degree)[0]
        return self._small[r]

    def follow(self, x: Floats, selection: Floats, sizes: Ints, counts: Ints) -> Floats:
        """The moments after that many generations of each size, each followed by `selection`."""
        series, shape = (selection @ self._series).reshape(-1, len(x)), (self._terms, len(x))
        for first in range(0, len(sizes), _BATCH):
            deadline.check()
            own, times = sizes[first : first + _BATCH], counts[first : first + _BATCH]
            for r, count, terms in zip(
                own.tolist(), times.tolist(), self._polynomials(own), strict=True
            ):
                if count > 4 * len(x):
                    x = np.linalg.matrix_power(selection @ self.matrix(r), count) @ x
                elif count > 8 or r < self._least:
                    matrix = selection @ self.matrix(r)
                    for _ in range(count):
                        x = matrix.dot(x)
                else:
                    for _ in range(count):
                        x = terms.dot(series.dot(x).reshape(shape))
        return x

    def _polynomials(self, sizes: Ints) -> Floats:
        z = np.clip(1 / sizes - self._middle, -self._radius, self._radius) / self._radius
        return np.polynomial.chebyshev.chebvander(z, self._terms - 1).copy()


def _drift(h: Floats, degree: int) -> Floats:
    """For each h = 1/r, the matrix from the moments of y to those of x = Binomial(r, y) / r.

    E[x(1 - x) f(x)] = (1 - h) y(1 - y) E[f(h + h Binomial(r - 2, y))], and multiplying that f by
    2x - 1 applies a tridiagonal matrix to the Chebyshev coefficients of the last expectation.
    """
    h, k = h[:, None], np.arange(degree)
    up, down = np.maximum(1 - (2 + k) * h, 0), 1 + (k - 2) * h
    up[:, 0] *= 2
    matrices = np.zeros((len(h), degree + 2, degree + 2))
    matrices[:, 0, 0] = matrices[:, 1, 1] = 1
    rows = matrices[:, 2:, 2:]
    rows[:, 0, :1], rows[:, 1, 1:2] = 1 - h, (1 - h) * up[:, :1] / 2
    for j in range(2, degree):
        rows[:, j, 1:] = (up * rows[:, j - 1])[:, :-1]
        rows[:, j, :-1] += (down * rows[:, j - 1])[:, 1:]
        rows[:, j] -= rows[:, j - 2]
    return matrices


def _grid_level(place: int) -> int:
    """Of the start, which must change with the degree if its error is to show."""
    return place if place < LEVELS else LEVELS - 2 + place % 2


def _basis(shares: Floats, degree: int) -> Floats:
    """The functions whose expectations are followed, at each pair of shares."""
    chebyshev = np.polynomial.chebyshev.chebvander(shares[:, 0] - shares[:, 1], degree - 1)
    return np.column_stack([shares, chebyshev * (shares[:, :1] * shares[:, 1:])])


def _cosine_transform(angles: Floats) -> Floats:
    """From values at the Chebyshev points with those angles (rows) to coefficients (columns)."""
    transform = np.cos(np.outer(angles, np.arange(len(angles)))) * (2 / len(angles))
    transform[:, 0] /= 2
    return transform


@lru_cache(maxsize=len(_DEGREES))
def _nodes(degree: int) -> tuple[Floats, Floats]:
    """The two ends and the Chebyshev points, as shares; and the inverse of `_basis` there."""
    angles = np.pi * (np.arange(degree) + 0.5) / degree
    inner = np.column_stack([np.cos(angles / 2), np.sin(angles / 2)]) ** 2
    inverse = np.eye(degree + 2)
    inverse[2:, 2:] = _cosine_transform(angles).T / inner.prod(axis=1)
    inverse[2:, :2] = -inverse[2:, 2:] @ inner
    return frozen(np.concatenate([np.eye(2), inner])), frozen(inverse)


def _binomials(degree: int, m: int) -> Floats:
    """The law of the members of type 0 among m draws, at each node."""
    shares, k = _nodes(degree)[0], np.arange(m + 1)
    choices = np.append(1, np.cumprod((m - k[:-1]) / k[1:]))
    return choices * shares[:, :1] ** k * shares[:, 1:] ** (m - k)
