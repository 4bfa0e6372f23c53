"""Cheap paths between stable points: over the unstable points between them, and straight across.

From an unstable point the flow runs down, for nothing, into every basin that its unstable manifold
meets. A point with several unstable directions touches several basins, and one climb to it may
cost less than two climbs over the lower saddles beside it.
"""

from __future__ import annotations

from functools import partial
from itertools import permutations

import numpy as np

from rhs_fast._util.types import Floats
from rhs_fast.analysis.limit import limit
from rhs_fast.analysis.local import in_threads
from rhs_fast.analysis.paths import Route, cheapest, descent, separation
from rhs_fast.analysis.point import FixedPoint, FixedPoints, same_point
from rhs_fast.heuristics.base import Heuristic

Routes = dict[tuple[int, int], Route]

_NEAR = 2e-4  # how closely a descent begins and ends at fixed points, as a part of its length


def cheapest_routes(
    G: Heuristic, stable: FixedPoints, points: FixedPoints, workers: int | None
) -> Routes:
    """Routes for enough ordered pairs of stable points to join them all."""
    routes: Routes = {}
    if len(stable) < 2:
        return routes
    compiled = G._native is not None and G.n > 4
    unstable = [found for found in points if found.differentiable and not found.stable]
    for simple in True, False:
        known = closure(routes, len(stable))[0]
        tops = [found for found in unstable if (found.dimension == G.n - 2) == simple]
        for found in in_threads(compiled, partial(_over, G, stable, known), tops, workers):
            _keep_cheapest(routes, found)
    if points.complete and len(routes) == len(stable) == 2:
        return routes
    # A fixed point may be missing, or lie beyond a third basin, so each pair also gets a path
    # that is told of none.
    known, pairs = closure(routes, len(stable))[0], list(permutations(range(len(stable)), 2))
    for found in in_threads(compiled, partial(_across, G, stable, known), pairs, workers):
        _keep_cheapest(routes, found)
    return routes


def closure(routes: Routes, count: int) -> tuple[Floats, np.ndarray]:
    """The least total cost for each pair, and the stop before the last on the way (Floyd)."""
    from scipy.sparse.csgraph import csgraph_from_dense, floyd_warshall

    direct = np.full((count, count), np.inf)
    for pair, route in routes.items():
        direct[pair] = max(route.cost, 0)
    return floyd_warshall(csgraph_from_dense(direct, null_value=np.inf), return_predecessors=True)


def _keep_cheapest(routes: Routes, more: Routes) -> None:
    for pair, route in more.items():
        if pair not in routes or route.cost < routes[pair].cost:
            routes[pair] = route


def _over(G: Heuristic, stable: FixedPoints, known: Floats, top: FixedPoint) -> Routes:
    """Up to an unstable point from each basin that it touches, and down into each other."""
    reach = separation(top.point, stable.points).min()
    falls: dict[int, Floats] = {}
    for start in _departures(top, _NEAR * reach):
        end = limit(G, start)
        for i, found in enumerate(stable):
            if i not in falls and same_point(end, found.point):
                falls[i] = np.vstack(
                    [top.point, descent(G, start, end, _NEAR * reach), found.point]
                )
    routes = {}
    for i, fall in falls.items() if len(falls) > 1 else ():
        # Where the flow is a gradient, the cheapest climb is the flow in reverse.
        moving = np.minimum(separation(fall, fall[0]), separation(fall, fall[-1])) > reach / 50
        moving[[0, -1]] = True
        guess = np.repeat(fall[moving][::-1], 1 + (moving.sum() < 6), axis=0)
        if climb := cheapest(G, guess, known[i, list(falls)].max()):
            for j in falls.keys() - {i}:
                routes[i, j] = Route(climb.cost, np.vstack([climb.path, falls[j][1:]]))
    return routes


def _departures(top: FixedPoint, reach: float) -> Floats:
    """Populations at about that separation from an unstable point, on its unstable manifold."""
    x, unstable = top.point, abs(top.eigenvalues) > 1
    vectors = top.eigenvectors[unstable] * (x > 1e-12)  # they are right only absolutely
    vectors = vectors.real + vectors.imag
    vectors /= np.maximum(np.linalg.norm(vectors / np.sqrt(x + 1e-12), axis=1)[:, None], 1e-9)
    if len(vectors) > 1:  # the weaker directions need a head start
        rng, shape = np.random.default_rng(0), (min(6 * len(vectors), 24), len(vectors))
        weights = rng.standard_normal(shape) * 10 ** rng.uniform(-4, 0, shape)
        vectors = np.vstack([vectors, weights / abs(weights).max(axis=1)[:, None] @ vectors])
    starts = np.maximum(x + 2 * reach * np.vstack([vectors, -vectors]), x / 2)
    return starts / starts.sum(axis=1, keepdims=True)


def _across(G: Heuristic, stable: FixedPoints, known: Floats, pair: tuple[int, int]) -> Routes:
    """The cheapest path near the straight one, if it beats what is known."""
    a, b = stable[pair[0]], stable[pair[1]]
    gap = 1 - max(found._moduli()[0] for found in (a, b))
    along = np.linspace(0, np.pi / 2, int(min(12 + 6 / gap, 100)))[:, None]
    path = np.cos(along) ** 2 * a.point + np.sin(along) ** 2 * b.point
    route = cheapest(G, path, known[pair])
    return {} if route is None else {pair: route}
