"""Numbers of either kind: doubles, or `ExtendedFloat` ones, which have no limit on their size.

One piece of code can run on doubles first, and on extended floats when those underflow.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from rhs_fast._core.runtime.extended_float import ExtendedFloat, product

__all__ = ["ExtendedFloat", "Numbers", "agree", "as_kind", "positive", "product", "zeros"]

Numbers = Any  # an array of doubles, or an ExtendedFloat


def zeros(shape: Any, extended: bool) -> Numbers:
    """Zeros of either kind."""
    return ExtendedFloat.zeros(shape) if extended else np.zeros(shape)


def as_kind(x: Numbers, extended: bool) -> Numbers:
    """The same numbers, as the kind asked for."""
    if extended:
        return ExtendedFloat.of(x)
    return x.floats() if isinstance(x, ExtendedFloat) else x


def positive(x: Numbers) -> Any:
    """Where the numbers are not zero."""
    return (x.mantissa if isinstance(x, ExtendedFloat) else x) > 0


def agree(a: Numbers, b: Numbers, tolerance: float, floor: float) -> bool:
    """Whether all entries are equal to a relative tolerance, or within the floor."""
    slack = 1 + tolerance
    return not ((a > b * slack + floor).any() or (b > a * slack + floor).any())
