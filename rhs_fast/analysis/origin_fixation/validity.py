"""Rough estimates of what the walk leaves out: sweeps that overlap, and tunnelling."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from rhs_fast._util.text import shortened
from rhs_fast._util.types import Bools, Floats, Ints
from rhs_fast.analysis.origin_fixation.mutants import Mutations
from rhs_fast.heuristics.base import Heuristic

NOTICEABLE = 0.1  # the share of time in sweeps, or of exits by tunnelling, that earns a caveat


def caveats(
    G: Heuristic, r: int, mutants: Mutations, log_leaving: Floats, peaks: Ints
) -> Iterator[str]:
    """`log_leaving` has the logarithm of each type's total rate of substitution."""
    overlap = _overlap(G.n, r, mutants)
    if overlap[worst := int(overlap.argmax())] > NOTICEABLE:
        yield (
            f"r × mutation is too large: from {shortened(G.label(worst), 40)}, about "
            f"{overlap[worst]:.2g} other mutants bound for fixation arise during one sweep, so the "
            "population is not of one type at a time. Use simulate, or lower r × mutation"
        )
    tunnelled = _two_step_rates(G.n, r, mutants) > NOTICEABLE * np.exp(log_leaving)
    tunnelled[peaks] |= _outrun_by_a_leap(G, r, mutants, log_leaving, peaks)
    if count := int(tunnelled.sum()):
        fittest = int(np.where(tunnelled, mutants.fitness, -np.inf).argmax())
        others = f" and {count - 1:,} more" * (count > 1)
        yield (
            f"a valley would be tunnelled from {shortened(G.label(fittest), 40)}{others}: a fitter "
            "mutant would arise there before an intermediate fixed, so the walk waits too long "
            "to cross. Use simulate, or Chain on the valley's types"
        )


def _overlap(n: int, r: int, mutants: Mutations) -> Floats:
    """Σ rate × duration. A sweep takes about 2 log(r s) / s generations, and 2r if neutral."""
    x = r * np.clip(np.abs(mutants.advantage), 1e-6 / r, 50)
    duration = 1 + 2 * r * np.log1p(x) / x if r > 1 else 0
    overlaps = r * mutants.rate * np.exp(mutants.log_chance) * duration
    return np.bincount(mutants.resident, overlaps, n).astype(float)


def _two_step_rates(n: int, r: int, mutants: Mutations) -> Floats:
    """The rate of leaving through a mutant that never fixes, to its own fittest mutant.

    A lineage with disadvantage δ, whose members each found a successful one with chance ν, does so
    with chance 2ν / (δ + √(δ² + 2ν)) in the branching approximation.
    """
    resident, mutant, fitness = mutants.resident, mutants.mutant, mutants.fitness
    reached, best = fitness[mutant], np.full(n, -np.inf)
    np.maximum.at(best, resident, reached)
    onward = np.bincount(resident, mutants.rate * (reached == best[resident]), n)
    dips = np.flatnonzero((mutants.advantage <= 0) & (best[mutant] > fitness[resident]) & (r > 1))
    resident, mutant = resident[dips], mutant[dips]
    ratio = fitness[resident] / best[mutant] if fitness.min() >= 0 else np.full(len(dips), 0.5)
    nu, delta = onward[mutant] * (1 - ratio**2), -np.expm1(mutants.advantage[dips])
    success = 2 * nu / (delta + np.sqrt(delta**2 + 2 * nu) + 1e-300)
    # Below its own chance of fixation, the lineage's success is what the walk already counts.
    success[success < np.exp(mutants.log_chance[dips])] = 0
    return np.bincount(resident, r * mutants.rate[dips] * success, n).astype(float)


def _outrun_by_a_leap(
    G: Heuristic, r: int, mutants: Mutations, log_leaving: Floats, peaks: Ints
) -> Bools:
    """For wider valleys: whether mutating all the way to an optimum is likelier than a step."""
    top, distance = int(mutants.fitness.argmax()), np.full(len(peaks), G.n - 1)
    if G.landscape is not None and G.landscape.length > 1:
        distance = (G.landscape.digits(peaks) != G.landscape.digits(top)).sum(axis=-1)
    if r == 1 or not len(mutants.rate):
        return np.zeros(len(peaks), bool)
    log_leap = math.log(r) + distance * math.log(mutants.rate.min())
    return (mutants.fitness[peaks] < mutants.fitness[top]) & (log_leap > log_leaving[peaks])
