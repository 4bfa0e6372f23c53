"""Yes-or-no traits of a child, such as "differs from its parent at 2 or more loci".

If a generation is r independent draws from G(p), the number of its members with a trait is
binomial, whatever the trait. Among many types each one is too rare to test, so traits pool them in
the ways that operators act: by distance from the parents, by locus, and by fitness.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from rhs_fast._util.types import Bools, Floats, Ints
from rhs_fast.analysis.audit.offspring import Offspring
from rhs_fast.landscapes.strings import Strings

_LEVELS = 16  # thresholds on a quantity with many values
_NEAR = 8  # most parents from which distances are taken


@dataclass(frozen=True, eq=False)
class Traits:
    """A family of traits, and how often the offspring showed each.

    Attributes
    ----------
    name
        The words for trait j, to follow "children that".
    per_generation
        How many members of each generation had trait j.
    size
        The number of traits in the family, with those too rare to be listed.
    totals
        The children with each trait.
    scatter
        The squared deviations of `per_generation` from its mean, summed.
    ratios
        Its variance, over that of independent children.
    chance
        The chance of each trait under G, and `against`, that of lacking it.
    listed
        Where the traits are single types, which ones.
    """

    name: Callable[[int], str]
    per_generation: Callable[[int], Floats]
    size: int
    totals: Floats
    scatter: Floats
    ratios: Floats
    chance: Floats
    against: Floats
    listed: Ints | None = None


def _variance_ratios(offspring: Offspring, totals: Floats, scatter: Floats) -> Floats:
    children = offspring.children
    binomial = totals * (children - totals) * ((1 - offspring.r / children) / max(children - 1, 1))
    return np.divide(scatter, binomial, out=np.ones(len(totals)), where=binomial > 0)


def each_type(offspring: Offspring, law: Floats, name: Callable[[int], str]) -> Traits:
    """Being of one type: for each that was seen, or whose absence could be a surprise."""
    listed = np.flatnonzero((offspring.totals > 0) | (law * offspring.children >= 1))
    top, totals, scatter = law.argmax(), offspring.totals[listed], offspring.scatter[listed]
    return Traits(
        lambda j: name(int(listed[j])),
        lambda j: offspring.count(offspring.types == listed[j]),
        offspring.n,
        totals,
        scatter,
        _variance_ratios(offspring, totals, scatter),
        law[listed],
        np.where(listed == top, law[:top].sum() + law[top + 1 :].sum(), 1 - law[listed]),
        listed,
    )


def _pools(
    offspring: Offspring, flags: Bools, names: Sequence[str], chance: ArrayLike, against: ArrayLike
) -> Traits:
    """Traits given as rows of flags over the offspring's types."""
    totals, scatter = offspring.pools(flags)
    return Traits(
        names.__getitem__,
        lambda j: offspring.count(flags[j]),
        len(names),
        totals,
        scatter,
        _variance_ratios(offspring, totals, scatter),
        np.asarray(chance),
        np.asarray(against),
    )


def at_least(offspring: Offspring, law: Floats, level: np.ndarray, names: Sequence[str]) -> Traits:
    """Having a level above j, called `names[j]`, where each type's level is 0 to len(names)."""
    flags = level[offspring.types] > np.arange(len(names))[:, None]
    mass = np.bincount(level, law, len(names) + 1)
    return _pools(offspring, flags, names, mass[::-1].cumsum()[-2::-1], mass.cumsum()[:-1])


def by_value(
    offspring: Offspring, law: Floats, values: np.ndarray, words: Callable[[float], str]
) -> Traits:
    """Having a value of at least v, for the greatest v and for a few that are typical under G."""
    typical = law.cumsum().searchsorted((np.arange(_LEVELS) + 0.5) / _LEVELS)
    edges = np.union1d(values[typical], values.max())
    return at_least(offspring, law, edges.searchsorted(values, "right"), [*map(words, edges)])


def by_rarity(offspring: Offspring, law: Floats) -> Traits:
    """Being of a type that G makes rare. It needs no knowledge of what the types are."""
    bounds = 10.0 ** -np.array([1, 2, 3, 4, 6, 8, 12])
    level = len(bounds) - bounds[::-1].searchsorted(law, "right")
    names = [f"are of a type whose chance under G is below {bound:g}" for bound in bounds]
    return at_least(offspring, law, level, names)


def by_novelty(
    offspring: Offspring, law: Floats, parents: np.ndarray, kind: str = "type"
) -> Traits:
    """Being of a type that no parent has."""
    names = [f"are of a {kind} that no parent has"]
    return at_least(offspring, law, (parents == 0).view(np.uint8), names)


def by_distance(offspring: Offspring, law: Floats, parents: Ints, space: Strings) -> Traits:
    """Lying at least k loci from the nearest parent: mutation shows here."""
    present = np.flatnonzero(parents)
    if len(present) > _NEAR:
        return by_novelty(offspring, law, parents)
    distance = reduce(np.minimum, (_distances(space, digits) for digits in space.digits(present)))
    whom = "their parent" if len(present) == 1 else "every parent"
    names = [f"differ from {whom} at {k + 1} or more loci" for k in range(max(1, distance.max()))]
    return at_least(offspring, law, distance, names)


def _distances(space: Strings, digits: np.ndarray) -> np.ndarray:
    table = np.zeros(1, np.uint8)
    for size, digit in zip(space.cardinality[::-1], digits[::-1], strict=True):
        table = np.add.outer(np.arange(size) != digit, table).ravel()
    return table


def by_switches(offspring: Offspring, law: Floats, parents: Ints, space: Strings) -> Traits:
    """Changing at least k times from one of two parents to the other: crossover shows here."""
    first, second = space.digits(np.flatnonzero(parents))
    loci = np.flatnonzero(first != second).tolist()
    sides = [_along(space, k, np.arange(space.cardinality[k]) == first[k]) for k in loci]
    switches = sum(map(np.not_equal, sides, sides[1:]), np.zeros((), np.uint8))
    names = [f"switch between the two parents {k} or more times" for k in range(1, len(loci))]
    return at_least(offspring, law, np.broadcast_to(switches, space.cardinality).ravel(), names)


def _along(space: Strings, locus: int, values: np.ndarray) -> np.ndarray:
    return values.reshape([-1 if k == locus else 1 for k in range(space.length)])


def by_locus(offspring: Offspring, law: Floats, reference: int, space: Strings) -> Traits:
    """Having the reference string's symbol at a locus. Crossover leaves these chances alone."""
    digits = space.digits(reference)
    chance, against = [], []
    for size, digit in zip(space.cardinality, digits, strict=True):
        blocks = law.reshape(size, -1)
        mass, law = blocks.sum(axis=1).tolist(), blocks.sum(axis=0)
        chance.append(mass.pop(digit))
        against.append(sum(mass))
    names = [f"have {space.alphabets[k][d]} at locus {k}" for k, d in enumerate(digits)]
    return _pools(offspring, (space.digits(offspring.types) == digits).T, names, chance, against)
