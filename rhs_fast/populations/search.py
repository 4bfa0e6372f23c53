"""What this layer needs to know of a heuristic, which is defined in a later one."""

from __future__ import annotations

import bisect
import math
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from rhs_fast._util.checks import whole
from rhs_fast._util.types import Bools, Element, Floats
from rhs_fast.landscapes.landscape import Landscape


class Search(Protocol):
    """The part of `Heuristic` that sets, starts and the multinomial law use."""

    n: int
    landscape: Landscape | None
    time_dependent: bool
    _group: int

    @property
    def uniform(self) -> Floats: ...
    @property
    def optima(self) -> np.ndarray | None: ...
    def index(self, element: Element) -> int: ...
    def jacobian(self, p: ArrayLike, *, t: int | None = None) -> Floats: ...
    def _evaluate(self, p: Floats, t: int | None) -> Floats: ...
    def _linearize(self, p: Floats, t: int | None = None) -> Any: ...
    def _support(self, counts: np.ndarray, t: int | None = None) -> Bools: ...
    def _admit(self, r: int) -> None: ...
    def _require_homogeneous(self, question: str) -> None: ...
    def _require_deterministic(self, question: str) -> None: ...
    def _width(self) -> int: ...


def admitted_size(G: Search, r: Any) -> int:
    """r, once it is clear that G is a heuristic that describes populations of that size."""
    if not hasattr(G, "_admit"):
        raise ValueError(
            f"G must be a heuristic, not {type(G).__name__}: wrap a function of your own with "
            "Heuristic.from_function(f, n)"
        )
    size = whole(r, "r", 1)
    G._admit(size)
    return size


def element_count(G: Search) -> int:
    """How many elements sets and starts can name: G's types, or the strings that they group."""
    k = G._group
    if k == 1:
        return G.n
    if G.landscape is not None:
        return G.landscape.n
    return bisect.bisect_left(range(G.n + 1), G.n, key=lambda m: math.comb(m + k - 1, k))
