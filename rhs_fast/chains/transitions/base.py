"""What the solvers need to know of one generation's matrix Q, however it is held."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from rhs_fast._core.chains.tiles import Tiles
from rhs_fast._util.types import Bools, Floats, Ints
from rhs_fast.chains.numbers import ExtendedFloat, Numbers, zeros
from rhs_fast.chains.settings import CALL, STREAM, Settings
from rhs_fast.chains.transitions.structure import Structure
from rhs_fast.populations.lattice import Lattice

if TYPE_CHECKING:
    from scipy.sparse import csr_array

#: A positive entry of G(p) below this has lost its digits, and is known only to be this small.
UNDERFLOWED = 1e-310
SMALLEST = 5e-324  # stands in for such an entry


class Transitions(ABC):
    """Q over a lattice. `states` is always an array of indices into it."""

    lattice: Lattice
    size: int
    settings: Settings

    #: A bound on the error of each entry, where G itself underflowed. Otherwise 0.
    leak: float = 0.0

    #: Whether `envelope` leaves out entries that are small but not zero.
    truncates: bool = False

    def __getstate__(self) -> dict[str, Any]:
        """Without what is cached."""
        kind = type(self)
        return {
            name: value
            for name, value in self.__dict__.items()
            if not isinstance(getattr(kind, name, None), cached_property)
        }

    @property
    @abstractmethod
    def structure(self) -> Structure:
        """Which transitions are possible at all."""

    def arrange(self, states: Ints) -> Ints:
        """The states in an order that keeps their envelope narrow."""
        return states

    @abstractmethod
    def envelope(self, states: Ints) -> tuple[Ints, Ints]:
        """Row i of Q[states][:, states] lies, with its diagonal, in lo[i] <= j < hi[i]."""

    @abstractmethod
    def fill(self, rows: Ints, columns: Ints, lo: Ints, hi: Ints, out: Numbers) -> None:
        """Write that part of each row of Q[rows][:, columns] into zeros of either kind."""

    def block(self, rows: Ints, columns: Ints, wide: bool) -> Numbers:
        """Q[rows][:, columns]."""
        out = zeros((len(rows), len(columns)), wide)
        self.fill(rows, columns, np.zeros_like(rows), np.full_like(rows, len(columns)), out)
        return out

    @abstractmethod
    def mass(self, states: Ints, into: Bools) -> ExtendedFloat:
        """The probability of a step from each state into a set."""

    def reversible_law(self, inside: Bools) -> ExtendedFloat | None:
        """The stationary law of a closed class, if it follows from detailed balance."""
        return None

    def has_real_spectrum(self, inside: Bools) -> bool:
        """Whether the eigenvalues of Q on a set of states are known to be real."""
        return False

    def flux(self, x: ExtendedFloat, columns: Ints) -> ExtendedFloat:
        """(x Q)[columns]."""
        return self.left(x)[columns]

    @abstractmethod
    def diagonal(self, states: Ints) -> Floats:
        """The probability that each state follows itself."""

    @abstractmethod
    def dense(self, out: Floats) -> None:
        """Write all of Q."""

    @abstractmethod
    def sparse(self, tol: float) -> csr_array:
        """Q less at most `tol` of each row."""

    @property
    @abstractmethod
    def product_seconds(self) -> float:
        """A prediction for one product with a vector of doubles."""

    @property
    def serial_product_seconds(self) -> float:
        """The same on one core, for choices that must not depend on the workers."""
        return self.product_seconds

    @property
    @abstractmethod
    def wide_product_seconds(self) -> float:
        """The same for wide numbers."""

    def tiled_seconds(self, generations: int) -> float | None:
        """A prediction for one step of `tiles`, if that many generations repay making them."""
        small = self.size <= 300 and self.settings.executor is None
        return CALL / 50 + STREAM * self.size**2 / 5 if small else None

    @cached_property
    def tiles(self) -> Tiles:
        """Q, stored for compiled steps of a law in doubles."""
        states = np.arange(self.size)
        lo = np.zeros(self.size, np.int64)
        return Tiles(self.size, partial(self.fill, states, states, lo, lo + self.size))

    @abstractmethod
    def left(self, x: Numbers) -> Numbers:
        """x Q, in the kind of x."""

    @abstractmethod
    def right(self, v: Floats) -> Floats:
        """Q v."""
