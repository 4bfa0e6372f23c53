"""The meta-level chain (§4.3.2): how a large population moves among the stable fixed points.

It goes from ω_i to ω_j with probability exp(-r ρ_ij + o(r)), where ρ_ij is the cost of the cheapest
path. As r grows, the steady state gathers at the root of the cheapest tributary (Thm 11).
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise, permutations
from types import MappingProxyType

import numpy as np

from rhs_fast._util.checks import flag, frozen, whole
from rhs_fast._util.errors import ConvergenceError, TooLargeError
from rhs_fast._util.immutable import Immutable, immutable
from rhs_fast._util.threads import limits_blas
from rhs_fast._util.types import Floats, Ints
from rhs_fast._util.verdict import Verdict
from rhs_fast.analysis.dynamics.classify import convergence, hyperbolicity
from rhs_fast.analysis.dynamics.smoothness import smoothness
from rhs_fast.analysis.fixed_points.find import fixed_points
from rhs_fast.analysis.fixed_points.point import FixedPoints
from rhs_fast.analysis.flow.local import homogeneous
from rhs_fast.analysis.flow.support_graph import limited_type, surely_interior, vertex
from rhs_fast.analysis.metastability.action import path_cost, without_traces
from rhs_fast.analysis.metastability.routes import cheapest_routes, closure
from rhs_fast.analysis.metastability.tributaries import cheapest_tributary
from rhs_fast.chains.solvers.elimination import log_stationary
from rhs_fast.heuristics.base import Heuristic

LARGEST_GRAPH = 1 << 18  # ordered pairs of stable points, times the number of types
_TIE = 1e-4  # the part of a cost by which the hardest paths may stop short of their minimum


@immutable
@dataclass(frozen=True, eq=False, repr=False)
class MetaChain(Immutable):
    """The fixed point graph, with its cheapest tributaries (spanning in-trees).

    Attributes
    ----------
    fixed_points : FixedPoints
        The m stable ones, which every index here refers to.
    costs : ndarray, shape (m, m)
        ρ, row = from. Each is the cost of a path, so it errs only upwards.
    paths : ndarray of ndarray, shape (m, m)
        `paths[i][j]` or `paths[i, j]` is that path, one population to a row.
    tributaries : ndarray of int, shape (m, m)
        Row k holds each point's successor in the cheapest tributary to k, and -1 at k.
    tributary_costs : ndarray, shape (m,)
        The cost of each of those.

    Examples
    --------
    >>> import rhs_fast as rhs
    >>> G = rhs.SGA([1, 0.5, 0.5, 1.1], mutation=0.03, crossover=0.8)
    >>> meta = rhs.meta_chain(G)
    >>> G.label(int(meta.fixed_points[meta.dominant].point.argmax()))
    '11'
    """

    _built_by = "meta_chain(G)"

    fixed_points: FixedPoints
    costs: Floats
    paths: np.ndarray
    tributaries: Ints
    tributary_costs: Floats
    _conditions: dict[str, Verdict]

    @property
    def conditions(self) -> Mapping[str, Verdict]:
        """A read-only mapping from each condition of Thm 11 to the `Verdict` on it."""
        return MappingProxyType(self._conditions)

    @property
    def ties(self) -> tuple[int, ...]:
        """The points that share the cheapest tributary, to the costs' accuracy, if several do."""
        margin = _TIE * self.tributary_costs.min()
        best = np.flatnonzero(self.tributary_costs <= self.tributary_costs.min() + margin)
        return tuple(best.tolist()) if len(best) > 1 else ()

    @property
    def dominant(self) -> int | None:
        """Thm 11: the point at which a large population spends its time. None if there are ties."""
        return None if self.ties else int(self.tributary_costs.argmin())

    def stationary(self, r: int, log: bool = False) -> Floats:
        """The stationary distribution of the chain with rates exp(-r ρ).

        It omits factors exp(o(r)), so only its exponential rates are those of the exact chain.

        Parameters
        ----------
        r : int
            The population size.
        log : bool, default False
            Whether to return natural logarithms, which do not underflow.

        Returns
        -------
        ndarray, shape (m,)
            The share of time at each stable point.

        Raises
        ------
        ConvergenceError
            If points are tied, and r is so large that their shares hang on the costs' errors.

        Examples
        --------
        >>> import rhs_fast as rhs
        >>> G = rhs.SGA([1, 0.5, 0.5, 1.1], mutation=0.03, crossover=0.8)
        >>> rhs.meta_chain(G).stationary(10).round(2)
        array([0.85, 0.15])
        """
        r = whole(r, "r", 1)
        if self.ties and r * np.ptp(self.tributary_costs[list(self.ties)]) > 0.1:
            raise ConvergenceError(
                f"at r = {r:,}, the shares of the tied points {self.ties} hang on differences "
                "between their costs that are too small to be known"
            )
        if r * self.costs.sum() < 1e12:
            logs = log_stationary(-r * self.costs)
        else:  # only the cheapest tributaries count
            logs = -r * (self.tributary_costs - self.tributary_costs.min())
            logs -= np.logaddexp.reduce(logs)
        return logs if flag(log, "log") else np.exp(logs)

    def __repr__(self) -> str:
        verdict = f"tie between {self.ties}" if self.ties else f"dominant={self.dominant}"
        costs = np.array2string(self.tributary_costs, precision=5, threshold=12)
        notes = [f"{len(self.costs)} stable points", verdict, f"tributary_costs={costs}"]
        notes += ["there may be other stable points"] * (not self.fixed_points.complete)
        notes += [f"not {name}: {v.reason}" for name, v in self.conditions.items() if not v]
        return f"MetaChain({', '.join(notes)})"


