"""The genetic algorithm on the classes of long strings: selection, mutation, then crossover.

Selection is compatible with classes of equal fitness (Thm 20), so it stays a stage of its own and
any scheme serves. Uniform and gene-pool crossover treat all loci alike. They keep a population
uniform within its unitation classes (Thm 19), but are not compatible with them.
"""

from functools import reduce

import numpy as np

from rhs_fast._core.steps.genetic import GeneticStep
from rhs_fast._core.steps.levels import GenePoolLevelsStep, UniformLevelsStep
from rhs_fast._core.steps.step import Composition, Step
from rhs_fast._util.memory import require_memory
from rhs_fast._util.types import Bools, Floats
from rhs_fast._util.verdict import Verdict
from rhs_fast.heuristics.base import Heuristic
from rhs_fast.heuristics.capabilities import Algebra
from rhs_fast.heuristics.closed_forms.mutation import ClosedForm, Ones, find_levels
from rhs_fast.heuristics.differential import polarised
from rhs_fast.heuristics.genetic.operators.crossover import Crossover, GenePool, Uniform
from rhs_fast.heuristics.genetic.operators.mutation import Mutation
from rhs_fast.heuristics.genetic.operators.selection import Selection
from rhs_fast.heuristics.genetic.selecting import Selecting
from rhs_fast.landscapes.landscape import Landscape
from rhs_fast.landscapes.partitions.partition import Partition


class CrossingOnes(Heuristic):
    """Uniform or gene-pool crossover, as the law of the child's number of ones."""

    def __init__(self, length: int, crossover: Uniform | GenePool) -> None:
        super().__init__(length + 1)
        self.rhs_crossing = crossover
        if isinstance(crossover, Uniform):
            require_memory(16 * self.n**2, f"uniform crossover of {length:,} loci", "use simulate")

    def rhs_compile(self) -> Step:
        length, scheme = self.n - 1, self.rhs_crossing
        if isinstance(scheme, Uniform):
            step: Step = UniformLevelsStep(length, scheme.rate, scheme.bias)
        else:
            step = GenePoolLevelsStep(length, scheme.rate, scheme.margin)
        return Composition(step, GeneticStep((self.n,)))

    def rhs_support(self, counts: np.ndarray, t: int | None = None) -> Bools:
        """Parents with i and j ones can have any child with from i + j - ℓ to i + j."""
        present, ones = counts > 0, np.arange(self.n)
        if self.rhs_crossing.margin:
            return np.ones_like(present)
        if isinstance(self.rhs_crossing, GenePool):
            fewer = present[..., :-1].any(axis=-1, keepdims=True)
            more = present[..., 1:].any(axis=-1, keepdims=True)
            return (fewer | (ones == self.n - 1)) & (more | (ones == 0))

        def up_from_none(present: Bools) -> Bools:
            mate = np.maximum.accumulate(np.where(present, ones, -self.n), axis=-1)[..., ::-1]
            return ones <= np.where(present, ones + mate, -1).max(axis=-1, keepdims=True)

        return up_from_none(present) | up_from_none(present[..., ::-1])[..., ::-1]

    @property
    def rhs_algebra(self) -> Algebra:
        smooth = self.rhs_crossing.margin in (0, 0.5)
        return Algebra(smoothness=lambda: smooth, quadratic_form=self._mixing_form)

    def _mixing_form(self) -> tuple[Floats, Floats] | None:
        if isinstance(self.rhs_crossing, GenePool) and (self.n > 3 or self.rhs_crossing.margin):
            return None
        require_memory(16 * self.n**3, "the quadratic form of G", "use fewer loci")
        return np.ones(self.n), polarised(self)


def chained(stages: list[Heuristic]) -> Heuristic:
    """The stages in turn."""
    return reduce(lambda inner, outer: outer @ inner, stages)


def genetic_closed_form(
    landscape: Landscape,
    selection: Selection | None,
    mutation: Mutation | None,
    crossover: Crossover | None,
    partition: Partition,
    mutates_child: bool,
) -> ClosedForm | None:
    """The closed form of a generation, where there is one. Any operator may be None."""
    if crossover is not None and not isinstance(crossover, Uniform | GenePool):
        return None
    levels = find_levels(landscape, mutation, partition, selects=selection is not None)
    if levels is None or (crossover is not None and not isinstance(levels, Ones)):
        return None

    def build() -> Heuristic:
        stages: list[Heuristic] = []
        if selection is not None:
            assert levels.fitness is not None
            stages.append(Selecting(levels.fitness, selection))
        if mutation is not None or not stages:
            stages.append(levels.mutation())
        if crossover is not None:
            place = len(stages) - mutates_child
            stages.insert(place, CrossingOnes(landscape.length, crossover))
        return chained(stages)

    verdicts = levels.verdicts()
    if crossover is not None:
        assert isinstance(levels, Ones)
        is_plain = crossover.margin < 0.5 and landscape.length > 1
        verdicts = _crossover_verdict(levels, mutates_child) if is_plain else None, verdicts[1]
    return ClosedForm(levels.partition, levels.fitness, build, *verdicts, single=crossover is None)


def _crossover_verdict(levels: Ones, mutates_child: bool) -> Verdict | None:
    """Whether mutation and crossover are compatible with the unitation classes.

    The witnesses differ in the variance of a child's ones. That needs each parent's bits to outlast
    an earlier mutation, and the child's pairs of bits a later one.
    """
    if (inherits := levels.inherits(2 if mutates_child else 1)) is None:
        return None
    if not inherits:
        return Verdict(True, True, "a mutant does not depend on its parent")
    string = ("1" * (levels.length // 2)).ljust(levels.length, "0")
    return Verdict(
        False,
        True,
        "children vary more when parents with equally many ones have them in different places",
        ({string: 2}, {string: 1, string[::-1]: 1}),
    )
