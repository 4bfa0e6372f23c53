"""The state space of a chain: a finite list of states that stands for the populations of size r.

Transitions, solvers and results see only indices into that list. A law is a vector of masses, one
for each state, so sums over states need no weights. Two spaces are equal if their lists are.
"""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from rhs_fast._util.types import Bools, Floats, Ints
from rhs_fast.chains.numbers import ExtendedFloat
from rhs_fast.populations.lattice import Lattice
from rhs_fast.populations.starts import Start
from rhs_fast.populations.targets import BoundSet


class StateSpace(ABC):
    """`lattice` holds the populations that the states stand for."""

    lattice: Lattice

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of states."""

    @abstractmethod
    def require_room(self) -> None:
        """Raise TooLargeError unless a law over the states fits in memory."""

    @abstractmethod
    def rank(self, counts: Ints) -> int:
        """The state of a population."""

    @abstractmethod
    def counts(self, states: Ints | None = None) -> np.ndarray:
        """A row of counts for each of those states, or for all."""

    @abstractmethod
    def mask(self, populations: BoundSet) -> Bools:
        """Which states lie in a set."""

    @abstractmethod
    def start_law(self, start: Start) -> ExtendedFloat:
        """The law of the first generation."""

    @abstractmethod
    def mean(self, p: Floats) -> Floats:
        """The expected population under a law, as proportions."""

    @abstractmethod
    def on_lattice(self, masses: ExtendedFloat) -> ExtendedFloat:
        """From a mass for each state to one for each population, in the lattice's order."""

    @abstractmethod
    def at_states(self, values: np.ndarray) -> np.ndarray:
        """From a function's value at each population of the lattice to one at each state."""
