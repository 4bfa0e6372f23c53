"""Tributaries of the fixed point graph: trees whose edges all lead to one root (§4.3.2)."""

import numpy as np

from rhs_fast._util.types import Floats, Ints


def cheapest_tributary(costs: Floats, root: int) -> Ints:
    """Each vertex's successor in the cheapest tributary, by Edmonds' algorithm. The root's is -1.

    Every vertex takes its cheapest edge. A cycle among those must be left by exactly one edge, so
    it becomes one vertex, whose edges cost what they add to the edge that they replace.
    """
    count = len(costs)
    costs = np.where(np.eye(count, dtype=bool), np.inf, costs)
    successors = costs.argmin(axis=1)
    successors[root] = -1
    cycle = np.array(_cycle(successors), int)
    if not len(cycle):
        return successors
    others = np.setdiff1d(np.arange(count), cycle)
    entering = costs[np.ix_(others, cycle)]
    leaving = costs[np.ix_(cycle, others)] - costs[cycle, successors[cycle]][:, None]
    contracted = np.block(
        [
            [costs[np.ix_(others, others)], entering.min(axis=1, keepdims=True)],
            [leaving.min(axis=0), np.inf],
        ]
    )
    *outside, outlet = cheapest_tributary(contracted, int(np.searchsorted(others, root)))
    for i, j in enumerate(outside):
        if j >= 0:
            successors[others[i]] = others[j] if j < len(others) else cycle[entering[i].argmin()]
    successors[cycle[leaving[:, outlet].argmin()]] = others[outlet]
    return successors


def _cycle(successors: Ints) -> list[int]:
    for vertex in range(len(successors)):
        walk: list[int] = []
        while vertex >= 0 and vertex not in walk:
            walk.append(vertex)
            vertex = int(successors[vertex])
        if vertex >= 0:
            return walk[walk.index(vertex) :]
    return []
