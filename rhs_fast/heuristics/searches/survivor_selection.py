"""Evolution strategies and annealing as procedures on strings, which need no matrix."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from rhs_fast._util.types import Floats
from rhs_fast.heuristics.genetic.on_strings import Breeding


@dataclass(frozen=True, eq=False)
class SurvivorSelection(Breeding):
    """Mutants of the members compete for their places, so the children are not independent.

    Attributes:
        table: how many numbers a run on counts must first compute.
        temperature: annealing's; None for a strategy. A function gives those from a generation
            on: at least one, and at most as many as it is asked for.
    """

    parents: int = 1
    offspring: int = 1
    plus: bool = True
    table: int = 0
    temperature: float | Callable[[int, int], Floats] | None = None

    def cost(self, r: int) -> float:
        """One generation, in rough nanoseconds."""
        return super().cost(self.offspring) + 5 * self.parents
