"""Numbers together with a bound on what underflow may have done to them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rhs_fast._util.errors import ConvergenceError
from rhs_fast._util.types import Floats
from rhs_fast.chains.numbers import ExtendedFloat, positive

#: Below this, a probability that is returned as a double may have only absolute accuracy.
NEGLIGIBLE = 1e-250
_TOLERANCE = 1e-12


@dataclass(slots=True)
class Estimate:
    """`value`, give or take `doubt`: one for each entry, or one for all together, or None."""

    value: ExtendedFloat
    doubt: ExtendedFloat | None = None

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
        value, doubt = self.value / other.value, self.doubt
        if other.doubt is not None:
            together = doubt is not None and not doubt.shape and not other.doubt.shape
            doubt = _add(doubt, other.doubt * (value.sum() if together else value))
        return Estimate(value, None if doubt is None else doubt / other.value)

    def sum(self) -> Estimate:
        """The sum of all entries."""
        return Estimate(self.value.sum(), None if self.doubt is None else self.doubt.sum())

    def sum_by(self, labels: np.ndarray, count: int) -> Estimate:
        """The sum of the entries with each label."""
        doubt = self.doubt
        if doubt is not None and doubt.shape:
            doubt = doubt.sum_by(labels, count)
        return Estimate(self.value.sum_by(labels, count), doubt)

    def weighted(self, weights: ExtendedFloat) -> Estimate:
        """The product, keeping only the doubt that is more than a rounding error of its entry."""
        if self.doubt is None:
            return Estimate(self.value * weights)
        factors = weights * (self.doubt * 1e16 > self.value)
        largest = factors if self.doubt.shape else factors[np.argmax(factors.log())]
        return Estimate(
            self.value * weights, self.doubt * largest if positive(factors).any() else None
        )

    def is_certain(self, negligible: float = 0.0) -> bool:
        """Whether every entry is accurate relatively, or else surely below `negligible`."""
        if self.doubt is None:
            return True
        unsure = self.doubt > self.value * _TOLERANCE
        return not (unsure & (self.value + self.doubt > negligible)).any()

    def certain(self, what: str, negligible: float = 0.0) -> ExtendedFloat:
        """The value, or ConvergenceError."""
        if not self.is_certain(negligible):
            raise ConvergenceError(
                f"{what} depends on probabilities that are positive but too small for a double "
                "(below 1e-308), so it cannot be found"
            )
        return self.value

    def floats(self, what: str) -> Floats:
        """The value as doubles, or ConvergenceError."""
        return self.certain(what, NEGLIGIBLE).floats()


def _add(a: ExtendedFloat | None, b: ExtendedFloat | None) -> ExtendedFloat | None:
    return a if b is None else b if a is None else a + b
