"""Whether the Markov chain is ergodic or absorbing (§4.2), for one population size or for all.

Most of the answer lies in the graph of what each type can produce alone, since any population can
be followed by one that is all of one type.
"""

from __future__ import annotations

import numpy as np

from rhs_fast._util.errors import TooLargeError
from rhs_fast._util.verdict import Verdict
from rhs_fast.analysis.flow.support_graph import (
    LARGEST_GRAPH,
    limited_type,
    offspring_graph,
    some_types,
    surely_interior,
    vertex,
)
from rhs_fast.chains.chain import Chain
from rhs_fast.chains.transitions.structure import Structure
from rhs_fast.heuristics.base import Heuristic

_LARGEST_LATTICE = 5e6  # counts, over all its states


def recurrence(G: Heuristic, r: int | None) -> tuple[Verdict, Verdict]:
    """The verdicts on "ergodic" and "absorbing". Without r, they are about every r."""
    if G.n == 1:
        return (Verdict(True, True, "there is one population"),) * 2
    if surely_interior(G):
        return _ergodic(G, True, "every type can arise from every population")
    try:
        limited = limited_type(G)
    except ValueError as error:
        if not G.rhs_algebra.is_linear:
            raise
        return (Verdict(False, True, f"there is no chain: {error}", _sterile_vertex(G)),) * 2
    verdicts = _from_pure_populations(G, r, limited)
    if r is None or all(verdict.proved for verdict in verdicts):
        return verdicts
    return _from_chain(G, r) or verdicts


def _ergodic(G: Heuristic, proved: bool, reason: str) -> tuple[Verdict, Verdict]:
    absorbing = Verdict(False, proved, "it is ergodic, so no state is absorbing", vertex(G.n, 0))
    return Verdict(True, proved, reason), absorbing


def _sterile_vertex(G: Heuristic) -> np.ndarray:
    return vertex(G.n, int(np.argmin(np.ones(G.n) @ G.matrix())))


def _from_pure_populations(
    G: Heuristic, r: int | None, limited: int | None
) -> tuple[Verdict, Verdict]:
    only_one = r == 1 or not _admits(G, 2)
    if limited is None:
        # Every state leads to a pure one, and that to every state, itself included.
        return _ergodic(G, G.n <= LARGEST_GRAPH, "each type alone can produce every type")
    graph = offspring_graph(G)
    if graph is None:
        return _from_samples(G)
    structure = Structure(G.n, graph)
    if structure.is_ergodic():
        # With linear G each member has a line of descent of its own, so r changes nothing.
        return _ergodic(G, only_one or G.rhs_algebra.is_linear, "each type leads to every type")
    classes = structure.closed_classes()
    # Without r, one member is a counterexample. A larger population may cross its way out.
    sure = only_one or r is None or G.rhs_algebra.is_linear
    single, larger = ([c[0] for c in classes if (len(c) > 1) == many] for many in (False, True))
    if single:
        reason = f"a population that is all {G.label(single[0])} stays so"
        ergodic = Verdict(False, True, reason, vertex(G.n, single[0]))
    else:
        fault = "returns only periodically" if len(classes[0]) == G.n else "cannot reach every type"
        reason = f"one member of type {G.label(larger[0])} {fault}"
        ergodic = Verdict(False, sure, reason, vertex(G.n, larger[0]))
    if not larger:
        return ergodic, Verdict(True, True, "every type leads to one that breeds true")
    reason = f"type {G.label(larger[0])} leads to none that breeds true"
    return ergodic, Verdict(False, sure or not single, reason, vertex(G.n, larger[0]))


def _from_samples(G: Heuristic) -> tuple[Verdict, Verdict]:
    """For a graph too large to list: what a few types lead to."""
    pure = [vertex(G.n, i) for i in some_types(G)[:8]]
    stuck = [x for x in pure if np.array_equal(G.rhs_support(x), x > 0)]
    if stuck:
        ergodic = Verdict(False, True, "a population of one type stays so", stuck[0])
        if len(stuck) == len(pure):
            return ergodic, Verdict(True, False, "each type that was tried breeds true")
        moving = next(x for x in pure if not np.array_equal(G.rhs_support(x), x > 0))
        return ergodic, Verdict(False, False, "some types do not breed true", moving)
    for x in pure:
        reached, count = x > 0, 0
        while count < (count := int(reached.sum())) < G.n:
            reached |= G.rhs_support(reached.astype(float))
        if count < G.n:
            return (
                Verdict(False, False, "a type was not seen to reach every other", x),
                Verdict(False, False, "none of the types that were tried breeds true", x),
            )
    return _ergodic(G, False, "each type that was tried leads to every type")


def _from_chain(G: Heuristic, r: int) -> tuple[Verdict, Verdict] | None:
    chain = Chain(G, r)
    if chain.lattice.log_size > np.log(_LARGEST_LATTICE / G.n):
        return None
    try:
        classes = chain.closed_classes
    except TooLargeError:
        return None
    if chain.is_ergodic:
        return _ergodic(G, True, f"by the graph of the chain at r = {r}")
    largest = max(classes, key=len)
    witness = chain.lattice.unrank(int(largest[0])) / r
    reason = f"at r = {r}, the largest closed class has {len(largest):,} states"
    absorbing = Verdict(len(largest) == 1, True, reason, None if len(largest) == 1 else witness)
    periodic = ", and is periodic" * (len(largest) == chain.lattice.size)
    return Verdict(False, True, reason + periodic, witness), absorbing


def _admits(G: Heuristic, r: int) -> bool:
    try:
        G.rhs_types.check_population_size(r)
    except ValueError:
        return False
    return True
