"""Partitions of the search space (§5.1).

The quotient map Ξ adds up a vector over each class. Its right inverse DΞᵀ spreads each class's
mass evenly over the members, which gives the representative of greatest entropy (Thms 16 and 17).
The partitions of long strings know their classes by formula, and list no string unless asked.
"""

from __future__ import annotations

import copy
import math
import numbers
from collections import Counter
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from rhs_fast._core.classes import project, spread
from rhs_fast._core.levels import binomial_law
from rhs_fast._util.checks import as_array, count_text, frozen, require_copy, whole
from rhs_fast._util.memory import require_memory
from rhs_fast._util.types import Digits, Floats, Ints
from rhs_fast._util.waiting import interruptibly
from rhs_fast.landscapes.builtin import LeadingOnes, RoyalRoad, Solved, Unitation
from rhs_fast.landscapes.landscape import Landscape
from rhs_fast.landscapes.strings import Strings

By: TypeAlias = "Partition | str | ArrayLike"


class Partition:
    """The classes of elements with equal labels, given one label per element.

    Attributes:
        labels: the label of each class, ascending. `len(partition)` is their number.
        n: the number of elements.
        by: "fitness" or "unitation" if that alone decides an element's class, else None.

    >>> Partition([0, 1, 1, 2]).project([1, 2, 3, 4])
    array([1, 5, 4])
    """

    by: str | None = None
    #: The strings that the elements stand for, if any.
    _space: Strings | None = None
    #: How many original elements each element stands for, if the elements are classes themselves.
    _weights: np.ndarray | None = None

    def __init__(self, labels: ArrayLike) -> None:
        require_copy(labels, "sorting the labels", 56)
        try:
            given = np.asarray(labels)
            if given.ndim != 1 or not given.size or (given != given).any():
                raise ValueError("it must be a flat array, not empty and without NaN")
            distinct, classes = interruptibly(np.unique, given, return_inverse=True)
        except (TypeError, ValueError) as error:
            raise ValueError(f"a partition needs one sortable label per element: {error}") from None
        self.n, self.labels = len(given), frozen(distinct)
        self.__dict__["classes"] = frozen(classes.astype(np.int64, copy=False))

    def __len__(self) -> int:
        return len(self.labels)

    def __repr__(self) -> str:
        by = f" by {self.by}" if self.by else ""
        return f"Partition({count_text(self.n)} elements in {len(self):,} classes{by})"

    @cached_property
    def classes(self) -> Ints:
        """The index of each element's class."""
        require_memory(
            24 * self.n,
            f"a table of the classes of {count_text(self.n)} strings",
            "work with the classes alone, through labels, sizes, shares and classify",
        )
        return frozen(self._tabulate())

    @cached_property
    def sizes(self) -> np.ndarray:
        """How many members each class has: int64, or Python integers past 2^63.

        In a partition of a quotient's classes, it counts the original elements.
        """
        sizes = self._count()
        return frozen(np.array(sizes, np.int64 if sum(sizes) < 2**63 else object))

    @cached_property
    def shares(self) -> Floats:
        """Each class's size over the total."""
        return frozen((self.sizes / self.sizes.sum()).astype(float))

    def project(self, x: ArrayLike) -> np.ndarray:
        """Ξx: the total of each class, on the last axis. Counts stay whole."""
        x = _vectors(x, self.n, "element")
        order, starts = self._runs
        size = 8 * x.size * (not x.flags.c_contiguous or x.dtype != np.float64)
        size += 9 * x.size // self.n * len(self)
        require_memory(size, "the projection", "project fewer vectors at once")
        if x.dtype.kind == "f":
            totals = project(np.ascontiguousarray(x, np.float64), order, starts)
            return _finite(totals).reshape(*x.shape[:-1], len(self))
        kind = np.int64 if x.dtype.kind in "biu" else None
        return np.add.reduceat(x.take(order, axis=-1), starts, axis=-1, dtype=kind)

    def lift(self, y: ArrayLike) -> Floats:
        """DΞᵀy: each class's total spread evenly over its members, on the last axis (Thm 17)."""
        y, classes = _finite(_vectors(y, len(self), "class")), self.classes
        require_memory(16 * y.size // len(self) * self.n, "the lift", "lift fewer vectors at once")
        if self._weights is not None or y.dtype.kind in "cO":
            return y.take(classes, axis=-1) * self._within
        return spread(np.ascontiguousarray(y / self.sizes, np.float64), classes).reshape(
            *y.shape[:-1], self.n
        )

    def classify(self, digits: Digits | None = None, fitness: Floats | None = None) -> Ints:
        """The class of each row of digits. Where `by` is "fitness", their fitness is enough."""
        if self.by == "fitness" and fitness is not None:
            return np.searchsorted(self.labels, fitness)
        if digits is None or self._space is None:
            raise ValueError(f"{self!r} needs the digits of strings to classify them")
        return self._classify(self._space._checked_digits(digits))

    def class_of(self, element: int) -> int:
        """The class of the element with this index."""
        element = whole(element, "an element's index", 0, self.n - 1)
        if "classes" in self.__dict__ or self._space is None:
            return int(self.classes[element])
        return int(self._classify(self._space.digits([element]))[0])

    def _classify(self, digits: Digits) -> Ints:
        assert self._space is not None
        return self.classes[self._space.indices(digits)]

    def _tabulate(self) -> Ints:
        raise NotImplementedError

    def _count(self) -> list[int]:
        if self._weights is None:
            return np.bincount(self.classes).tolist()
        return self.project(self._weights).tolist()

    def _weighted(self, weights: np.ndarray) -> Partition:
        """The same classes, of elements that stand for this many original ones each."""
        partition = Partition(self.labels[self.classes])
        partition.by, partition._weights = self.by, weights
        return partition

    def _merges(self, finer: Partition) -> Ints | None:
        """The class that holds each of `finer`'s classes, if it is known that one does."""
        if type(self) is not Partition:
            return np.arange(len(self)) if self._is_like(finer) else None
        merge = np.empty(len(finer), np.int64)
        merge[finer.classes] = self.classes
        return merge if np.array_equal(merge[finer.classes], self.classes) else None

    def _is_like(self, other: Partition) -> bool:
        """Whether this partition by formula is the other one."""
        if type(self) is not type(other) or self._space is None or other._space is None:
            return False
        return self._space.cardinality == other._space.cardinality

    @cached_property
    def _first(self) -> Ints:
        """The first member of each class."""
        order, starts = self._runs
        return order[starts]

    def _dominates(self, values: np.ndarray) -> bool:
        """Whether equivalent elements have equal values (§5.2)."""
        return np.array_equal(values[self._first][self.classes], values)

    @cached_property
    def _runs(self) -> tuple[Ints, Ints]:
        """The elements class by class, and where each class starts among them."""
        require_memory(48 * len(self.classes), "sorting by class", "use fewer elements")
        small = self.classes.astype(np.min_scalar_type(len(self)))  # NumPy sorts these by radix
        members = np.bincount(self.classes)
        return interruptibly(np.argsort, small, kind="stable"), np.cumsum(members) - members

    @cached_property
    def _within(self) -> Floats:
        """Each element's share of its class: the diagonal of D."""
        own = 1 if self._weights is None else self._weights
        return (own / self.sizes[self.classes]).astype(float)


def _vectors(x: ArrayLike, n: int, each: str) -> np.ndarray:
    x = as_array(x, "the vectors")
    if x.shape[-1:] != (n,) or x.dtype.kind not in "biufcO":
        raise ValueError(
            f"expected {count_text(n)} numbers on the last axis, one per {each}, "
            f"not an array of {x.dtype} with shape {x.shape}"
        )
    if x.dtype.kind == "O" and not all(isinstance(entry, numbers.Number) for entry in x.flat):
        raise ValueError(f"expected a number for each {each}, but some are other objects")
    return x


def _finite(totals: np.ndarray) -> np.ndarray:
    suspect = totals.dtype.kind == "f" and not math.isfinite(np.vdot(totals, totals))  # quick
    if suspect and not np.isfinite(totals).all():
        raise ValueError("the total of each class must be finite, but some are NaN or infinite")
    return totals


def _binomial_sizes(trials: int, hits: int, misses: int) -> list[int]:
    """C(trials, k) hits^k misses^(trials - k), for each k."""
    bits = trials * math.log2(hits + misses)
    require_memory(trials * bits / 8, "the exact sizes of the classes", "use shares")
    sizes = [misses**trials]
    for k in range(trials):
        sizes.append(sizes[-1] * (trials - k) * hits // ((k + 1) * misses))
    return sizes


class ByUnitation(Partition):
    """Strings by their number of ones; in larger alphabets, of digits other than 0."""

    by = "unitation"
    _space: Strings

    def __init__(self, space: Strings) -> None:
        self._space, self.n = space, space.n
        self.labels = frozen(np.arange(space.length - space.cardinality.count(1) + 1))

    @cached_property
    def shares(self) -> Floats:
        """Each class's size over the total."""
        if not self._space.is_binary:
            return super().shares
        return frozen(binomial_law(self._space.length, 0.5, 0.5))

    def _classify(self, digits: Digits) -> Ints:
        return np.count_nonzero(digits, axis=-1)

    def _tabulate(self) -> Ints:
        table = np.zeros(1, np.int64)
        for size in reversed(self._space.cardinality):
            table = np.concatenate([table] + [table + 1] * (size - 1))
        return table

    def _count(self) -> list[int]:
        sizes = np.ones(1, object)
        for size, loci in Counter(self._space.cardinality).items():
            if size > 1:
                sizes = np.convolve(sizes, np.array(_binomial_sizes(loci, size - 1, 1), object))
        return sizes.tolist()


class ByFitness(Partition):
    """The strings of a built-in function by their fitness, whose values are known by formula."""

    by = "fitness"
    _space: Landscape

    def __init__(self, landscape: Landscape, labels: Floats) -> None:
        self._space, self.n, self.labels = landscape, landscape.n, frozen(labels)

    def _classify(self, digits: Digits) -> Ints:
        return np.searchsorted(self.labels, self._space.evaluate(digits))

    def _tabulate(self) -> Ints:
        return np.searchsorted(self.labels, self._space.values)


class Merged(Partition):
    """The classes of a finer partition, merged where they are given equal labels."""

    def __init__(self, finer: Partition, labels: ArrayLike, by: str | None = None) -> None:
        self._finer, self._merge = finer, Partition(labels)
        self.n, self.labels, self.by, self._space = finer.n, self._merge.labels, by, finer._space

    @cached_property
    def shares(self) -> Floats:
        """Each class's size over the total."""
        return frozen(self._merge.project(self._finer.shares))

    def _merges(self, finer: Partition) -> Ints | None:
        merge = self._finer._merges(finer)
        return super()._merges(finer) if merge is None else self._merge.classes[merge]

    def _is_like(self, other: Partition) -> bool:
        return self is other

    def _classify(self, digits: Digits) -> Ints:
        return self._merge.classes[self._finer._classify(digits)]

    def _tabulate(self) -> Ints:
        return self._merge.classes[self._finer.classes]

    def _count(self) -> list[int]:
        return self._merge.project(self._finer.sizes).tolist()


class LeadingOnesLevels(ByFitness):
    """Strings by their number of leading ones."""

    def __init__(self, landscape: LeadingOnes) -> None:
        super().__init__(landscape, np.arange(landscape.length + 1.0))

    @cached_property
    def shares(self) -> Floats:
        """Each class's size over the total."""
        return frozen(0.5 ** np.minimum(self.labels + 1, self._space.length))

    def _count(self) -> list[int]:
        length = self._space.length
        require_memory(length**2 / 16, "the exact sizes of the classes", "use shares")
        return [1 << free for free in reversed(range(length))] + [1]


class RoyalRoadLevels(ByFitness):
    """A royal road's fitness classes: by the number of full blocks, or their total weight."""

    _space: RoyalRoad

    def __init__(self, road: RoyalRoad) -> None:
        self.is_even = bool((road.weights == road.weights[0]).all())
        sums = np.append(0, np.cumsum(road.weights)) if self.is_even else np.zeros(1)
        for weight in () if self.is_even else road.weights:
            require_memory(256 * len(sums), f"the fitness classes of {road!r}", "use fewer weights")
            sums = np.union1d(sums, sums + weight)
        super().__init__(road, sums)

    @cached_property
    def shares(self) -> Floats:
        """Each class's size over the total."""
        if not self.is_even:
            return super().shares
        full = 0.5**self._space.block_size
        return frozen(binomial_law(self._space.blocks, full, 1 - full))

    def _is_like(self, other: Any) -> bool:
        return super()._is_like(other) and np.array_equal(self._space.weights, other._space.weights)

    def _count(self) -> list[int]:
        unfinished = 2**self._space.block_size - 1
        if self.is_even:
            return _binomial_sizes(self._space.blocks, 1, unfinished)
        sizes = Counter({0.0: 1})
        for weight in self._space.weights.tolist():
            grown = Counter({total: size * unfinished for total, size in sizes.items()})
            for total, size in sizes.items():
                grown[total + weight] += size
            sizes = grown
        return [sizes[total] for total in self.labels.tolist()]


def fitness_by_ones(landscape: Landscape) -> Floats | None:
    """The fitness at each number of ones, if that is known to be all that it depends on."""
    if isinstance(landscape, Unitation):
        return landscape.by_ones
    if isinstance(landscape, RoyalRoad) and landscape.blocks == 1:
        return np.append(np.zeros(landscape.length), landscape.weights)
    if isinstance(landscape, RoyalRoad) and landscape.block_size == 1:
        even = (landscape.weights == landscape.weights[0]).all()
        return np.append(0, np.cumsum(landscape.weights)) if even else None
    listed = landscape.is_tabulated or landscape.n <= 1 << 16
    if (
        landscape.is_binary
        and listed
        and (landscape.length == 1 or not isinstance(landscape, Solved))
    ):
        values = landscape.values[(1 << np.arange(landscape.length + 1)) - 1]
        if np.array_equal(values[ByUnitation(landscape).classes], landscape.values):
            return values
    return None


def _by_fitness(landscape: Landscape | None, fitness: Floats | None) -> Partition:
    if isinstance(landscape, Solved) and (values := fitness_by_ones(landscape)) is not None:
        return Merged(ByUnitation(landscape), values, "fitness")
    if isinstance(landscape, RoyalRoad):
        return RoyalRoadLevels(landscape)
    if isinstance(landscape, LeadingOnes):
        return LeadingOnesLevels(landscape)
    values = fitness if landscape is None else landscape.values
    if values is None:
        raise ValueError('by="fitness" needs types that have a fitness: give an array of labels')
    partition = Partition(values)
    partition.by, partition._space = "fitness", landscape
    return partition


def as_partition(
    by: Any, landscape: Landscape | None, n: int, fitness: Floats | None = None
) -> Partition:
    """The argument `by=`, checked against n elements. `fitness` serves without a landscape."""
    if isinstance(by, str):
        if by == "fitness":
            return _by_fitness(landscape, fitness)
        if by != "unitation":
            raise ValueError(
                f'by must be "fitness", "unitation", a Partition or an array of labels, not {by!r}'
            )
        if landscape is None and (n < 2 or n & (n - 1)):
            raise ValueError('by="unitation" needs types that are strings: give an array of labels')
        return ByUnitation(landscape or Strings((2,) * (n.bit_length() - 1)))
    partition = by if isinstance(by, Partition) else Partition(by)
    if partition.n != n:
        raise ValueError(f"by labels {count_text(partition.n)} elements, not {count_text(n)}")
    if landscape is None or partition._space is landscape:
        return partition
    # It was made for other strings or for none, so this landscape's fitness says nothing about it.
    partition = copy.copy(partition)
    partition._space = partition._space or landscape
    if partition._space.cardinality != landscape.cardinality:
        raise ValueError(f"{partition!r} is for strings of other alphabets than {landscape!r}")
    partition.by = None if partition.by == "fitness" else partition.by
    return partition
