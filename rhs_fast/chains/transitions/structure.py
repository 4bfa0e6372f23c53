"""Which states lead to which (§4.2), from the supports of G and never from rounded entries of Q.

Population q can follow p exactly when G(p) is positive on every type in q. That relation is held
as a graph whose first nodes are the states. Further nodes stand for sets of types, which keeps it
small: a state leads to the support of G there, a set to its subsets, and a set to the states that
have exactly those types.
"""

from __future__ import annotations

import math
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from rhs_fast._util.errors import TooLargeError
from rhs_fast._util.memory import require_memory
from rhs_fast._util.types import Bools, Ints
from rhs_fast.chains.settings import alternatives


class Structure:
    """`graph` is a CSR array whose stored entries are edges, or None if every step is possible."""

    def __init__(self, size: int, graph: Any = None) -> None:
        self.size, self.graph = size, graph

    def reachable(self, sources: Bools, stops: Bools | None = None, back: bool = False) -> Bools:
        """The states on walks from the sources, or with `back` to them. A stop ends a walk."""
        if self.graph is None:
            if back:
                return sources | (sources.any() if stops is None else sources.any() & ~stops)
            return sources | (sources if stops is None else sources & ~stops).any()
        if sources.all():
            return sources.copy()
        from scipy.sparse import csgraph, csr_array

        graph = self._without(stops)
        graph = graph.T.tocsr() if back else graph
        root = graph.shape[0]
        indices = np.append(graph.indices, np.flatnonzero(sources).astype(graph.indices.dtype))
        offsets = np.append(graph.indptr, np.int64(len(indices))).astype(indices.dtype)
        rooted = csr_array((np.ones(len(indices)), indices, offsets), shape=(root + 1, root + 1))
        found = np.zeros(root + 1, bool)
        found[csgraph.breadth_first_order(rooted, root, return_predecessors=False)] = True
        return found[: self.size]

    def components(self) -> Ints:
        """A label for each state, shared by those that reach each other."""
        return np.zeros(self.size, np.int64) if self.graph is None else self._labels[: self.size]

    @cached_property
    def closed(self) -> Ints:
        """The number of each state's closed class, in order of their first states, or -1."""
        if self.graph is None or not self._labels.any():
            return np.zeros(self.size, np.int64)
        sources = np.repeat(self._labels, np.diff(self.graph.indptr))
        is_open = np.zeros(self._labels.max() + 1, bool)
        is_open[sources[sources != self._labels[self.graph.indices]]] = True
        labels = self._labels[: self.size]
        kept, firsts = np.unique(labels, return_index=True)
        kept = kept[np.argsort(firsts)]
        kept = kept[~is_open[kept]]
        numbers = np.full(len(is_open), -1)
        numbers[kept] = np.arange(len(kept))
        return numbers[labels]

    @cached_property
    def classes(self) -> int:
        """The number of closed classes."""
        return 1 if self.graph is None else int(self.closed.max()) + 1

    def trapped(self, stops: Bools) -> Bools:
        """The states of the closed classes that hold no stop."""
        free = np.ones(self.classes + 1, bool)
        free[self.closed[stops]] = free[-1] = False
        return free[self.closed]

    def closed_classes(self) -> list[Ints]:
        """The states of each closed class."""
        states = np.flatnonzero(self.closed >= 0)
        if self.classes == 1:
            return [states]
        states = states[np.argsort(self.closed[states], kind="stable")]
        return np.split(states, np.bincount(self.closed[states]).cumsum()[:-1])

    def is_connected(self, inside: Bools) -> bool:
        """Whether the states of a set all reach each other within it."""
        return self.graph is None or not np.ptp(
            _strong(self._without(~inside))[: self.size][inside]
        )

    def longest_walk(self, inside: Bools) -> float:
        """The most states that a walk within a set can visit: inf if the set has a cycle."""
        if self.graph is None or not inside.any():
            return math.inf if inside.any() else 0
        graph = self._without(~inside)
        labels = _strong(graph)
        if graph.diagonal().any() or len(np.unique(labels)) < len(labels):
            return math.inf
        lengths, is_state = np.zeros(len(labels)), np.arange(len(labels)) < self.size
        movers = np.flatnonzero(np.diff(graph.indptr))
        while True:
            onward = np.maximum.reduceat(lengths[graph.indices], graph.indptr[movers])
            if (lengths[movers] == onward + is_state[movers]).all():
                return lengths[: self.size].max()
            lengths[movers] = onward + is_state[movers]

    def is_ergodic(self) -> bool:
        """Whether some power of Q is positive."""
        return self.graph is None or (not self.closed.any() and self.period(0) == 1)

    def period(self, state: int) -> int:
        """The period of the closed class that holds a state."""
        return self.cyclic_classes(state, self.closed == self.closed[state])[0]

    def cyclic_classes(self, state: int, inside: Bools) -> tuple[int, Ints]:
        """The greatest d, and labels, such that each step within a set adds 1 to the label mod d.

        d is 1 unless `state` leads to the whole set.
        """
        aperiodic = 1, np.zeros(self.size, np.int64)
        if self.graph is None or self.graph.diagonal()[: self.size][inside].any():
            return aperiodic
        from scipy.sparse import csgraph

        timed = self._without(~inside).copy()
        sources = np.repeat(np.arange(timed.shape[0]), np.diff(timed.indptr))
        timed.data = (sources < self.size).astype(float)  # only a step from a state takes time
        times = csgraph.dijkstra(timed, indices=state)
        if not np.isfinite(times[: self.size][inside]).all():
            return aperiodic
        times[: self.size][~inside] = np.inf
        tails, heads = times[sources], times[timed.indices]
        within = np.isfinite(tails) & np.isfinite(heads)
        slack = tails[within] + timed.data[within] - heads[within]
        period = max(int(np.gcd.reduce(slack.astype(np.int64))), 1)
        return period, np.where(inside, times[: self.size], 0).astype(np.int64) % period

    @cached_property
    def _labels(self) -> Ints:
        return _strong(self.graph)

    def _without(self, stops: Bools | None) -> Any:
        """The graph with no edges from the stops."""
        if stops is None or not stops.any():
            return self.graph
        moves = np.ones(self.graph.shape[0], bool)
        moves[: self.size] = ~stops
        degrees = np.diff(self.graph.indptr)
        return adjacency(degrees * moves, self.graph.indices[np.repeat(moves, degrees)])


