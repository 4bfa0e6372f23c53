"""A grid: some of the counts 0..r, with positive weights that turn sums over all into sums on it.

A row of Q is smooth on the scale of its standard deviation σ. The trapezoidal rule sums such a
function with an error of about exp(-2π²σ²/h²), so a stride h just under σ is enough. Strides double
as σ grows, and halve down to 1 on the way to a cut: a place where a function may jump or bend.
Smooth windows join them. Every node is a real population, and a coarser grid of the same level is
a subset of a finer one.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from rhs_fast._core.chains.quadrature import Binomials, rule
from rhs_fast._util.checks import frozen
from rhs_fast._util.memory import require_memory
from rhs_fast._util.types import Bools, Floats, Ints
from rhs_fast.chains.numbers import ExtendedFloat
from rhs_fast.chains.settings import alternatives
from rhs_fast.chains.spaces.base import StateSpace
from rhs_fast.populations.lattice import Lattice
from rhs_fast.populations.starts import FixedStart, Start
from rhs_fast.populations.targets import BoundSet

#: Ascending counts c, each of which says that nothing need be smooth from c - 1 to c.
Cuts = tuple[int, ...]

# For each level of refinement: the first stride after 1, the fewest nodes to a standard deviation,
# and a window's standard deviation in strides. Neighbouring levels have no stride but 1 in common,
# so that they cannot agree by making the same error.
_LEVELS = ((3, 1.55, 1.6), (2, 2.0, 1.8), (3, 3.1, 2.4), (2, 4.65, 3.2))
LEVELS = len(_LEVELS)
_TRACE = 1e-17  # the weight of a node that is there only to start from


class Grid(StateSpace):
    """State i has nodes[i] members of type 0, and stands for weights[i] populations."""

    def __init__(self, r: int, nodes: Ints, weights: Floats) -> None:
        self.r, self.lattice = r, Lattice(2, r)
        self.nodes, self.weights = frozen(nodes), frozen(weights)
        self.log_weights = frozen(np.log(weights))

    def __reduce__(self) -> tuple[Any, ...]:
        return Grid, (self.r, self.nodes, self.weights)

    @cached_property
    def binomials(self) -> Binomials:
        """The laws of r draws, as masses on the nodes."""
        return Binomials(self.nodes, self.log_weights, self.r)

    @property
    def size(self) -> int:
        return len(self.nodes)

    def require_room(self) -> None:
        _require_nodes(self.size, self.r)

    def rank(self, counts: Ints) -> int:
        return int(self.nodes.searchsorted(counts[0]))

    def counts(self, states: Ints | None = None) -> Ints:
        return pairs(self.nodes if states is None else self.nodes[states], self.r)

    def mask(self, populations: BoundSet) -> Bools:
        return populations.test(self.counts())

    def start_law(self, start: Start) -> ExtendedFloat:
        if isinstance(start, FixedStart):
            return ExtendedFloat.of(self.nodes == start.counts()[0])
        return ExtendedFloat.exp(self.mixture(start.law()[None], np.zeros(1)))

    def mean(self, p: Floats) -> Floats:
        total = p @ self.counts()
        return total / total.sum()

    def on_lattice(self, masses: ExtendedFloat) -> ExtendedFloat:
        """Each population takes the density at the next node, which keeps zeros where they are."""
        return (masses / self.weights)[self.nodes.searchsorted(np.arange(self.r + 1))]

    def at_states(self, values: np.ndarray) -> np.ndarray:
        return values[self.nodes]

    def mixture(self, g: Floats, logs: Floats) -> Floats:
        """The log masses after r draws from g[i], which has the log chance logs[i]."""
        with np.errstate(divide="ignore"):
            odds = np.log(g[:, 0] / g[:, 1])
        rows = np.flatnonzero(np.isfinite(odds) & (logs > -np.inf))
        rows = rows[odds[rows].argsort(kind="stable")]
        masses = np.full(self.size, -np.inf)
        if len(rows):
            masses = self.binomials.mixture(g[rows], odds[rows], logs[rows])
        for end, sure in ((0, odds == -np.inf), (-1, odds == np.inf)):
            if sure.any():
                masses[end] = np.logaddexp(masses[end], log_sum(logs[sure]))
        return masses


@lru_cache(maxsize=12)
def make_grid(
    r: int, level: int, cuts: Cuts = (), start: int | None = None, spread: float = 1.0
) -> Grid:
    """For functions as smooth as `spread` standard deviations. `start` is made a node."""
    first, density, softness = _LEVELS[level]
    expected = int(node_count(r, level) / spread) + min(r, 500 * (len(cuts) + 2))
    _require_nodes(expected, r)
    strides, margins = [1], [0.0]
    while (share := 4 * (density * first / spread) ** 2 / r) < 1 and first < r:
        strides.append(first)
        margins.append(r / 2 * share / (1 + math.sqrt(1 - share)))  # where σ gets that large
        first *= 2
    edges = np.array([0, *cuts, r + 1], np.int64)
    nodes, weights = rule(edges, np.array(strides, np.int64), np.array(margins), softness, expected)
    if start is not None and nodes[place := nodes.searchsorted(start)] != start:
        nodes, weights = np.insert(nodes, place, start), np.insert(weights, place, _TRACE)
    return Grid(r, nodes, weights)


def whole_grid(r: int) -> Grid:
    """Every count, with weight 1."""
    require_memory(150.0 * r, f"a list of {r + 1:,} populations", "ask for a mean or for a set")
    return Grid(r, np.arange(r + 1), np.ones(r + 1))


def node_count(r: int, level: int) -> float:
    """Roughly, without cuts."""
    return min(r + 1, 1.5 * math.pi * _LEVELS[level][1] * math.sqrt(r) + 100)


def joined(*cuts: Iterable[int]) -> Cuts:
    """All of those cuts."""
    return tuple(sorted(set().union(*cuts)))


def pairs(first: Ints, r: int) -> Ints:
    """The populations with those counts of type 0."""
    return np.column_stack([first, r - first])


def log_sum(logs: Floats) -> float:
    """log Σ exp(logs), which is -inf for none."""
    top = float(logs.max(initial=-np.inf))
    return top + math.log(np.exp(logs - top).sum()) if top > -math.inf else top


def _require_nodes(count: int, r: int) -> None:
    require_memory(150.0 * count, f"a grid of {count:,} nodes", alternatives(2, r))
