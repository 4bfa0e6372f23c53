"""Evolution strategies, exactly: a Markov chain over the multisets of μ parents.

Each of λ offspring is a mutant of a parent drawn at random. The next parents are the best μ of the
offspring, and with `plus` of the parents too. Offspring win ties with parents; other ties are
broken at random.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from rhs_fast._core.engines.walk import Walk
from rhs_fast._core.steps.metropolis import Metropolis, MetropolisWalk
from rhs_fast._util.checks import flag, frozen, whole
from rhs_fast._util.memory import require_memory
from rhs_fast._util.types import Floats, Ints
from rhs_fast.heuristics.capabilities import (
    MemberKernel,
    StringForms,
)
from rhs_fast.heuristics.closed_forms.mutation import ClosedForm
from rhs_fast.heuristics.closed_forms.strategy import strategy_closed_form
from rhs_fast.heuristics.genetic.operators.flips import as_proposal
from rhs_fast.heuristics.genetic.operators.mutation import Mutation
from rhs_fast.heuristics.searches.annealing import metropolis, metropolis_rows, metropolis_table
from rhs_fast.heuristics.searches.graphs import mutant_count, mutation_graph, some_mutants
from rhs_fast.heuristics.searches.survival import Survivors
from rhs_fast.heuristics.searches.survivor_selection import SurvivorSelection
from rhs_fast.heuristics.stochastic import Stochastic
from rhs_fast.landscapes.landscape import Landscape, as_landscape
from rhs_fast.landscapes.partitions.partition import Partition
from rhs_fast.populations.lattice import Lattice
from rhs_fast.populations.multisets import multiset_law, multisets
from rhs_fast.populations.types import (
    Types,
    type_index,
    vector_length,
)

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class EvolutionStrategy(Stochastic):
    """The (μ+λ) or (μ,λ) strategy, which maximises. With the defaults, the (1+1) EA.

    A type is a multiset of parents, in the order of `Lattice(landscape.n, parents)` (for one
    parent, a string), and r must be 1. Sets, starts and `by` speak of the parents' strings.

    Parameters
    ----------
    fitness : Landscape or array_like
        A landscape, or 2^ℓ values over the strings of ℓ bits.
    parents : int
        μ, at most 1000.
    offspring : int
        λ, the number of evaluations in one generation.
    mutation : float, array_like, a mutation scheme or callable
        A number is the rate at which each digit changes, and an array has one for each locus.
        `OneFlip()` makes the (1+1) EA a hill climber. A function of the parent's fitness returns a
        rate, `BitFlip`, `Flips` or `HeavyTailed`; it is called once for each value, at the start.
    plus : bool
        Whether parents compete with their offspring, who win ties.

    Raises
    ------
    ValueError
        If an argument is invalid, or if λ < μ without `plus`.

    Examples
    --------
    >>> import rhs_fast as rhs
    >>> rhs.EvolutionStrategy([0, 1], mutation=0.25)([1, 0])
    array([0.75, 0.25])
    """

    landscape: Landscape

    def __init__(
        self,
        fitness: Landscape | ArrayLike,
        *,
        parents: int = 1,
        offspring: int = 1,
        mutation: Mutation | ArrayLike | Callable[[float], Mutation | float],
        plus: bool = True,
    ) -> None:
        self.landscape = as_landscape(fitness)
        self.mutation = as_proposal(mutation, self.landscape)
        plus = flag(plus, "plus")
        self.parents = whole(parents, "parents", 1, 1000)
        self.offspring, self.plus = whole(offspring, "offspring", 1, 10**9), plus
        if not plus and self.offspring < self.parents:
            raise ValueError(
                f"without plus, {self.parents} parents need as many offspring, not {offspring}"
            )
        self._survivors = Survivors(self.parents, self.offspring, self.plus)
        self.n = self.landscape.n if parents == 1 else self._multisets.size

    def __repr__(self) -> str:
        sizes = f"({self.parents}{'+' if self.plus else ','}{self.offspring})"
        return f"EvolutionStrategy({self.landscape!r}, {sizes}, mutation={self.mutation!r})"

    @property
    def _multisets(self) -> Lattice:
        return Lattice(self.landscape.n, self.parents)

    @property
    def uniform(self) -> Floats:
        """The law of the first parents, drawn independently and uniformly."""
        vector_length(self)
        return multiset_law(np.full(self.landscape.n, 1 / self.landscape.n), self.parents)

    @cached_property
    def fitness(self) -> Floats:
        """Each type's fitness: the mean over its parents."""
        if self.parents == 1:
            return self.landscape.values
        size = (16 * self.parents + 8) * self.n
        require_memory(size, "the fitness of every set of parents", "use simulate, or a quotient")
        return frozen(self.landscape.values[self._multisets.members()].mean(axis=1))

    def label(self, i: int) -> str:
        """The text of type i: its parents, with commas between."""
        i = type_index(self, i)
        if self.parents == 1:
            return self.landscape.genotype(i)
        return ", ".join(map(self.landscape.genotype, self._multisets.members(i, i + 1)[0]))

    @property
    def rhs_types(self) -> Types:
        return Types(
            self.n, self.landscape, lambda: self.landscape.values, self.parents, self._check_size
        )

    @property
    def rhs_kernel(self) -> MemberKernel:
        return MemberKernel(self._rows_at, rows=self._some_rows, sampler=self._sampler)

    @property
    def rhs_strings(self) -> StringForms:
        return StringForms(survival=self._survival, closed_form=self._closed_form)

    @cached_property
    def _climber(self) -> Metropolis:
        """The (1+1) strategy is annealing of -fitness, made finite, at temperature 0."""
        return metropolis(np.nan_to_num(-self.landscape.values), self.landscape, self.mutation)

    def _transitions(self) -> csr_array:
        vector_length(self)
        if self._survivors == (1, 1, True):
            return metropolis_rows(self._climber, 0)
        mutants = mutation_graph(self.landscape, self.mutation)
        return self._survivors.rows(mutants, self.landscape.values)

    def _some_rows(self, types: Ints, t: int | None) -> Floats | None:
        n = self.landscape.n
        members = np.vstack([multisets(n, self.parents, j, j + 1) for j in types.tolist()])
        if (mutants := some_mutants(self.landscape, self.mutation, members)) is None:
            return None
        return self._survivors.rows(mutants, self.landscape.values, members=members).toarray()

    def _sampler(self, t: int, steps: int) -> Walk | None:
        if self._survivors == (1, 1, True):
            return MetropolisWalk(self._climber, 0)
        return None

    def _survival(self) -> SurvivorSelection:
        table = metropolis_table(self.landscape, self.mutation)
        if self.n >> 32:
            table = self.n  # far too many already, and the count below would be slow
        elif self._survivors != (1, 1, True):
            kinds = min(
                self.landscape.n, self.parents * mutant_count(self.landscape, self.mutation)
            )
            table = self.n * min(self.n, self._survivors.outcomes(kinds))
        return SurvivorSelection(
            self.landscape, None, self.mutation, None, False, *self._survivors, table
        )

    def _closed_form(self, partition: Partition) -> ClosedForm | None:
        return strategy_closed_form(self.landscape, self.mutation, self._survivors, partition)

    def _check_size(self, r: int) -> None:
        if r != 1:
            raise ValueError(
                f"a type of this strategy is its whole set of parents, so r must be 1, not {r}: "
                "set the sizes with parents= and offspring="
            )
