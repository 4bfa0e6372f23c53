"""The paper's properties of a heuristic (§4.2), each as a verdict that says how sure it is."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from itertools import chain

import numpy as np

from rhs_fast._util.errors import ConvergenceError
from rhs_fast._util.threads import limits_blas
from rhs_fast._util.types import Floats
from rhs_fast._util.verdict import Verdict
from rhs_fast.analysis.dynamics.convergence import first_passages
from rhs_fast.analysis.dynamics.recurrence import recurrence
from rhs_fast.analysis.dynamics.smoothness import regularity, smoothness
from rhs_fast.analysis.fixed_points.find import fixed_points
from rhs_fast.analysis.fixed_points.newton import roots_inside
from rhs_fast.analysis.fixed_points.point import FixedPoint, FixedPoints
from rhs_fast.analysis.fixed_points.search import flow_limits, flow_starts, promising_types
from rhs_fast.analysis.flow.limit import CycleError, limit
from rhs_fast.analysis.flow.local import cost_of, homogeneous
from rhs_fast.analysis.flow.perron import is_primitive
from rhs_fast.analysis.flow.support_graph import offspring_graph, vertex
from rhs_fast.heuristics.base import Heuristic
from rhs_fast.populations.types import population_size

_PERRON = Verdict(True, True, "A is primitive, so its Perron vector attracts every flow")


@dataclass(frozen=True, eq=False, repr=False)
class Classification:
    """A `Verdict` on each property, and the fixed points that they rest on.

    Attributes
    ----------
    ergodic : Verdict
        Some power of Q is positive.
    absorbing : Verdict
        Every closed set of states holds an absorbing state.
    regular : Verdict
        Only sets of measure zero map into sets of measure zero.
    focused : Verdict
        G is continuously differentiable, and every flow converges.
    hyperbolic : Verdict
        G is so too, and dG has no eigenvalue of modulus 1 at a fixed point.
    normal : Verdict
        G is hyperbolic and has a complete Lyapunov function.
    logarithmically_convergent : Verdict
        Most flows come within δ of their limit in O(-log δ) steps.
    fixed_points : FixedPoints
        Those in the simplex.

    Examples
    --------
    >>> import rhs_fast as rhs
    >>> G = rhs.SGA([1, 0.5, 0.5, 1.1], mutation=0.03, crossover=0.8)
    >>> found = rhs.classify(G)
    >>> bool(found.hyperbolic), found.hyperbolic.proved
    (True, True)
    """

    ergodic: Verdict
    absorbing: Verdict
    regular: Verdict
    focused: Verdict
    hyperbolic: Verdict
    normal: Verdict
    logarithmically_convergent: Verdict
    fixed_points: FixedPoints

    def __repr__(self) -> str:
        lines = (f"  {field.name}={getattr(self, field.name)!r}" for field in fields(self)[:-1])
        return "\n".join(["Classification(", *lines, ")"])


@limits_blas
def classify(G: Heuristic, r: int | None = None, *, workers: int | None = None) -> Classification:
    """Which of the paper's properties G has. Without r, ergodic and absorbing mean for every r.

    If the flow was seen to cycle, the witness of `focused` is the cycle, one population to a row.

    Parameters
    ----------
    G : Heuristic
        One that does not depend on time.
    r : int, optional
        The population size for which to decide `ergodic` and `absorbing`.
    workers : int, optional
        The most threads to use. By default, or if -1, the available cores.

    Returns
    -------
    Classification

    Raises
    ------
    ValueError
        If G depends on time, or r is not a size that it allows.

    Examples
    --------
    >>> import rhs_fast as rhs
    >>> found = rhs.classify(rhs.SGA(rhs.onemax(2), mutation=0, crossover=0.5))
    >>> bool(found.ergodic), bool(found.absorbing)
    (False, True)
    """
    homogeneous(G, "classify")
    ergodic, absorbing = recurrence(G, None if r is None else population_size(G, r))
    points, smooth, regular = fixed_points(G, workers=workers), smoothness(G), regularity(G)
    if G.rhs_algebra.is_linear and smooth.proved and smooth and ergodic.proved and ergodic:
        return Classification(
            ergodic, absorbing, regular, _PERRON, _PERRON, _PERRON, _PERRON, points
        )
    converges = convergence(G, workers)
    focused = converges if smooth or not converges else smooth
    if focused and not smooth.proved:
        focused = replace(focused, proved=False)
    hyperbolic = hyperbolicity(points, smooth)
    if not hyperbolic and hyperbolic.proved and smooth and not _breeds_true(G):
        # A rate of mutation below rounding leaves an eigenvalue of 1 - rate looking like 1.
        hyperbolic = replace(hyperbolic, proved=False, reason=hyperbolic.reason + ", to rounding")
    if not hyperbolic or not focused:  # a normal heuristic is focused, by Thm 7
        cause = max((v for v in (hyperbolic, focused) if not v), key=lambda v: v.proved)
        normal = Verdict(False, cause.proved, cause.reason, cause.witness)
    else:
        normal = Verdict(True, False, "it is hyperbolic, and no flow was seen to recur")
    if regular and focused and hyperbolic:
        proved = regular.proved and focused.proved and hyperbolic.proved
        logarithmic = Verdict(True, proved, "it is regular, focused and hyperbolic (Thm 10)")
    else:
        logarithmic = _timed_convergence(G)
    return Classification(
        ergodic, absorbing, regular, focused, hyperbolic, normal, logarithmic, points
    )


def _breeds_true(G: Heuristic) -> bool:
    """Whether every type is known to have, alone, only offspring of its own type."""
    graph = offspring_graph(G)
    return graph is not None and graph.nnz == np.count_nonzero(graph.diagonal())


def convergence(G: Heuristic, workers: int | None, repelling: bool = True) -> Verdict:
    """Whether every flow converges. It looks for `repelling` cycles too, if asked."""
    if is_primitive(G):
        return _PERRON
    effort = int(np.clip(1e5 / cost_of(G), 2, 16))
    pure = (
        vertex(G.n, i)
        for i in promising_types(G, effort)
        if G.rhs_algebra.smoothness() is not False
    )
    starts = list(chain(flow_starts(G, effort, effort), pure))
    _, failures = flow_limits(G, iter(starts), workers)
    cycles = (error.cycle for error in failures if isinstance(error, CycleError))
    cycle = next(chain(cycles, _repelling_cycles(G, starts) if repelling else ()), None)
    if cycle is not None:
        return Verdict(False, True, f"the flow has a cycle of period {len(cycle)}", cycle)
    if failures:
        start = next(x for x in starts if flow_limits(G, iter([x]))[1])
        return Verdict(False, False, str(failures[0]), start)
    return Verdict(True, False, f"the flow converged from {len(starts)} starts")


def _repelling_cycles(G: Heuristic, starts: list[Floats]) -> Iterator[Floats]:
    """Cycles of period 2 or 3 that no flow finds, as fixed points of G² and G³."""
    if G.n > 16 or G.rhs_algebra.is_linear:
        return
    for power, period in (G @ G, 2), (G @ G @ G, 3):
        for x in roots_inside(power, starts[-16:] if G.rhs_step is not None else starts[1:9]):
            if x is not None and abs(G.rhs_evaluate(x, None) - x).max() > 1e-6:
                yield G.orbit(x, period - 1)


def hyperbolicity(points: FixedPoints, smooth: Verdict) -> Verdict:
    """Whether G is continuously differentiable with only hyperbolic fixed points."""
    if not smooth:
        return smooth
    for found in points:
        if found.hyperbolic is False:
            # Only at a vertex is there no doubt of where the point is, or of a tiny gap.
            gap = abs(abs(found._to_the_circle()) - 1).min(initial=1)
            exact = bool(gap == 0 and np.count_nonzero(found.point) == 1)
            reason = "a fixed point has an eigenvalue of modulus 1" + ", to rounding" * (not exact)
            return Verdict(False, exact, reason, found)
    if undecided := [found for found in points if found.hyperbolic is None]:
        reason = "not all of a fixed point's eigenvalues near the unit circle could be found"
        return Verdict(False, False, reason, undecided[0])
    proved = points.complete and smooth.proved
    which = "all the" if points.complete else "the known"
    return Verdict(True, proved, f"{which} fixed points ({len(points)}) are hyperbolic")


def _timed_convergence(G: Heuristic) -> Verdict:
    """Whether, from random starts, each factor of 100 in δ takes about as long as the last."""
    for start in np.random.default_rng(0).dirichlet(np.ones(G.n), 6 if G.n <= 64 else 2):
        try:
            end = limit(G, start)
        except ConvergenceError as error:
            return Verdict(False, False, str(error), start)
        if FixedPoint(G, end).stable_within_quotient:
            continue
        x, ends = np.tile(start, (3, 1)), np.tile(end, (3, 1))
        most = int(np.clip(1e8 / cost_of(G), 3e3, 1e6))
        early, middle, late = first_passages(G, x, ends, np.array([1e-5, 1e-7, 1e-9]), most)
        if late < 0 or late - middle > 4 * (middle - early) + 10:
            return Verdict(False, False, "a flow slows down as it nears its limit", start)
    return Verdict(True, False, "flows from random starts converged geometrically")
