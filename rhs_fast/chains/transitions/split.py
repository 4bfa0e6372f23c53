"""The plan for products over monomials (see monomials.h). It depends on n and r alone.

A monomial is the ascending list of its members' types, padded with -1.
"""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np

from rhs_fast._core.chains.monomials import GROUP, Split
from rhs_fast._util.types import Floats, Ints
from rhs_fast.chains.transitions.multinomials import coefficients, has_monomials
from rhs_fast.populations.lattice import Lattice

_STAIR = 24  # inner powers in a block, for three types


def has_split(lattice: Lattice) -> bool:
    """Whether the kernels' scaling keeps every monomial within a double's range."""
    return has_monomials(lattice) or (lattice.n == 3 and 1 < lattice.r <= 300)


@lru_cache(maxsize=2)
def split(lattice: Lattice) -> Split | Ratios:
    """The compiled plan."""
    n, r = lattice.n, lattice.r
    if n == 3 and r > 2 * _STAIR:
        return Ratios(lattice)
    half = n // 2
    # A state's index is a sum over its members, the i-th of type t adding ranks[i, t].
    ranks = np.array([[math.comb(n - 2 - t + r - i, r - i) for t in range(n)] for i in range(r)])
    places = np.empty(lattice.size, np.int32)
    parts, blocks, count, length = [], [], 0, 0
    for s in range(r + 1):
        sides = []
        for first, last, positions in ((0, half, np.arange(s)), (half, n, np.arange(s, r))):
            members = first + _monomials(last - first, len(positions))
            cuts = (members < (first + last) // 2).sum(axis=1) if n <= r else len(positions) // 2
            sides.append((ranks[positions, members].sum(axis=1), _cut(members, cuts, r)))
        (outer, outer_parts), (inner, inner_parts) = sorted(sides, key=lambda side: -len(side[0]))
        padding = -len(outer) % GROUP
        outers, inners = len(outer) + padding, len(inner)
        a, b = np.ogrid[: len(outer), :inners]
        places[outer[:, None] + inner] = length + _place(a, b, inners)
        parts += [outer_parts, np.full((padding, 2, r), -1, np.int16), inner_parts]
        blocks.append((count, outers, count + outers, inners, length))
        count, length = count + outers + inners, length + outers * inners
    recipes, pairs = _factors(np.concatenate(parts).reshape(-1, r), n)
    return Split(n, recipes, pairs, np.array(blocks), places, coefficients(lattice), length)


class Ratios:
    """Three types have no two halves of several types each, so their blocks would be vectors.

    But g^(a, b, c) = g_2^r (g_0 / g_2)^a (g_1 / g_2)^b, which is one triangular block, cut here
    into stairs. Each row divides by its largest share, so no power overflows.
    """

    def __init__(self, lattice: Lattice) -> None:
        r, states, self._size = lattice.r, lattice.states(), lattice.size
        # Factor t·r + k is the k-th power of share t, for 1 <= k <= r.
        types, powers = np.divmod(np.arange(3 * r), r)
        recipes = np.vstack([[0, 0], np.column_stack([(types * r + powers) * (powers > 0), types])])
        outers = np.minimum(np.arange(r + GROUP), r)
        pairs = [(a, 3 * r) for a in outers] + [(r + b if b else 0, 0) for b in range(r + 1)]
        firsts = np.arange(0, r + 1, _STAIR)
        heights, widths = (r - firsts + GROUP) // GROUP * GROUP, np.minimum(r + 1 - firsts, _STAIR)
        starts = np.append(0, (heights * widths).cumsum())
        blocks = np.column_stack([0 * firsts, heights, len(outers) + firsts, widths, starts[:-1]])
        choose = np.array([_binomials(k, r + 1) for k in range(r + 1)])
        weights = choose[r, states[:, 0]] * choose[r - states[:, 0], states[:, 1]]
        shared = recipes.astype(np.int32), np.array(pairs, np.int32), blocks
        self._plans = []
        for last in range(3):
            a, (stair, b) = states[:, last - 2], np.divmod(states[:, last - 1], _STAIR)
            places = (starts[stair] + _place(a, b, widths[stair])).astype(np.int32)
            self._plans.append(Split(3, *shared, places, weights, starts[-1]))

    def product(self, g: Floats, vector: Floats, on_left: bool) -> Floats:
        """As `Split.product`."""
        largest, out = g.argmax(axis=1), np.zeros(self._size if on_left else len(g))
        for last, plan in enumerate(self._plans):
            if len(rows := (largest == last).nonzero()[0]):
                shares = g[rows].take([last - 2, last - 1, last], axis=1)
                shares[:, :2] /= shares[:, 2:]
                if on_left:
                    out += plan.product(shares, vector[rows], True)
                else:
                    out[rows] = plan.product(shares, vector, False)
        return out


def _binomials(k: int, length: int) -> Floats:
    """C(k, i) for each i below that length."""
    i = np.arange(length - 1)
    return np.append(1, (np.maximum(k - i, 0) / (i + 1)).cumprod())


def _place(outer: Ints, inner: Ints, inners: Ints | int) -> Ints:
    """Within a block's part of V."""
    return (outer // GROUP * inners + inner) * GROUP + outer % GROUP


def _monomials(types: int, degree: int) -> Ints:
    return Lattice(types, degree).members() if degree else np.empty((1, 0), np.int64)


def _cut(members: Ints, cuts: Ints | int, r: int) -> np.ndarray:
    """Each monomial as two factors: its members before the cut, and those from it on."""
    padded = np.full((len(members), 2 * r), -1, np.int32)
    padded[:, : members.shape[1]] = members
    cut, positions = np.reshape(cuts, (-1, 1)), np.arange(r)
    rest = padded[np.arange(len(members))[:, None], cut + positions]
    return np.stack([np.where(positions < cut, padded[:, :r], -1), rest], axis=1)


def _factors(monomials: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
    """Recipes for the distinct ones and their prefixes, and the number of each among those."""
    numbers, recipes, count = np.zeros(len(monomials), np.int64), [np.zeros((1, 2), np.int64)], 1
    for types in monomials.T:
        longer = np.flatnonzero(types >= 0)
        keys, found = np.unique(numbers[longer] * n + types[longer], return_inverse=True)
        numbers[longer], count = count + found, count + len(keys)
        recipes.append(np.stack(np.divmod(keys, n), axis=1))
    return np.concatenate(recipes).astype(np.int32), numbers.astype(np.int32)
