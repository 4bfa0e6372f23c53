"""Whether a rule that fails an audit keeps its best members.

Elitism lowers the share of mutants and raises that of the fittest, so it passes for a fault of
mutation or of selection. Its own mark is that the best fitness never falls. That is looked for only
to explain a failure, so it raises no alarm of its own.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from rhs_fast.analysis.audit.offspring import Offspring
from rhs_fast.analysis.audit.probes import Probe, fitness_of, probe_at
from rhs_fast.heuristics.base import Heuristic


class EliteRetention(NamedTuple):
    """How the best fitness among one population's parents fared.

    Attributes
    ----------
    lost
        Whether some generation had no child that fit.
    log_p
        The log chance that independent children never lose it. They are given G's share of
        such children or the observed one, whichever is more, so that selection which is merely
        too strong is no evidence.
    """

    lost: bool
    log_p: float


def elite_retention(G: Heuristic, probe: Probe, offspring: Offspring) -> EliteRetention:
    """The fate of the best parent's fitness. Without a fitness there is no elite to keep."""
    fitness = fitness_of(G)
    if fitness is None or offspring.r == 1:
        return EliteRetention(True, 0.0)
    worse = fitness < fitness[probe.parents > 0].max()
    if not offspring.count(~worse[offspring.types]).all():
        return EliteRetention(True, 0.0)
    share = min(probe.law[worse].sum(), offspring.totals[worse].sum() / offspring.children)
    return EliteRetention(False, offspring.generations * math.log1p(-(share**offspring.r)))


def lone_best(
    G: Heuristic, r: int, t: int | None, retentions: list[EliteRetention]
) -> Probe | None:
    """One best member among runners-up, which is soon lost by chance. None if one has been."""
    fitness = fitness_of(G)
    if fitness is None or any(kept.lost for kept in retentions) or fitness.min() == fitness.max():
        return None
    parents = np.zeros(G.n, np.int64)
    parents[np.where(fitness < fitness.max(), fitness, -np.inf).argmax()] = r - 1
    parents[fitness.argmax()] = 1
    return probe_at(G, parents, t)


def elitism_advice(retentions: list[EliteRetention], alpha: float, otherwise: str) -> str:
    """The advice for a failed mean: elitism if the evidence shows it, or cannot rule it out."""
    if any(kept.lost for kept in retentions):
        return otherwise
    log_p = sum(kept.log_p for kept in retentions)
    if log_p >= math.log(alpha):
        return f"{otherwise}. The best fitness never fell, so elitism is possible too"
    return (
        "The best fitness never fell, as with independent children it would have "
        f"(p < {max(math.exp(log_p), 1e-300):.2g}): look for elitism, which G does not describe, "
        "and audit step with it turned off"
    )
