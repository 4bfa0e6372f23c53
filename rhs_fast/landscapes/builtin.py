"""The field's standard test functions on bits. None is tabulated until a table is needed."""

import itertools
import math
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from rhs_fast._core.populations import formulas, tables
from rhs_fast._util.checks import count_text, flag, frozen, number, whole
from rhs_fast._util.interrupts import in_parts
from rhs_fast._util.memory import require_memory
from rhs_fast._util.streams import as_generator
from rhs_fast._util.types import Digits, Floats, Seed
from rhs_fast.landscapes.landscape import Landscape
from rhs_fast.landscapes.strings import LONGEST_STRING, Strings, per_locus


def _length(length: int) -> int:
    return whole(length, "length", 1, LONGEST_STRING)


class BuiltIn(Landscape):
    """A function of bits that knows its own formula."""

    def __init__(self, length: int, name: str) -> None:
        Strings.__init__(self, per_locus(2, length))
        self._name, self._built_by = name, f"{name.partition('(')[0]}(...)"

    def __repr__(self) -> str:
        return self._name


class Solved(BuiltIn):
    """A built-in function whose bounds and optima are known at any length."""

    _instead_of_a_table = "use simulate, which runs on strings, or a quotient"

    @property
    def knows_bounds(self) -> bool:
        """Whether `bounds` comes without building a table."""
        return True

    @cached_property
    def optima(self) -> np.ndarray:
        """The indices of the fittest strings."""
        return self._listed([self.n - 1])

    def _listed(self, indices: list[int]) -> np.ndarray:
        return frozen(np.array(indices, np.int64 if self.n <= 2**63 else object))


