"""Limits of linear flows that are too slow to follow.

If A is primitive, every flow ends at its Perron vector, however rarely mass crosses a valley on
the way (Perron and Frobenius). If all types are equally fertile, as in annealing, the flow is the
law of one member's Markov chain, and elimination finds its limit without subtraction.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import numpy as np

from rhs_fast._util.errors import ConvergenceError, TooLargeError
from rhs_fast._util.types import Floats
from rhs_fast.analysis.lanczos import near_limit
from rhs_fast.analysis.limit import limit
from rhs_fast.analysis.lineage import offspring_graph, surely_interior
from rhs_fast.analysis.local import EPSILON
from rhs_fast.analysis.point import FixedPoint
from rhs_fast.analysis.spectrum import Spectrum, spectrum_at
from rhs_fast.analysis.symmetry import keeping_symmetry
from rhs_fast.chains.chain import Chain
from rhs_fast.chains.structure import Structure
from rhs_fast.heuristics.base import Heuristic
from rhs_fast.populations.starts import drawn_from

LARGEST_DENSE = 1024  # types; beyond this, only a sparse A's graph is cheap


def is_primitive(G: Heuristic) -> bool:
    """Whether G is linear and some power of A is positive, as far as that is cheap to tell."""
    structure = _structure(G)
    return structure is not None and structure.is_ergodic()


def _structure(G: Heuristic) -> Structure | None:
    if not G._is_linear:
        return None
    if not G._is_smooth or G._vertex_matrix() is None:
        if G.n > LARGEST_DENSE:
            return None
        if surely_interior(G):  # a column of zeros then changes nothing after one generation
            return Structure(G.n)
    return Structure(G.n, offspring_graph(G)) if G._is_smooth else None


def end_of_flow(G: Heuristic, start: Floats) -> Floats:
    """The limit from `start` in exact arithmetic, as nearly as any method here can tell it."""
    if G._is_linear and (law := chain_limit(G, start)) is not None:
        return law
    if G._is_linear and np.ptp(start) and is_primitive(G):
        start = np.full(G.n, 1 / G.n)  # which leaves no mass to move between equal peaks
    uniform = G._is_linear and G._native is not None and not np.ptp(start)
    return keeping_symmetry(G, start, limit(G, near_limit(G, start) if uniform else start))


def chain_limit(G: Heuristic, start: Floats) -> Floats | None:
    """The limit of a flow that is a Markov chain's law. None for others, and if it may cycle."""
    fertility = G._fertility()
    if fertility is None or np.ptp(fertility) > 4 * EPSILON * fertility.max():
        return None
    structure = _structure(G)
    if structure is None or any(
        len(members) > 1 and structure.period(members[0]) > 1
        for members in structure.closed_classes()
    ):
        return None
    with suppress(ValueError, TooLargeError, ConvergenceError):  # the flow may still be quick
        chain = Chain(G, 1, progress=False, time_limit=600)
        return chain.stationary(drawn_from(start) if structure.closed.max() else None).mean
    return None


def limit_point(G: Heuristic, x: Floats) -> FixedPoint:
    """A flow's limit. A Perron vector is stable, even if its gap is too small to compute."""

    def spectrum(few: bool) -> Spectrum:
        found = spectrum_at(G, x, few)
        moduli = abs(found.values)
        if (moduli < 1 - found.tolerance).all() or not is_primitive(G):
            return found
        inside = found.values * np.minimum(1, (1 - 2 * EPSILON) / np.maximum(moduli, 0.5))
        return replace(found, values=inside, tolerance=0, unlisted=())

    return FixedPoint(G, x, spectrum=spectrum)
