"""Ball arithmetic: non-negative numbers, each with a bound on its error from underflow."""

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
class Bounded:
    """`value`, give or take `error_bound`: one for each entry, or one for all together, or None."""

    value: ExtendedFloat
    error_bound: ExtendedFloat | None = None

    def __getitem__(self, index: object) -> Bounded:
        whole = self.error_bound is not None and self.error_bound.shape
        return Bounded(self.value[index], self.error_bound[index] if whole else self.error_bound)  # type: ignore[index]

    def __add__(self, other: Bounded) -> Bounded:
        return Bounded(self.value + other.value, _add(self.error_bound, other.error_bound))

    def __mul__(self, other: Bounded) -> Bounded:
        first = (
            None
            if self.error_bound is None
            else self.error_bound * _add(other.value, other.error_bound)
        )
        second = None if other.error_bound is None else other.error_bound * self.value
        return Bounded(self.value * other.value, _add(first, second))

    def __truediv__(self, other: Bounded) -> Bounded:
        """To first order, so the divisor should be accurate."""
        value, error_bound = self.value / other.value, self.error_bound
        if other.error_bound is not None:
            together = (
                error_bound is not None and not error_bound.shape and not other.error_bound.shape
            )
            error_bound = _add(
                error_bound, other.error_bound * (value.sum() if together else value)
            )
        return Bounded(value, None if error_bound is None else error_bound / other.value)

    def sum(self) -> Bounded:
        """The sum of all entries."""
        return Bounded(
            self.value.sum(), None if self.error_bound is None else self.error_bound.sum()
        )

    def sum_by(self, labels: np.ndarray, count: int) -> Bounded:
        """The sum of the entries with each label."""
        error_bound = self.error_bound
        if error_bound is not None and error_bound.shape:
            error_bound = error_bound.sum_by(labels, count)
        return Bounded(self.value.sum_by(labels, count), error_bound)

    def weighted(self, weights: ExtendedFloat) -> Bounded:
        """The product, keeping only the bounds that exceed their entry's rounding error."""
        if self.error_bound is None:
            return Bounded(self.value * weights)
        factors = weights * (self.error_bound * 1e16 > self.value)
        largest = factors if self.error_bound.shape else factors[np.argmax(factors.log())]
        return Bounded(
            self.value * weights, self.error_bound * largest if positive(factors).any() else None
        )

    def is_accurate(self, negligible: float = 0.0) -> bool:
        """Whether every entry is accurate relatively, or else surely below `negligible`."""
        if self.error_bound is None:
            return True
        unsure = self.error_bound > self.value * _TOLERANCE
        return not (unsure & (self.value + self.error_bound > negligible)).any()

    def require_accurate(self, what: str, negligible: float = 0.0) -> ExtendedFloat:
        """The value, or ConvergenceError."""
        if not self.is_accurate(negligible):
            raise ConvergenceError(
                f"{what} depends on probabilities that are positive but too small for a double "
                "(below 1e-308), so it cannot be found"
            )
        return self.value

    def floats(self, what: str) -> Floats:
        """The value as doubles, or ConvergenceError."""
        return self.require_accurate(what, NEGLIGIBLE).floats()


def _add(a: ExtendedFloat | None, b: ExtendedFloat | None) -> ExtendedFloat | None:
    return a if b is None else b if a is None else a + b
