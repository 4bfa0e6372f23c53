"""Replacement rules in two parts: independent draws from G(p), and then survival."""

from dataclasses import dataclass

import numpy as np

from rhs_fast._util.types import Floats, Ints
from rhs_fast.algorithms.algorithm import Algorithm
from rhs_fast.algorithms.replacement import Comma, Generational, Moran, Plus


@dataclass(frozen=True)
class TwoPartRule:
    """The paper's rule, and the form of the others. Populations are rows of counts."""

    r: int
    #: How many offspring a generation has.
    draws: int
    #: The most members among whom the survivors are chosen.
    pool: int
    fitness: Floats | None = None

    @property
    def turnover(self) -> float:
        """The generations in which there are r offspring, or 1 if that is more."""
        return max(1, self.r / self.draws)

    @property
    def is_binomial(self) -> bool:
        """Whether the next population is always `candidates` plus the offspring."""
        return type(self) is TwoPartRule

    def candidates(self, parents: Ints, rng: np.random.Generator) -> Ints:
        """The parents who join their offspring in the pool, with any ties broken at random."""
        return np.zeros_like(parents)

    def survivors(self, parents: Ints, offspring: Ints, rng: np.random.Generator) -> Ints:
        """The next populations."""
        return offspring

    def outcomes(
        self, parents: Ints, offspring: Ints, rng: np.random.Generator
    ) -> tuple[Ints, Ints, Floats]:
        """(next populations, the row that each came from, its weight): all of them, or a sample."""
        rows = len(parents)
        return self.survivors(parents, offspring, rng), np.arange(rows), np.ones(rows)

    def fittest(self, groups: list[Ints], places: int, rng: np.random.Generator) -> Ints:
        """The best members of several groups. Earlier groups win ties; other ties are random."""
        assert self.fitness is not None
        chosen, left = np.zeros_like(groups[0]), np.full(len(groups[0]), places)
        for level in np.unique(self.fitness)[::-1]:
            tied = np.flatnonzero(self.fitness == level)
            for group in groups:
                rest = group[:, tied].sum(axis=1)
                wanted = np.minimum(left, rest)
                left -= wanted
                for j in tied[:-1]:
                    rest -= group[:, j]
                    taken = np.minimum(wanted, group[:, j])
                    torn = np.flatnonzero((taken > 0) & (rest > 0) & (wanted < rest + group[:, j]))
                    taken[torn] = rng.hypergeometric(group[torn, j], rest[torn], wanted[torn])
                    chosen[:, j] += taken
                    wanted -= taken
                chosen[:, tied[-1]] += wanted
        return chosen


class _EliteStays(TwoPartRule):
    @property
    def is_binomial(self) -> bool:
        assert self.fitness is not None
        return len(np.unique(self.fitness)) == len(self.fitness)

    def candidates(self, parents: Ints, rng: np.random.Generator) -> Ints:
        return self.fittest([parents], self.r - self.draws, rng)

    def survivors(self, parents: Ints, offspring: Ints, rng: np.random.Generator) -> Ints:
        return self.candidates(parents, rng) + offspring


class _BestOffspring(TwoPartRule):
    def survivors(self, parents: Ints, offspring: Ints, rng: np.random.Generator) -> Ints:
        return self.fittest([offspring], self.r, rng)


class _BestOfAll(TwoPartRule):
    def candidates(self, parents: Ints, rng: np.random.Generator) -> Ints:
        return parents

    def survivors(self, parents: Ints, offspring: Ints, rng: np.random.Generator) -> Ints:
        return self.fittest([offspring, parents], self.r, rng)


class SteadyState(TwoPartRule):
    """One offspring replaces one member, who is chosen uniformly or else among the least fit."""

    def exchange(self, parents: Ints, laws: Floats) -> tuple[Floats, Floats]:
        """The chances that each type is born and finds a place, and then that each type dies."""
        if self.fitness is None:
            return laws, parents / self.r
        least = np.where(parents > 0, self.fitness, np.inf).min(axis=1, keepdims=True)
        dying = parents * (self.fitness == least)
        return laws * (self.fitness >= least), dying / dying.sum(axis=1, keepdims=True)

    def candidates(self, parents: Ints, rng: np.random.Generator) -> Ints:
        return parents

    def outcomes(
        self, parents: Ints, offspring: Ints, rng: np.random.Generator
    ) -> tuple[Ints, Ints, Floats]:
        born, deaths = self.exchange(parents, offspring.astype(np.float64))
        deaths = np.where(born.any(axis=1, keepdims=True), deaths, offspring)
        rows, dying = deaths.nonzero()
        counts = (parents + offspring)[rows]
        counts[np.arange(len(rows)), dying] -= 1
        return counts, rows, deaths[rows, dying]


def two_part_rule(algorithm: Algorithm, r: int) -> TwoPartRule | None:
    """The algorithm's rule in this form, if it has one."""
    rule, fitness = algorithm.replacement, algorithm.heuristic.fitness
    if algorithm.children > 1:
        return None
    if isinstance(rule, Generational) and rule.elite < r:
        return (_EliteStays if rule.elite else TwoPartRule)(r, r - rule.elite, r, fitness)
    if isinstance(rule, Plus) and rule.survival is None and not rule.distinct:
        draws = rule.offspring or r
        return (SteadyState if draws == 1 else _BestOfAll)(r, draws, r + draws, fitness)
    if isinstance(rule, Comma) and rule.offspring >= r:
        return _BestOffspring(r, rule.offspring, rule.offspring, fitness)
    return SteadyState(r, 1, r + 1) if isinstance(rule, Moran) else None