@limits_blas
def meta_chain(G: Heuristic, *, workers: int | None = None) -> MetaChain:
    """The chain on G's stable fixed points that describes a large population (§4.3.2).

    Parameters
    ----------
    G : Heuristic
        Thm 11 needs it to be normal and to map the simplex into its interior. One that fails to be
        differentiable only at the boundary, as where a fitness is 0, is let through, and the
        result says so.
    workers : int, optional
        The number of threads. The result does not depend on it.

    Returns
    -------
    MetaChain

    Raises
    ------
    ValueError
        If G breaks a condition of the theorem, which the message names.
    TooLargeError
        If ordered pairs of stable points times types exceed 262,144.
    ConvergenceError
        If a path needs over 65,536 generations.

    Examples
    --------
    >>> import rhs_fast as rhs
    >>> rhs.meta_chain(rhs.SGA([1, 0.5, 0.5, 1.1], mutation=0.03, crossover=0.8)).costs.round(3)
    array([[0.   , 0.326],
           [0.149, 0.   ]])
    """
    homogeneous(G, "meta_chain").rhs_types.check_population_size(2)
    conditions = {"interior": _interior(G)}
    _require(conditions["interior"], "map the simplex into its interior")
    conditions["smooth"] = smooth = smoothness(G)
    if not smooth and np.all(smooth.witness):
        _require(smooth, "be normal, and so continuously differentiable")
    points = fixed_points(G, workers=workers)
    conditions["hyperbolic"] = hyperbolicity(points, Verdict(True, smooth.holds and smooth.proved))
    _require(conditions["hyperbolic"], "be normal, and so hyperbolic")
    conditions["focused"] = convergence(G, workers, repelling=False)
    _require(conditions["focused"], "be normal, and so focused")
    if any(found.stable_within_quotient and not found.stable for found in points):
        raise ValueError(
            "a fixed point is stable within this quotient but not in its source, so the quotient's "
            "paths do not describe a population: call meta_chain on the source"
        )
    stable = points.stable
    if not stable:
        raise ConvergenceError("no stable fixed point was found")
    if len(stable) * (len(stable) - 1) * G.n > LARGEST_GRAPH:
        raise TooLargeError(
            f"paths between {len(stable)} stable points over {G.n:,} types are too many to "
            f"optimise: pairs times types must be at most {LARGEST_GRAPH:,}. simulate shows "
            "where populations of one size stay"
        )
    paths = _through_others(G, stable, points, workers)
    costs = np.array([[path_cost(G, path) for path in row] for row in paths])
    tributaries = np.array([cheapest_tributary(costs, root) for root in range(len(costs))])
    totals = np.where(tributaries < 0, 0, costs[np.arange(len(costs)), tributaries]).sum(axis=1)
    costs, paths, tributaries, totals = map(frozen, (costs, paths, tributaries, totals))
    return MetaChain(stable, costs, paths, tributaries, totals, conditions)


def _interior(G: Heuristic) -> Verdict:
    if surely_interior(G):
        return Verdict(True, True, "every type can arise from every population")
    if (i := limited_type(G)) is not None:
        reason = f"some types cannot arise from a population that is all {G.label(i)}"
        return Verdict(False, True, f"{reason}, as they could with mutation", vertex(G.n, i))
    return Verdict(True, False, "each type alone can produce every type")


def _require(verdict: Verdict, condition: str) -> None:
    if not verdict:
        raise ValueError(f"the meta-level chain (Thm 11) needs G to {condition}: {verdict.reason}")


def _through_others(
    G: Heuristic, stable: FixedPoints, points: FixedPoints, workers: int | None
) -> np.ndarray:
    """The cheapest path for each pair, by way of other stable points where that is cheaper."""
    count = len(stable)
    routes = cheapest_routes(G, stable, points, workers)
    previous = closure(routes, count)[1]
    paths = np.empty((count, count), object)
    for i, found in enumerate(stable):
        paths[i, i] = found.point[None]
    for i, j in permutations(range(count), 2):
        stops = [j]
        while stops[0] != i:
            stops.insert(0, previous[i, stops[0]])
        legs = (routes[leg].path[1:] for leg in pairwise(stops))
        paths[i, j] = frozen(without_traces(G, np.vstack([paths[i, i], *legs])))
    return paths
