"""The plan for products over monomials (see monomials.h). It depends on n and r alone.

A monomial is the ascending list of its members' types, padded with -1.
"""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np

from rhs_fast._core.monomials import GROUP, Split
from rhs_fast._util.types import Ints
from rhs_fast.chains.multinomials import coefficients
from rhs_fast.populations.lattice import Lattice


@lru_cache(maxsize=2)
def split(lattice: Lattice) -> Split:
    """The compiled plan."""
    n, r = lattice.n, lattice.r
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
        places[outer[:, None] + inner] = length + (a // GROUP * inners + b) * GROUP + a % GROUP
        parts += [outer_parts, np.full((padding, 2, r), -1, np.int16), inner_parts]
        blocks.append((count, outers, count + outers, inners, length))
        count, length = count + outers + inners, length + outers * inners
    recipes, pairs = _factors(np.concatenate(parts).reshape(-1, r), n)
    return Split(n, recipes, pairs, np.array(blocks), places, coefficients(lattice), length)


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
