"""The populations at which a rule is audited, and how many generations each deserves.

Copies of one type isolate mutation. Half of the best and half of the worst show selection, and two
opposite strings show crossover. Random populations cover what these miss.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from rhs_fast._core.populations.sampling import sample
from rhs_fast._util.types import Floats, Ints
from rhs_fast.analysis.audit.offspring import MOST_CHILDREN
from rhs_fast.heuristics.base import Heuristic
from rhs_fast.landscapes.strings import Strings
from rhs_fast.populations.starts import parse_start

_CHILDREN = 10_000  # of any population, unless that takes over _CALLS
_CALLS = 2_000
_FEWEST_CALLS = 200
_SPREAD_CALLS = 1_500  # a variance 1.3 times too large shows after these
_MUTANTS = 2_500  # a fifth more or fewer is then 9 standard deviations
_MOST_CHILDREN = 2_000_000  # spent on one weak effect
_MOST_RECORDS = 4_000_000  # counts other than zero, kept from one population
_MOST_MUTATION_CALLS = 200_000
_MOST_SELECTION_CALLS = 20_000


@dataclass(frozen=True, eq=False)
class Probe:
    """A population, G there, and the number of next generations to breed from it."""

    parents: Ints
    law: Floats
    generations: int


def strings_of(G: Heuristic) -> Strings | None:
    """The strings that G's types are, if they are."""
    return G.landscape if G.landscape is not None and G.landscape.n == G.n else None


def fitness_of(G: Heuristic) -> Floats | None:
    """The fitness of G's types, if they have one."""
    return G.fitness if G.fitness is not None and len(G.fitness) == G.n else None


def probe_at(G: Heuristic, parents: Ints, t: int | None, calls: int = _SPREAD_CALLS) -> Probe:
    """A probe with at least that many generations, and more if they are small."""
    r = int(parents.sum())
    calls = max(calls, min(_CALLS, math.ceil(_CHILDREN / r)))
    affordable = max(_FEWEST_CALLS, min(MOST_CHILDREN // r, _MOST_RECORDS // min(G.n, r)))
    return Probe(parents, G.rhs_evaluate(parents.astype(np.float64), t), min(calls, affordable))


def leaving_chance(probe: Probe) -> float:
    """The chance that a child is of a type that no parent has."""
    return float(probe.law[probe.parents == 0].sum())


def sized_for_mutation(probe: Probe) -> Probe:
    """The probe, with generations enough to count its mutants, if they can be counted at all."""
    r = int(probe.parents.sum())
    mutants, most = r * leaving_chance(probe), min(_MOST_MUTATION_CALLS, _MOST_CHILDREN // r)
    if mutants * most < 10:
        return probe
    calls = min(most, math.ceil(_MUTANTS / mutants))
    return Probe(probe.parents, probe.law, max(probe.generations, calls))


def choose_probes(G: Heuristic, r: int, t: int | None, rng: np.random.Generator) -> list[Probe]:
    """The default populations, those of one type first, without any at which G is undefined."""
    fitness, failure = fitness_of(G), None
    singular = G.rhs_algebra.smoothness() is False
    probes: list[Probe] = []
    for parents, calls in _populations(G, r, rng):
        # Proportional selection is 0/0 there, and G's neutral rule is only a convention.
        dead = fitness is not None and singular and not fitness[parents > 0].any()
        if (dead and np.any(fitness)) or any(np.array_equal(parents, p.parents) for p in probes):
            continue
        try:
            with np.errstate(divide="ignore", invalid="ignore"):
                probes.append(probe_at(G, parents, t, calls))
        except (ValueError, ZeroDivisionError) as error:
            failure = error
    if not probes:
        raise ValueError(f"G is undefined at every population tried: {failure}") from failure
    # The second type earns the expense only if it mutates at another rate than the first.
    pure = [i for i, probe in enumerate(probes) if probe.parents.max() == r][:2]
    rates = [leaving_chance(probes[i]) for i in pure]
    for i in pure[:1] if rates and math.isclose(rates[0], rates[-1]) else pure:
        probes[i] = sized_for_mutation(probes[i])
    return probes


def listed_populations(populations: Any) -> list[Any]:
    """The argument `populations=` as a list, even if it is one."""
    if isinstance(populations, np.ndarray):
        populations = list(populations) if populations.ndim else populations.item()
    if not isinstance(populations, list | tuple):
        populations = [populations]
    if not populations:
        raise ValueError("populations is empty")
    is_one = isinstance(populations[0], int | float | np.number)  # one vector of counts
    return [populations] if is_one else list(populations)


def given_counts(G: Heuristic, r: int, populations: Any, rng: np.random.Generator) -> list[Ints]:
    """The argument `populations=` as counts."""
    return [parse_start(start, G, r).draw(1, rng)[0] for start in listed_populations(populations)]


def _populations(G: Heuristic, r: int, rng: np.random.Generator) -> Iterator[tuple[Ints, int]]:
    def mixture(first: int, second: int, copies: int) -> Ints:
        counts = np.zeros(G.n, np.int64)
        counts[first] += copies
        counts[second] += r - copies
        return counts

    fitness, space = fitness_of(G), strings_of(G)
    best, worst, selection_calls = 0, G.n - 1, 4 * _SPREAD_CALLS
    if fitness is not None and fitness.min() < fitness.max():
        best = int(fitness.argmax())
        # Fitness 0 hides a constant that is subtracted and then clipped.
        living = np.where(fitness == 0, np.inf, fitness)
        worst = int((living if living.min() < fitness[best] else fitness).argmin())
        selection_calls = _selection_calls(fitness[best], fitness[worst], r)
    opposite = G.n - 1 - best if 2 * best != G.n - 1 else 0
    if space is not None:
        opposite = int(space.indices((space.digits(best) + np.int64(1)) % space.cardinality))

    others = rng.choice(G.n, min(G.n, 16 if r == 1 else 2), replace=False)
    for i in (best, opposite, worst, *others):
        yield mixture(i, i, r), _FEWEST_CALLS
    if r > 1:
        yield mixture(best, worst, r // 2), selection_calls
        yield mixture(best, opposite, r // 2), _SPREAD_CALLS
        yield mixture(best, worst, 1), _FEWEST_CALLS
        for _ in range(max(2, 12 // r)):
            yield sample(G.uniform, r, rng=rng), 2 * _FEWEST_CALLS


def _selection_calls(high: float, low: float, r: int) -> int:
    """Enough to see a tenth of the gain that a roulette gives the better half."""
    low = low if low > -math.inf else -abs(high) - 1  # infeasible
    gain = max((high / 2 - low / 2) / (abs(high) / 2 + abs(low) / 2) / 2, 1e-6)
    children = min(_MOST_CHILDREN, 1500 / gain**2)
    return max(_SPREAD_CALLS, min(_MOST_SELECTION_CALLS, math.ceil(children / r)))
