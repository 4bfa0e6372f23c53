"""An algorithm's Markov chain on one state space: its transition matrix at each generation."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

from rhs_fast._util.types import Bools
from rhs_fast.algorithms.algorithm import Algorithm
from rhs_fast.chains.settings import Settings
from rhs_fast.chains.spaces.base import StateSpace
from rhs_fast.chains.spaces.lattice import LatticeSpace, require_countable
from rhs_fast.chains.transitions.assemble import assemble
from rhs_fast.chains.transitions.base import Transitions
from rhs_fast.populations.lattice import Lattice
from rhs_fast.populations.sets import SetLike
from rhs_fast.populations.targets import bind
from rhs_fast.populations.types import population_size, require_homogeneous, required_time


class Model:
    """The exact chain, on lattices. A chain on other states overrides `space_of` and `build`.

    With a `schedule`, generation t + 1 has schedule(t) members.
    """

    def __init__(
        self,
        algorithm: Algorithm,
        space: StateSpace,
        settings: Settings,
        schedule: Callable[[int], int] | None = None,
    ) -> None:
        self.algorithm, self.G, self.settings = algorithm, algorithm.heuristic, settings
        self.space, self.r, self.schedule = space, space.lattice.r, schedule

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.items() if name != "transitions"}

    def space_of(self, r: int) -> StateSpace:
        """The states of a generation of r members."""
        return LatticeSpace(Lattice(self.G.n, r))

    def build(self, space: StateSpace, following: StateSpace, t: int | None) -> Transitions:
        """Q at generation t, from the states of `space` to those of `following`."""
        require_countable(self.space.lattice)
        return assemble(self.algorithm, space.lattice, following.lattice, t, self.settings)

    def space_after(self, t: int) -> StateSpace:
        """The states of generation t + 1."""
        if self.schedule is None:
            return self.space
        return self.space_of(population_size(self.G, self.schedule(t)))

    @cached_property
    def transitions(self) -> Transitions:
        """Q, where neither G nor r depends on time."""
        return self.build(self.space, self.space, None)

    @property
    def is_built(self) -> bool:
        """Whether `transitions` has been made already."""
        return "transitions" in self.__dict__

    def require_one_size(self) -> None:
        """Raise ValueError if r changes."""
        if self.schedule is not None:
            raise ValueError("only distribution can follow a population whose size changes")

    def at(self, t: int | None) -> Transitions:
        """Q at generation t, or ValueError if it is not square or t is needed."""
        self.require_one_size()
        if self.G.time_dependent:
            return self.build(self.space, self.space, required_time(t))
        return self.transitions

    def homogeneous(self, question: str) -> Transitions:
        """Q, for a question that needs it to be the same in every generation."""
        require_homogeneous(self.G, question)
        return self.at(None)

    def mask(
        self, populations: SetLike, name: str | None = None, space: StateSpace | None = None
    ) -> Bools:
        """The states in a set. One that has a `name` must hold some populations, and not all."""
        space = self.space if space is None else space
        return space.mask(bind(populations, self.G, space.lattice.r, name))
