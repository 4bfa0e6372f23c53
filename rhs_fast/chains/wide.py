"""Non-negative numbers with a double's precision and no limit on their size: m·2^e.

`Wide` has the few operations of an array that need no subtraction, so one piece of code can run on
doubles first and on wide numbers when those underflow.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rhs_fast._core.elimination import ZERO, multiply, multiply_vector
from rhs_fast._util.types import Floats

_LN2 = math.log(2)


class Wide:
    """An array of `mantissa`·2^`exponent`. Mantissas lie in [1/2, 1), but zero is (0, ZERO)."""

    __slots__ = ("exponent", "mantissa")
    __array_ufunc__ = None  # an ndarray on the left defers to these operators

    def __init__(self, mantissa: Any, exponent: Any) -> None:
        self.mantissa, self.exponent = mantissa, exponent

    @staticmethod
    def of(values: Any, exponent: Any = 0.0) -> Wide:
        """values·2^exponent. A wide array is returned as it is."""
        if isinstance(values, Wide):
            return values
        mantissa, shift = np.frexp(np.asarray(values, np.float64, order="C"))
        return Wide(mantissa, np.where(mantissa == 0, ZERO, exponent + shift))

    @staticmethod
    def exp(logs: ArrayLike) -> Wide:
        """The numbers with these natural logarithms."""
        logs = np.asarray(logs, np.float64)
        exponent = np.floor(np.maximum(logs / _LN2, ZERO / 4))
        return Wide.of(np.exp(logs - exponent * _LN2), exponent)

    @staticmethod
    def zeros(shape: Any) -> Wide:
        """An array of zeros."""
        return Wide(np.zeros(shape), np.full(shape, ZERO))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.mantissa.shape

    def __len__(self) -> int:
        return len(self.mantissa)

    def __getitem__(self, index: Any) -> Wide:
        return Wide(self.mantissa[index], self.exponent[index])

    def __setitem__(self, index: Any, values: Any) -> None:
        values = Wide.of(values)
        self.mantissa[index], self.exponent[index] = values.mantissa, values.exponent

    def copy(self) -> Wide:
        """A contiguous copy."""
        return Wide(self.mantissa.copy(), self.exponent.copy())

    def reshape(self, *shape: int) -> Wide:
        return Wide(self.mantissa.reshape(shape), self.exponent.reshape(shape))

    def __add__(self, other: Any) -> Wide:
        other = Wide.of(other)
        top = np.maximum(self.exponent, other.exponent)
        return Wide.of(self._over(top) + other._over(top), top)

    def __mul__(self, other: Any) -> Wide:
        other = Wide.of(other)
        return Wide.of(self.mantissa * other.mantissa, self.exponent + other.exponent)

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other: Any) -> Wide:
        """0 / 0 is 0, and anything else over 0 is larger than any true number."""
        other = Wide.of(other)
        divisor = np.maximum(other.mantissa, 0.5)
        return Wide.of(self.mantissa / divisor, self.exponent - other.exponent)

    def __matmul__(self, other: Any) -> Wide:
        return product(self, other)

    def __rmatmul__(self, other: Any) -> Wide:
        return product(other, self)

    def __gt__(self, other: Any) -> Any:
        other = Wide.of(other)
        tied = self.exponent == other.exponent
        return np.where(tied, self.mantissa > other.mantissa, self.exponent > other.exponent)

    def sum(self, axis: int | None = None) -> Wide:
        if not self.shape:
            return self
        top = self.exponent.max(axis=axis, keepdims=True, initial=ZERO)
        total = self._over(top).sum(axis=axis)
        return Wide.of(total, top.reshape(total.shape))

    def sum_by(self, labels: np.ndarray, count: int) -> Wide:
        """The sum of the entries with each of the labels 0, ..., count - 1."""
        top = np.full(count, ZERO)
        np.maximum.at(top, labels, self.exponent)
        return Wide.of(np.bincount(labels, self._over(top[labels]), count), top)

    def sqrt(self) -> Wide:
        half = np.floor(self.exponent / 2)
        return Wide.of(np.sqrt(self._over(2 * half)), half)

    def floats(self) -> Floats:
        """The nearest doubles: 0 or inf beyond their range."""
        with np.errstate(over="ignore"):
            return self._over(0.0)

    def log(self) -> Floats:
        """The natural logarithms."""
        with np.errstate(divide="ignore"):
            return np.log(2 * self.mantissa) + (self.exponent - 1) * _LN2

    def __float__(self) -> float:
        return float(self.floats())

    def _over(self, exponent: Any) -> Floats:
        shift = np.minimum(np.maximum(self.exponent - exponent, -1100), 1100)
        return np.ldexp(self.mantissa, shift.astype(np.int32))


Numbers = Any  # an array of doubles, or a Wide


def zeros(shape: Any, wide: bool) -> Numbers:
    """Zeros of either kind."""
    return Wide.zeros(shape) if wide else np.zeros(shape)


def as_kind(x: Numbers, wide: bool) -> Numbers:
    """The same numbers, as the kind asked for."""
    if wide:
        return Wide.of(x)
    return x.floats() if isinstance(x, Wide) else x


def positive(x: Numbers) -> Any:
    """Where the numbers are not zero."""
    return (x.mantissa if isinstance(x, Wide) else x) > 0


def product(a: Numbers, b: Numbers, workers: int = 1) -> Numbers:
    """a @ b for non-negative vectors and matrices. It is wide if either of them is."""
    wide = isinstance(a, Wide) or isinstance(b, Wide)
    if len(a.shape) == 2 == len(b.shape):
        out = zeros((a.shape[0], b.shape[1]), wide)
        multiply(out, _packed(as_kind(a, wide)), _packed(as_kind(b, wide)), workers)
        return out
    if not wide:
        return a @ b
    if len(a.shape) == 1 == len(b.shape):
        return (a * b).sum()
    on_left = len(a.shape) == 1
    vector, matrix = (a, b) if on_left else (b, a)
    out = Wide.zeros(matrix.shape[on_left])
    multiply_vector(out, _packed(matrix), _packed(Wide.of(vector)), on_left)
    return out


def _packed(x: Numbers) -> Numbers:
    if isinstance(x, Wide):
        return Wide(np.ascontiguousarray(x.mantissa), np.ascontiguousarray(x.exponent))
    return np.ascontiguousarray(x, np.float64)
