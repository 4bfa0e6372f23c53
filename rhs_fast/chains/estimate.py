"""Numbers together with a bound on what underflow may have done to them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rhs_fast._util.errors import ConvergenceError
from rhs_fast._util.types import Floats
from rhs_fast.chains.wide import Wide

#: Below this, a probability that is returned as a double may have only absolute accuracy.
NEGLIGIBLE = 1e-250
_TOLERANCE = 1e-12


@dataclass(frozen=True)
class Estimate:
    """`value`, give or take `doubt`, which broadcasts against it. None is no doubt at all."""

    value: Wide
    doubt: Wide | None = None

    def __getitem__(self, index: object) -> Estimate:
        whole = self.doubt is not None and self.doubt.shape
        return Estimate(self.value[index], self.doubt[index] if whole else self.doubt)  # type: ignore[index]

    def __add__(self, other: Estimate) -> Estimate:
        return Estimate(self.value + other.value, _add(self.doubt, other.doubt))

    def __mul__(self, other: Estimate) -> Estimate:
        first = None if self.doubt is None else self.doubt * _add(other.value, other.doubt)
        second = None if other.doubt is None else other.doubt * self.value
        return Estimate(self.value * other.value, _add(first, second))

    def __truediv__(self, other: Estimate) -> Estimate:
        """To first order, so the divisor should be certain."""
        value = self.value / other.value
        doubt = _add(self.doubt, None if other.doubt is None else other.doubt * value)
        return Estimate(value, None if doubt is None else doubt / other.value)

    def sum(self) -> Estimate:
        """The sum of all entries."""
        doubt = None if self.doubt is None else (self.doubt * np.ones(self.value.shape)).sum()
        return Estimate(self.value.sum(), doubt)

    def is_certain(self, negligible: float = 0.0) -> bool:
        """Whether every entry is accurate relatively, or else surely below `negligible`."""
        if self.doubt is None:
            return True
        unsure = self.doubt > self.value * _TOLERANCE
        return not (unsure & (self.value + self.doubt > negligible)).any()

    def certain(self, what: str, negligible: float = 0.0) -> Wide:
        """The value, or ConvergenceError."""
        if not self.is_certain(negligible):
            raise ConvergenceError(
                f"{what} depends on transition probabilities that are positive but too small for "
                "a double (below 1e-308), so it cannot be found"
            )
        return self.value

    def floats(self, what: str) -> Floats:
        """The value as doubles, or ConvergenceError."""
        return self.certain(what, NEGLIGIBLE).floats()


def _add(a: Wide | None, b: Wide | None) -> Wide | None:
    return a if b is None else b if a is None else a + b
