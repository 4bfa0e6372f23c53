"""Who survives among parents and offspring, as a transition matrix between multisets."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from rhs_fast._core.steps.metropolis import Metropolis
from rhs_fast._core.steps.survival import Survival
from rhs_fast._util.errors import TooLargeError
from rhs_fast._util.memory import require_memory
from rhs_fast._util.text import count_text
from rhs_fast._util.types import Floats, Ints
from rhs_fast.heuristics.stochastic import compressed
from rhs_fast.populations.multisets import multiset_count, multisets

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Survivors(NamedTuple):
    """The rule (μ+λ) or (μ,λ)."""

    parents: int
    offspring: int
    plus: bool

    def rows(
        self,
        mutation: csr_array,
        fitness: Floats,
        own: Ints | None = None,
        members: Ints | None = None,
    ) -> csr_array:
        """The law of the next parents, for each multiset of rows of `mutation`, or for `members`.

        Row j is the law of a mutant of a parent that is element j, or `own[j]` if that is given.
        """
        if own is members is None and self == (1, 1, True):  # annealing of -fitness, frozen
            return compressed(*Metropolis(-fitness, mutation).rows(0))
        k, elements = self.parents, len(fitness)
        types = multiset_count(elements, k)
        count = multiset_count(mutation.shape[0], k) if members is None else len(members)
        kinds = min(elements, k * int(np.diff(mutation.indptr).max()))
        room = count * min(self.outcomes(kinds), types)
        if k == 1 and members is None:
            room = mutation.nnz + count
        require_memory(
            16 * room + (16 * k + 16) * count,
            f"a matrix between {count_text(types)} sets of parents",
            "use fewer parents, or a quotient",
        )
        if types >= 2**31:
            raise TooLargeError(f"there are too many ways to choose {k} parents: use fewer")
        members = multisets(mutation.shape[0], k) if members is None else members
        survival = survival_law(fitness, k, self.offspring, self.plus, backwards=k == 1)
        own = np.arange(elements) if own is None else own
        members = np.ascontiguousarray(members, np.int64)
        return compressed(*survival.of_mutants(members, mutation, own, room), types)

    def outcomes(self, kinds: int) -> int:
        """At most how many sets can follow given parents, whose offspring are of so many kinds."""
        k = self.parents
        newcomers = range(min(k, self.offspring) + 1) if self.plus else [k]
        return sum(multiset_count(kinds, a) * math.comb(k, a) for a in newcomers)


def survival_law(
    fitness: Floats,
    size: int,
    offspring: int,
    plus: bool = False,
    *,
    elite: int = -1,
    elements: int | None = None,
    backwards: bool = False,
) -> Survival:
    """The law of `size` survivors over `Lattice(elements, size)`, or `backwards` for just one.

    Entries of `fitness` past the number of `elements` are the same elements in other roles.
    """
    n = len(fitness) if elements is None else elements
    order = np.argsort(-fitness, kind="stable")
    levels = np.append(0, np.cumsum(fitness[order][1:] != fitness[order][:-1]))
    places = np.ones((size + 1, n), np.int64)  # Pascal's triangle, filled by its longer lines
    lines = places if size < n else places.T
    for i in range(1, len(lines)):
        lines[i] = lines[i - 1].cumsum()
    places = places if backwards else places[:, ::-1]
    return Survival(levels, order, places, multiset_count(n, size), offspring, plus, elite)
