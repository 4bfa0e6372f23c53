"""A fitness for every string."""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rhs_fast._core import tables
from rhs_fast._core.callback import Callback, is_compiled
from rhs_fast._util.checks import count_text, frozen, whole
from rhs_fast._util.memory import require_memory
from rhs_fast._util.types import Digits, Floats
from rhs_fast._util.waiting import in_parts
from rhs_fast.landscapes.strings import (
    LARGEST_ALPHABET,
    Cardinality,
    Strings,
    is_one_size,
    per_locus,
)

_BATCH = 1 << 16  # digits per call of a fitness function while tabulating: they stay in cache


class Landscape(Strings):
    """A fitness for every string, in index order.

    `cardinality` is one alphabet size or one per locus, and `alphabets` names the symbols.
    An array of several dimensions has one locus per axis.

    >>> Landscape([1, 0.5, 0.5, 1.2]).optima
    array([3])
    """

    def __init__(
        self,
        values: ArrayLike,
        cardinality: Cardinality = 2,
        *,
        alphabets: Sequence[Sequence[str]] | None = None,
    ) -> None:
        table, self.bounds = tables.bounded_copy(values, "fitness")
        if table.ndim > 1 and table.size not in table.shape and np.array_equal(cardinality, 2):
            cardinality = table.shape
        length = None
        if is_one_size(cardinality):
            size = whole(cardinality, "cardinality", 2, LARGEST_ALPHABET)
            length = max(1, round(math.log(table.size, size)))
        super().__init__(per_locus(cardinality, length), alphabets)
        if self.n != table.size:
            raise ValueError(
                f"{table.size} fitness values do not fill the strings of cardinality "
                f"{cardinality}: give one value per string, or cardinality= for other alphabets"
            )
        self.__dict__["values"] = table.ravel()

    @staticmethod
    def from_function(f: Any, length: int, cardinality: Cardinality = 2) -> "Landscape":
        """A landscape that is tabulated only on demand.

        f maps an (m, length) array of digits to m values. It may be a `scipy.LowLevelCallable`,
        which runs without the GIL, on several threads at once, and returns 1, or 0 if it fails:

            int f(uint8_t *digits, intptr_t m, intptr_t length, double *values, void *user_data)
        """
        return FunctionLandscape(f, per_locus(cardinality, length))

    @staticmethod
    def from_table(
        columns: Any,
        *,
        fitness: Any = None,
        genotype: Any = None,
        transform: Callable[[Floats], ArrayLike] | None = None,
        missing: float | None = None,
    ) -> "Landscape":
        """A landscape from a dict of columns or a DataFrame, with `read_landscape`'s keywords.

        A dict or Series from genotype to fitness serves too.
        """
        from rhs_fast.landscapes.table import columns_of, landscape_from_columns  # builds on this

        return landscape_from_columns(columns_of(columns), fitness, genotype, transform, missing)

    @cached_property
    def values(self) -> Floats:
        """Every string's fitness, in index order."""
        require_memory(
            10 * self.n,
            f"a table of {count_text(self.n)} fitness values",
            "use simulate, which runs on strings, or a quotient",
        )
        return frozen(self._tabulate())

    @property
    def is_tabulated(self) -> bool:
        """Whether `values` exists already."""
        return "values" in self.__dict__

    def evaluate(self, digits: ArrayLike) -> Floats:
        """The fitness of each string, given as digits on the last axis."""
        if type(self)._evaluate is Landscape._evaluate:  # indices checks as it sums
            indices = self._numerals.indices(digits)
            return np.asarray(self.values[indices])
        rows = self._numerals.checked(digits)
        if not rows.size:
            return np.empty(rows.shape[:-1])
        if rows.ndim == 2:
            return self._evaluate(rows)
        return self._evaluate(rows.reshape(-1, self.length)).reshape(rows.shape[:-1])

    def _evaluate(self, digits: Digits) -> Floats:
        """The same for a C-ordered (m, length) array that has been checked."""
        return self.values[self.indices(digits)]

    def _tabulate(self) -> Floats:
        raise NotImplementedError  # a landscape that was given no table makes its own

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest fitness."""
        return float(self.values.min()), float(self.values.max())

    @property
    def knows_bounds(self) -> bool:
        """Whether `bounds` comes without building a table."""
        return self.is_tabulated

    @cached_property
    def optima(self) -> np.ndarray:
        """The indices of the fittest strings."""
        return tables.optima(self.values)

    @cached_property
    def peaks(self) -> np.ndarray:
        """The indices of the strings that no change of one locus improves."""
        return tables.peaks(self.values, self.cardinality)

    def __repr__(self) -> str:
        sizes = self.cardinality[0] if len(set(self.cardinality)) == 1 else self.cardinality
        return f"Landscape(length={self.length}, cardinality={sizes})"


class FunctionLandscape(Landscape):
    """The user's own fitness function."""

    _built_by = "Landscape.from_function(...)"

    def __init__(self, f: Any, cardinality: tuple[int, ...]) -> None:
        f = Callback(f) if is_compiled(f) else f
        if not callable(f):
            raise ValueError(f"f must be a function of an array of digits, not {f!r}")
        Strings.__init__(self, cardinality)
        self.function = f

    def _evaluate(self, digits: Digits) -> Floats:
        return self._call(digits if isinstance(self.function, Callback) else _widened(digits))

    def _call(self, digits: np.ndarray) -> Floats:
        values, _ = tables.bounded_copy(self.function(digits), "the result of f")
        if values.shape != (len(digits),):
            raise ValueError(
                f"f must return one value per row: {len(digits)} rows gave shape {values.shape}"
            )
        return values

    def _tabulate(self) -> Floats:
        # Only the leading digits change from one batch to the next. f gets a copy, to do with as it
        # likes, in the layout that `evaluate` gives it, so that its sums round in the same way.
        split, rows = self.length - 1, self.cardinality[-1]
        while split and rows * self.cardinality[split - 1] * self.length <= _BATCH:
            split, rows = split - 1, rows * self.cardinality[split - 1]
        digits = self.digits(np.arange(rows))
        digits = digits if isinstance(self.function, Callback) else _widened(digits)
        table, before = np.empty((self.n // rows, rows)), (0,) * split
        for i, leading in enumerate(itertools.product(*map(range, self.cardinality[:split]))):
            for locus in range(split):
                if leading[locus] != before[locus]:
                    digits[:, locus] = leading[locus]
            table[i], before = self._call(digits.copy()), leading
        return table.ravel()


def _widened(digits: Digits) -> np.ndarray:
    """Signed and wide, so that the user's arithmetic on digits cannot wrap around."""
    if digits.size <= _BATCH:
        return digits.astype(np.int64)
    wide = np.empty(digits.shape, np.int64)
    for target, source in zip(in_parts(wide), in_parts(digits), strict=True):
        target[:] = source
    return wide


def as_landscape(fitness: Landscape | ArrayLike) -> Landscape:
    """A landscape as it is, or a plain array as a binary one."""
    return fitness if isinstance(fitness, Landscape) else Landscape(fitness)