class Unitation(Solved):
    """Fitness is `by_ones[number of ones]`."""

    def __init__(self, by_ones: ArrayLike, name: str | None = None) -> None:
        self.by_ones, self.bounds = tables.bounded_copy(by_ones, "values")
        if self.by_ones.ndim != 1 or len(self.by_ones) < 2:
            raise ValueError("values needs one entry for each number of ones, 0 to length")
        length = len(self.by_ones) - 1
        super().__init__(length, name or f"unitation({length + 1} values)")

    def _evaluate(self, digits: Digits) -> Floats:
        return formulas.unitation(digits, self.by_ones)

    def _tabulate(self) -> Floats:
        low = min(self.length // 2 + 1, 12)
        ones = np.bitwise_count(np.arange(1 << low))
        rows = self.by_ones[np.add.outer(np.arange(self.length - low + 1), ones)]
        return rows.take(np.bitwise_count(np.arange(self.n >> low)), axis=0).ravel()

    @cached_property
    def optima(self) -> np.ndarray:
        """The indices of the fittest strings."""
        best = np.flatnonzero(self.by_ones == self.bounds[1]).tolist()
        count = 0
        for ones in best:
            count += math.comb(self.length, ones)
            require_memory(
                count * (64 + self.length // 8),
                f"a list of at least {count_text(count)} optima",
                'use quotient(G, "unitation")',
            )
        if count > self.n // 64:
            return tables.optima(self.values)
        indices = []
        for ones in best:
            base = self.n - 1 if 2 * ones > self.length else 0
            for loci in itertools.combinations(range(self.length), min(ones, self.length - ones)):
                indices.append(base ^ sum(1 << locus for locus in loci))
        return self._listed(sorted(indices))


class RoyalRoad(Solved):
    """Fitness is the total weight of the blocks that are all ones (§6)."""

    def __init__(self, blocks: int, block_size: int, weights: ArrayLike | None) -> None:
        self.blocks = whole(blocks, "blocks", 1)
        self.block_size = whole(block_size, "block_size", 1)
        name = f"royal_road({blocks}, {block_size}{'' if weights is None else ', weights'})"
        super().__init__(_length(self.blocks * self.block_size), name)
        given = np.ones(self.blocks) if weights is None else weights
        self.weights, (least, _) = tables.bounded_copy(given, "weights")
        if self.weights.shape != (self.blocks,) or least <= 0:
            raise ValueError(f"weights must be {blocks} positive numbers, one per block")
        total = self._evaluate(np.ones((1, self.length), np.uint8)).item()
        self.bounds = 0.0, number(total, "the sum of the weights")

    def _evaluate(self, digits: Digits) -> Floats:
        return formulas.royal_road(digits, self.weights)

    def _tabulate(self) -> Floats:
        table, size = np.zeros(1), 1 << self.block_size
        require_memory(8 * (self.n + self.n // size), f"the table of {self!r}", "use simulate")
        for weight in self.weights:
            table = _repeated(table, size)
            table[size - 1 :: size] += weight
        return table


def _repeated(table: Floats, times: int) -> Floats:
    """`np.repeat`, in parts if it would keep Ctrl-C waiting."""
    if len(table) * times <= 1 << 24:
        return table.repeat(times)
    rows = np.empty((len(table), times))
    source = np.broadcast_to(table[:, None], rows.shape)
    for target, part in zip(in_parts(rows), in_parts(source), strict=True):
        target[:] = part
    return rows.ravel()


class LeadingOnes(Solved):
    """Fitness is the number of ones before the first zero."""

    def __init__(self, length: int) -> None:
        super().__init__(length, f"leading_ones({length})")
        self.bounds = 0.0, float(self.length)

    def _evaluate(self, digits: Digits) -> Floats:
        return formulas.leading_ones(digits)

    def _tabulate(self) -> Floats:
        sizes = [*(1 << np.arange(self.length)[::-1]), 1]
        return np.repeat(np.arange(self.length + 1.0), sizes)


class NK(BuiltIn):
    """Fitness is the mean over loci i of `tables[i, numeral of the bits at neighbors[i]]`."""

    def __init__(self, length: int, k: int, adjacent: bool, rng: Seed) -> None:
        super().__init__(length, f"nk({length}, {k})")
        length, k = self.length, whole(k, "k", 0, min(self.length - 1, 40))
        size = length * ((16 << k) + 24 * (k + 1))
        require_memory(size, f"the tables of {self!r}", "use a smaller k")
        generator = as_generator(rng)
        steps = np.tile(np.arange(k + 1), (length, 1))
        if not flag(adjacent, "adjacent"):
            for row in steps:
                row[1:] = 1 + generator.choice(length - 1, k, replace=False)
        self.neighbors = frozen((np.arange(length)[:, None] + steps) % length)
        self.tables = frozen(generator.random((length, 1 << (k + 1))))

    def _evaluate(self, digits: Digits) -> Floats:
        return formulas.nk(digits, self.tables, self.neighbors)

    def _tabulate(self) -> Floats:
        # Each term is written out over the last loci, so that NumPy adds long runs, and broadcast
        # over the leading loci that it does not read.
        low = min(self.length, 10, self.length // 2 + 1)
        high = self.length - low
        largest_term = min(self.n, self.tables.shape[1] << low)
        require_memory(8 * (self.n + largest_term), f"the table of {self!r}", "use simulate")
        total = np.zeros((2,) * high + (1 << low,))
        for table, loci in zip(self.tables, self.neighbors.tolist(), strict=True):
            shape = [2 if locus in loci else 1 for locus in range(self.length)]
            term = table.reshape((2,) * len(loci)).transpose(np.argsort(loci)).reshape(shape)
            runs = np.empty(shape[:high] + [2] * low)
            runs[...] = term
            total += runs.reshape(*shape[:high], -1)
        total /= self.length
        return total.ravel()


def unitation(values: ArrayLike) -> Landscape:
    """Strings of len(values) - 1 bits, whose fitness is `values[number of ones]`."""
    return Unitation(values)


def onemax(length: int) -> Landscape:
    """The number of ones."""
    return Unitation(np.arange(_length(length) + 1.0), f"onemax({length})")


def needle(length: int, height: float) -> Landscape:
    """1 everywhere but at all ones, where it is `height`."""
    values = np.append(np.ones(_length(length)), number(height, "height"))
    return Unitation(values, f"needle({length}, {height:g})")


def jump(length: int, gap: int) -> Landscape:
    """gap + ones, except on the gap - 1 levels below all ones, where it is length - ones."""
    ones = np.arange(_length(length) + 1)
    gap = whole(gap, "gap", 1, length)
    valley = (ones > length - gap) & (ones < length)
    return Unitation(np.where(valley, length - ones, gap + ones), f"jump({length}, {gap})")


def trap(length: int) -> Landscape:
    """The deceptive trap: `length` at all ones, and length - 1 - ones elsewhere."""
    return Unitation(np.append(np.arange(_length(length))[::-1], length), f"trap({length})")


def leading_ones(length: int) -> Landscape:
    """The number of ones before the first zero."""
    return LeadingOnes(length)


def royal_road(blocks: int, block_size: int, weights: ArrayLike | None = None) -> Landscape:
    """The number of blocks that are all ones, or their total weight (§6)."""
    return RoyalRoad(blocks, block_size, weights)


def nk(length: int, k: int, *, adjacent: bool = False, rng: Seed = None) -> Landscape:
    """Kauffman's NK model: each locus's random contribution depends on itself and k others.

    The others are drawn at random, or with `adjacent` are the next k around a ring.
    """
    return NK(length, k, adjacent, rng)
