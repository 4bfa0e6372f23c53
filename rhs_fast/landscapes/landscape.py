"""A fitness for every string."""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rhs_fast._core.callback import Callback, is_compiled
from rhs_fast._core.loci import peak_mask
from rhs_fast._util.checks import as_array, count_text, finite_array, frozen, whole
from rhs_fast._util.memory import require_memory
from rhs_fast._util.types import Digits, Floats
from rhs_fast._util.waiting import in_parts
from rhs_fast.landscapes.strings import LARGEST_ALPHABET, Cardinality, Strings, per_locus

_BATCH = 1 << 13  # strings per call of a fitness function while tabulating: they stay in cache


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
        table = finite_array(values, "fitness")
        if table.size not in table.shape and np.array_equal(cardinality, 2) and table.ndim:
            cardinality = table.shape
        length = None
        if as_array(cardinality, "cardinality").ndim == 0:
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
        rows = self._checked_digits(digits)
        if not rows.size:
            return np.empty(rows.shape[:-1])
        return self._evaluate(rows.reshape(-1, self.length)).reshape(rows.shape[:-1])

    def _evaluate(self, digits: Digits) -> Floats:
        """The same for an (m, length) array that has been checked."""
        return self.values[self.indices(digits)]

    def _tabulate(self) -> Floats:
        # Only the leading digits change from one batch to the next.
        split = self.length - 1
        while split and math.prod(self.cardinality[split - 1 :]) <= _BATCH:
            split -= 1
        digits = self.digits(np.arange(math.prod(self.cardinality[split:])))
        table = np.empty((self.n // len(digits), len(digits)))
        prefixes = itertools.product(*map(range, self.cardinality[:split]))
        for row, leading in zip(table, prefixes, strict=True):
            for locus in np.flatnonzero(digits[0, :split] != leading):
                digits[:, locus] = leading[locus]
            row[:] = self.evaluate(digits)
        return table.ravel()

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
        return _listed(self.values == self.values.max(), "optima")

    @cached_property
    def peaks(self) -> np.ndarray:
        """The indices of the strings that no change of one locus improves."""
        return _listed(peak_mask(self.values, self.cardinality), "peaks")

    def __repr__(self) -> str:
        sizes = self.cardinality[0] if len(set(self.cardinality)) == 1 else self.cardinality
        return f"Landscape(length={self.length}, cardinality={sizes})"


class FunctionLandscape(Landscape):
    """The user's own fitness function."""

    def __init__(self, f: Any, cardinality: tuple[int, ...]) -> None:
        f = Callback(f) if is_compiled(f) else f
        if not callable(f):
            raise ValueError(f"f must be a function of an array of digits, not {f!r}")
        Strings.__init__(self, cardinality)
        self.function = f

    def _evaluate(self, digits: Digits) -> Floats:
        # Signed and wide, so that the user's arithmetic on digits cannot wrap around.
        given = digits if isinstance(self.function, Callback) else _widened(digits)
        values = finite_array(self.function(given), "the result of f")
        if values.shape != (len(digits),):
            raise ValueError(
                f"f must return one value per row: {len(digits)} rows gave shape {values.shape}"
            )
        return values


def _widened(digits: Digits) -> np.ndarray:
    wide = np.empty(digits.shape, np.int64)
    for target, source in zip(in_parts(wide), in_parts(digits), strict=True):
        target[:] = source
    return wide


def _listed(chosen: np.ndarray, what: str) -> np.ndarray:
    count = int(np.count_nonzero(chosen))
    require_memory(8 * count, f"a list of {count:,} {what}", "use a quotient")
    return frozen(np.flatnonzero(chosen))


def as_landscape(fitness: Landscape | ArrayLike) -> Landscape:
    """A landscape as it is, or a plain array as a binary one."""
    return fitness if isinstance(fitness, Landscape) else Landscape(fitness)
