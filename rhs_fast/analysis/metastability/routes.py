"""Minimum action paths between stable points: a climb to a saddle, and the flow down from it.

From an unstable point the flow runs down, for nothing, into every basin that its unstable manifold
meets. So only the climb is optimised, which is far better conditioned than the whole path. It may
begin in a basin that the point does not touch, and cut across others. A point with several
unstable directions touches several basins, and one climb to it may cost less than two climbs over
the lower saddles beside it. A pass is a saddle of index one: it has one unstable direction.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np

from rhs_fast._util.types import Floats
from rhs_fast.analysis.fixed_points.point import FixedPoint, FixedPoints
from rhs_fast.analysis.flow.limit import limit
from rhs_fast.analysis.flow.local import in_threads, same_point
from rhs_fast.analysis.metastability.paths import Route, cheapest, orbit_to, separation
from rhs_fast.heuristics.base import Heuristic

Routes = dict[tuple[int, int], Route]

_NEAR = 2e-4  # how closely an orbit begins and ends at fixed points, as a part of its length
_OVER = 0.1  # how near to a pass a path over it comes, as a part of the way down from there


class _Saddle(NamedTuple):
    """An unstable point, and the flow from it to each stable point that it leads to."""

    point: FixedPoint
    orbits: dict[int, Floats]

    @property
    def has_index_one(self) -> bool:
        """Whether it has just one unstable direction."""
        return self.point.dimension == len(self.point.point) - 2


def cheapest_routes(
    G: Heuristic, stable: FixedPoints, points: FixedPoints, workers: int | None
) -> Routes:
    """Routes for enough ordered pairs of stable points to join them all."""
    routes: Routes = {}
    if len(stable) < 2:
        return routes
    compiled, indices = G.rhs_step is not None and G.n > 4, range(len(stable))

    def search(job: Callable[..., Routes], items: Sequence[Any]) -> None:
        """Each search has only to beat the earlier calls, so workers do not change the result."""
        known = closure(routes, len(stable))[0]
        for found in in_threads(compiled, partial(job, G, stable, known), items, workers):
            _keep_cheapest(routes, found)

    unstable = [found for found in points if found.differentiable and not found.stable]
    saddles = in_threads(compiled, partial(_saddle, G, stable), unstable, workers)
    saddles = [saddle for saddle in saddles if len(saddle.orbits) > 1]
    passes = [saddle for saddle in saddles if saddle.has_index_one]
    search(_climb, [(i, saddle) for saddle in passes for i in saddle.orbits])
    search(
        _climb,
        [(i, saddle) for saddle in saddles if not saddle.has_index_one for i in saddle.orbits],
    )
    search(_climb, [(i, saddle) for saddle in passes for i in indices if i not in saddle.orbits])
    if not (points.complete and len(routes) == len(stable) == 2):
        # A fixed point may be missing, so each pair also gets a path that is told of none.
        search(partial(_across, passes, _indices_balance(points)), list(permutations(indices, 2)))
    return routes


def _indices_balance(points: FixedPoints) -> bool:
    """Whether the points' indices sum to 1, as those of a complete list do (Lefschetz)."""
    return sum((-1) ** int((found.eigenvalues.real > 1).sum()) for found in points) == 1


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


def _saddle(G: Heuristic, stable: FixedPoints, saddle: FixedPoint) -> _Saddle:
    reach = separation(saddle.point, stable.points).min()
    orbits: dict[int, Floats] = {}
    for start in _departures(saddle, _NEAR * reach):
        end = limit(G, start)
        for i, found in enumerate(stable):
            if i not in orbits and same_point(end, found.point):
                orbits[i] = np.vstack(
                    [saddle.point, orbit_to(G, start, end, _NEAR * reach), found.point]
                )
    return _Saddle(saddle, orbits)


def _climb(G: Heuristic, stable: FixedPoints, known: Floats, job: tuple[int, _Saddle]) -> Routes:
    """Up from stable point i to an unstable point, and down into each other basin beside it."""
    i, (saddle, orbits) = job
    if (orbit := orbits.get(i)) is None:
        guess = _straight(stable[i].point, saddle.point, _gap(stable[i]))
    else:  # where the flow is a gradient, the cheapest climb is the flow in reverse
        reach = separation(saddle.point, stable.points).min()
        moving = np.minimum(separation(orbit, orbit[0]), separation(orbit, orbit[-1])) > reach / 50
        moving[[0, -1]] = True
        guess = np.repeat(orbit[moving][::-1], 1 + (moving.sum() < 6), axis=0)
    climb = cheapest(G, guess, known[i, list(orbits)].max())
    if climb is None:
        return {}
    return {
        (i, j): Route(climb.cost, np.vstack([climb.path, orbits[j][1:]])) for j in orbits if j != i
    }


def _departures(saddle: FixedPoint, reach: float) -> Floats:
    """Populations at about that separation from an unstable point, on its unstable manifold."""
    x, unstable = saddle.point, abs(saddle.eigenvalues) > 1
    vectors = saddle.eigenvectors[unstable] * (x > 1e-12)  # they are right only absolutely
    vectors = vectors.real + vectors.imag
    vectors /= np.maximum(np.linalg.norm(vectors / np.sqrt(x + 1e-12), axis=1)[:, None], 1e-9)
    if len(vectors) > 1:  # the weaker directions need a head start
        rng, shape = np.random.default_rng(0), (min(6 * len(vectors), 24), len(vectors))
        weights = rng.standard_normal(shape) * 10 ** rng.uniform(-4, 0, shape)
        vectors = np.vstack([vectors, weights / abs(weights).max(axis=1)[:, None] @ vectors])
    starts = np.maximum(x + 2 * reach * np.vstack([vectors, -vectors]), x / 2)
    return starts / starts.sum(axis=1, keepdims=True)


def _across(
    passes: list[_Saddle],
    balanced: bool,
    G: Heuristic,
    stable: FixedPoints,
    known: Floats,
    pair: tuple[int, int],
) -> Routes:
    """The cheapest path near the straight one, if it beats what is known.

    It is dropped once it enters the last basin over a known pass, to which the climb is known. If
    the fixed points are `balanced`, so that none is seen to be missing, it gets only a first try.
    """
    a, b = stable[pair[0]], stable[pair[1]]
    entrances = [saddle.point.point for saddle in passes if pair[1] in saddle.orbits]

    def is_known(path: Floats) -> bool:
        over = (separation(path, x).min() < _OVER * separation(x, b.point) for x in entrances)
        return balanced or any(over)

    route = cheapest(G, _straight(a.point, b.point, min(_gap(a), _gap(b))), known[pair], is_known)
    return {} if route is None else {pair: route}


def _gap(found: FixedPoint) -> float:
    """The rate at which the flow returns to a stable point."""
    return max(1 - found._moduli()[0], 1e-9)


def _straight(x: Floats, y: Floats, gap: float) -> Floats:
    """The segment from x to y, slower at its ends, in about the time that the flow takes."""
    along = np.linspace(0, np.pi / 2, int(min(12 + 6 / gap, 100)))[:, None]
    return np.cos(along) ** 2 * x + np.sin(along) ** 2 * y