def _strong(graph: Any) -> Ints:
    from scipy.sparse import csgraph

    return csgraph.connected_components(graph, connection="strong")[1].astype(np.int64)


def adjacency(degrees: Ints, successors: np.ndarray) -> Any:
    """The graph in which each node in turn leads to that many of the successors."""
    from scipy.sparse import csr_array

    if len(successors) >= 2**31:  # SciPy's graph routines number the edges in 32 bits
        raise TooLargeError("the chain's graph has 2^31 edges or more; use simulate")
    offsets = np.append(0, degrees.cumsum()).astype(np.int32)
    entries = np.ones(len(successors)), successors.astype(np.int32, copy=False), offsets
    return csr_array(entries, shape=(len(degrees), len(degrees)))


def from_supports(present: Bools, possible: Bools, r: int) -> Structure:
    """State p holds the types present[p], and its children have the types possible[p]."""
    from scipy.sparse import csr_array

    size, n = present.shape
    if r == 1:
        _require_edges(int(np.count_nonzero(possible)), n, r)
        successors = np.broadcast_to(np.arange(n, dtype=np.int32), (n, n))[possible[:, ::-1]]
        return Structure(size, adjacency(possible.sum(axis=1), successors))
    keys, nodes = np.unique(_keys(np.concatenate([present, possible])), return_inverse=True)
    sets = np.unpackbits(_bytes(keys), axis=1, count=n).view(bool)
    counts, states = sets.sum(axis=1), np.arange(size)
    tails, heads = [states, size + nodes[:size]], [size + nodes[size:], states]

    # Every set of at most r types is some state's, so a larger one goes straight to those of r.
    lengths = np.unique(counts[counts > 1]).tolist()
    _require_edges(
        sum(math.comb(k, min(k - 1, r)) * int((counts == k).sum()) for k in lengths), n, r
    )
    singles = np.packbits(np.eye(n, dtype=bool), axis=1)
    for k in lengths:
        owners = np.flatnonzero(counts == k)
        types = np.nonzero(sets[owners])[1].reshape(-1, k)
        picks = np.array(list(combinations(range(k), min(k - 1, r))))
        step = max(1, (1 << 22) // (picks.size * singles.shape[1]))
        for first in range(0, len(owners), step):
            subsets = singles[types[first : first + step][:, picks]].sum(axis=2, dtype=np.uint8)
            tails.append(size + np.repeat(owners[first : first + step], len(picks)))
            heads.append(
                size + np.searchsorted(keys, _as_keys(subsets.reshape(-1, subsets.shape[2])))
            )
    edges = np.concatenate(tails).astype(np.int32), np.concatenate(heads).astype(np.int32)
    return Structure(
        size, csr_array((np.ones(len(edges[0])), edges), shape=(size + len(keys),) * 2)
    )


def _require_edges(count: int, n: int, r: int) -> None:
    require_memory(48 * count, "the graph of the possible transitions", alternatives(n, r))


def _keys(sets: Bools) -> np.ndarray:
    return _as_keys(np.packbits(sets, axis=1))


def _as_keys(packed: np.ndarray) -> np.ndarray:
    """One sortable item for each row of bytes. Integers sort several times faster."""
    width = max(8, packed.shape[1])
    padded = np.zeros((len(packed), width), np.uint8)
    padded[:, : packed.shape[1]] = packed
    return padded.view(np.uint64 if width == 8 else f"V{width}").ravel()


def _bytes(keys: np.ndarray) -> np.ndarray:
    return keys.view(np.uint8).reshape(len(keys), -1)
