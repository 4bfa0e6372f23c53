"""Types that are multisets of k elements: in the order of `Lattice(elements, k)`, or for k = 1 in
the elements' own."""

import math

import numpy as np

from rhs_fast._util.memory import require_memory
from rhs_fast._util.types import Floats, Ints
from rhs_fast.populations.lattice import Lattice


def multiset_count(elements: int, k: int) -> int:
    """The number of types."""
    return math.comb(elements + k - 1, k)


def multisets(elements: int, k: int, start: int = 0, stop: int | None = None) -> Ints:
    """Row j has the elements of type j, ascending."""
    if k == 1:
        return np.arange(start, elements if stop is None else stop)[:, None]
    return Lattice(elements, k).members(start, stop)


def multiset_places(elements: int, k: int) -> Ints:
    """The type of a multiset is the sum over i of entry i, e, where e is its i-th least element."""
    if k == 1:
        return np.arange(elements)[None]
    places = [np.arange(elements)]
    for _ in range(k - 1):
        places.append(places[-1].cumsum())
    return np.array(places)[::-1, ::-1]


def multiset_types(members: Ints, elements: int) -> Ints:
    """The type of each row of elements."""
    k = members.shape[1]
    return multiset_places(elements, k)[np.arange(k), np.sort(members, axis=1)].sum(axis=1)


def multiset_law(p: Floats, k: int) -> Floats:
    """The law of the type of k independent draws from p."""
    # k! ∏ p^c / c!, one draw at a time: `repeats` counts the copies of its element so far.
    size = (8 * k + 40) * multiset_count(len(p), k)
    require_memory(size, f"the law of {k} parents", "use simulate, or a quotient")
    members = multisets(len(p), k)
    law, repeats = p[members[:, 0]], np.ones(len(members))
    for i in range(1, k):
        repeats = np.where(members[:, i] == members[:, i - 1], repeats + 1, 1)
        law *= p[members[:, i]] * (i + 1) / repeats
    return law


def orderings(members: Ints) -> np.ndarray:
    """In how many orders each ascending row can be drawn, as Python integers."""
    ways, repeats = np.ones(len(members), object), np.ones(len(members), np.int64)
    for i in range(1, members.shape[1]):
        repeats = np.where(members[:, i] == members[:, i - 1], repeats + 1, 1)
        ways = ways * (i + 1) // repeats.astype(object)
    return ways
