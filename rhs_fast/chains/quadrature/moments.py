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
from rhs_fast.chains.quadrature.grid import pairs
from rhs_fast.chains.quadrature.laws import Law
from rhs_fast.chains.quadrature.refinement import TOLERANCE, distance
from rhs_fast.heuristics.base import Heuristic

_DEGREES = (24, 32, 48, 72, 108, 162)
LARGEST_SAMPLE = _DEGREES[-2]
MANY_STEPS = 32  # on grids, which repay trying the highest degrees
LONGEST = 10**6  # generations, over which rounding stays well under the tolerance
_ROUNDING = 1e-15  # in a generation, which two degrees may share
_LEAST = 1e-100  # probability that is accepted, far above any that underflow could change
_BATCH = 4096  # stretches of generations between looks at the clock


class Moments:
    """Of a law from generation t through `sizes`. The `first` is other moments, or else gives a
    law for a level of grids."""

    def __init__(
        self, G: Heuristic, first: Moments | Callable[[int], Law], t: int, sizes: Sizes
    ) -> None:
        self._G, self._first, self._t = G, first, t
        self._sizes, self._counts = (np.array(each) for each in zip(*sizes, strict=True))
        self._found: dict[int, Floats] = {}
        self.generations, self.depth = int(self._counts.sum()), 1
        self._steps: int = self.generations if G.time_dependent else len(sizes)  # on grids
        if isinstance(first, Moments):
            self.generations += first.generations
            self.depth += first.depth
            self._steps += first._steps

    def sample(self, m: int) -> tuple[Floats, float] | None:
        """The log chances of 0..m members of type 0 among m, and their error, from the first two
        degrees that agree. None if no two do, or if the grids would be quicker.

        Given the last G(p), a sample without replacement is binomial.
        """
        coarse = None
        for place, degree in enumerate(_DEGREES if self._steps >= MANY_STEPS else _DEGREES[:4]):
            if degree < m:
                continue
            with np.errstate(all="ignore"):  # too low a degree may be unstable
                chances = self._expected(place) @ _nodes(degree)[1] @ _binomials(degree, m)
            fine = np.log(chances) if ((chances > _LEAST) & (chances < 2)).all() else None
            if coarse is not None and fine is not None:
                error = distance(coarse, fine) + _ROUNDING * self.generations
                if error <= TOLERANCE:
                    return fine, error
            coarse = fine
        return None

    def _expected(self, place: int) -> Floats:
        """The moments of the last G(p), to the degree at that place."""
        if place in self._found:
            return self._found[place]
        degree, G, t = _DEGREES[place], self._G, self._t
        nodes = _nodes(degree)[0]

        def selection(t: int) -> Floats:
            return _selection(G.rhs_evaluate(nodes, t), degree)

        counts, drift, matrix = self._counts.copy(), _Drift(self._sizes, degree), selection(t)
        counts[-1] -= 1
        if isinstance(first := self._first, Moments):
            x = matrix @ (_drift(int(first._sizes[-1]), degree) @ first._expected(place))
        else:
            x = self._of_law(first(place % 2), degree)  # two levels, so that their error shows
        if G.time_dependent:
            for r, count in zip(self._sizes.tolist(), counts.tolist(), strict=True):
                matrix = drift.matrix(r)
                for _ in range(count):
                    deadline.check()
                    t += 1
                    x = selection(t) @ (matrix @ x)
        else:
            x = drift.follow(x, matrix, self._sizes, counts)
        self._found[place] = x
        return x

    def _of_law(self, law: Law, degree: int) -> Floats:
        """The moments of the first G(p), which are NaN if the law has lost too much."""
        if law.atom is not None:
            nodes, logs = np.array([law.atom]), np.zeros(1)
        else:
            grid, logs = law.nodes()
            nodes = grid.nodes
        x = np.full(degree + 2, np.nan if law.lost > np.log(_LEAST * 1e-12) else 0.0)
        for first in range(0, len(nodes), _BATCH):
            rows = slice(first, first + _BATCH)
            g = self._G.rhs_evaluate(pairs(nodes[rows], law.r).astype(np.float64), self._t)
            x += np.exp(logs[rows]) @ _basis(g, degree)
        return x


class _Drift:
    """Binomial sampling, as a matrix on the moments, for each of some population sizes.

    Row k is a polynomial of degree k + 1 in 1/r. So a few matrices give those for all r above the
    degree by interpolation, which is exact in the first rows and improves with the degree.
    """

    def __init__(self, sizes: Ints, degree: int) -> None:
        self._degree, self._least = degree, 2 * degree
        large = 1 / np.maximum(sizes, self._least)
        self._middle = (large.max() + large.min()) / 2
        self._radius = max(np.ptp(large) / 2, 1e-300)
        self._terms = min(degree // 8 + 3 + int(degree * np.sqrt(8 * self._radius)), degree + 1)
        if large.max() == large.min():
            self._terms, self._series = 1, _drift(max(int(sizes[0]), self._least), degree)[None]
            return
        angles = np.pi * (np.arange(self._terms) + 0.5) / self._terms
        changes = _drifts(self._middle + self._radius * np.cos(angles), degree)
        self._series = np.tensordot(_cosine_transform(angles).T, changes, 1)

    def matrix(self, r: int) -> Floats:
        """For r members."""
        if r < self._least:
            return _drift(r, self._degree)
        return np.tensordot(self._polynomials(np.array([r]))[0], self._series, 1)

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


def _selection(g: Floats, degree: int) -> Floats:
    """The matrix from the moments of p to those of G(p), given G at the nodes."""
    nodes, to_weights = _nodes(degree)
    values = _basis(g, degree)
    bends = values[2:] - nodes[2:] @ values[:2]  # off the line between the two ends
    # What one share gains the other loses, and the smaller has more of its digits.
    bends[:, 0] = np.where(g[2:, 0] < 0.5, bends[:, 0], -bends[:, 1])
    bends[:, 1] = -bends[:, 0]
    return np.concatenate([values[:2], to_weights[2:, 2:] @ bends]).T


def _drifts(h: Floats, degree: int) -> Floats:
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


@lru_cache(maxsize=64)
def _drift(r: int, degree: int) -> Floats:
    return frozen(_drifts(np.array([1 / r]), degree)[0])


def _basis(shares: Floats, degree: int) -> Floats:
    """The functions whose expectations are followed, at each pair of shares."""
    angles = 2 * np.arctan2(np.sqrt(shares[:, 1]), np.sqrt(shares[:, 0]))
    chebyshev = np.cos(np.outer(angles, np.arange(degree)))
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
