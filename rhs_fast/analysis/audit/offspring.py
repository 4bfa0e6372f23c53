"""Calling a transition rule τ again and again at one population, and checking what it returns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from rhs_fast._util.errors import TooLargeError
from rhs_fast._util.memory import require_memory
from rhs_fast._util.progress import Progress
from rhs_fast._util.text import count_text
from rhs_fast._util.types import Bools, Floats, Ints
from rhs_fast.populations.counts import as_counts

Rule: TypeAlias = Callable[[Ints, np.random.Generator], ArrayLike]

MOST_CHILDREN = 10**12  # of one population: log-factorials of more lose the digits that tests need
_BLOCK = 1 << 16  # counts gathered at once; they stay in cache


@dataclass(frozen=True, eq=False)
class Offspring:
    """Independent next generations of r members, among n types.

    `counts` has a row for each, and a column for each of `types`, which include all that were
    seen. It is a dense array, or a sparse one where a generation has few of the types.
    """

    r: int
    n: int
    types: Ints
    counts: Any

    @property
    def generations(self) -> int:
        """How many were bred."""
        return int(self.counts.shape[0])

    @property
    def children(self) -> int:
        """The members of all the generations together."""
        return self.generations * self.r

    def count(self, has_trait: Bools) -> Floats:
        """How many members of each generation have one of the flagged `types`."""
        return self.counts @ has_trait.astype(np.float64)

    def pools(self, has_trait: Bools) -> Floats:
        """The total of `count` and its squared deviations, for each row of flags."""
        return _total_and_scatter(self.count(has_trait.T))

    @cached_property
    def _moments(self) -> Floats:
        table = np.zeros((3, self.n))
        if isinstance(self.counts, np.ndarray):
            table[:2, self.types] = _total_and_scatter(self.counts)
            table[2, self.types] = np.count_nonzero(self.counts, axis=0)
        else:  # sparse counts are small whole numbers, so little cancels
            types, x = self.types[self.counts.indices], self.counts.data
            table[:] = [np.bincount(types, weights, self.n) for weights in (x, x * x, None)]
            table[1] -= table[0] ** 2 / self.generations
        return table

    @property
    def totals(self) -> Floats:
        """The children of each of the n types."""
        return self._moments[0]

    @property
    def scatter(self) -> Floats:
        """Each type's squared deviations from its mean count, summed over the generations."""
        return self._moments[1]

    @property
    def appearances(self) -> Floats:
        """The number of generations that have each type."""
        return self._moments[2]

    def pooled(self, classes: Ints, n: int) -> Offspring:
        """The same generations, with the n classes as their types."""
        from scipy.sparse import csr_array

        seen, column = np.unique(classes[self.types], return_inverse=True)
        merge = csr_array((np.ones(len(column)), column, np.arange(len(column) + 1)))
        return Offspring(self.r, n, seen, self.counts @ merge)


def _total_and_scatter(counts: Floats) -> Floats:
    """Each column's total, and its sum of squared deviations from its mean."""
    return np.array([counts.sum(axis=0), len(counts) * counts.var(axis=0)])


def check_request(step: Any, n: int, r: int, generations: int) -> None:
    """Refuse a step that is no function, or more of its results than can be tested."""
    if not callable(step):
        raise ValueError(f"step must be a function step(counts, rng), not {step!r}")
    if generations * r > MOST_CHILDREN:
        raise TooLargeError(
            f"{count_text(generations)} generations of {count_text(r)} are more than the 1e12 "
            "children that can be tested at one population; use a smaller r or fewer generations"
        )
    size = generations * (80 * min(n, r) + 24 * min(n, 64))
    require_memory(size, f"a record of {count_text(generations)} generations", "ask for fewer")


def breed(
    step: Rule, parents: Ints, generations: int, rng: np.random.Generator, progress: Progress
) -> Offspring:
    """Call step that many times, each on a fresh copy of the parents' counts."""
    parents = np.ascontiguousarray(parents, np.int64)
    n, r = len(parents), int(parents.sum())
    stride = min(500, max(1, _BLOCK // n))

    def fill(block: Floats) -> Floats:
        try:
            for row in block:
                result = step(parents.copy(), rng)
                plain = type(result) is np.ndarray and result.dtype == np.int64
                row[:] = result if plain and np.shape(result) == (n,) else _checked(result, n, r)
            # A full check of each result would cost more than most steps do.
            for row in block[(block.min(axis=1) < 0) | (block.sum(axis=1) != r)]:
                _checked(row.clip(max=2**62).astype(np.int64), n, r)
        except Exception as error:
            given = {int(i): int(parents[i]) for i in np.flatnonzero(parents)[:12]}
            more = " and others" if sum(given.values()) < r else ""
            error.add_note(f"step was given the counts {{type: copies}} = {given}{more}")
            raise
        progress.advance(len(block))
        return block

    if n <= max(16, 4 * r):
        counts = np.empty((generations, n))
        for done in range(0, generations, stride):
            fill(counts[done : done + stride])
        return Offspring(r, n, np.arange(n), counts)

    from scipy.sparse import csr_array

    buffer, cells, copies = np.empty((stride, n)), [], []
    for done in range(0, generations, stride):
        block = fill(buffer[: generations - done]).ravel()
        filled = np.flatnonzero(block != 0)
        cells.append(filled + done * n)
        copies.append(block[filled])
    cell = np.concatenate(cells)
    types, starts = cell % n, cell.searchsorted(np.arange(generations + 1) * n)
    seen = np.bincount(types) > 0
    sparse = csr_array((np.concatenate(copies), (seen.cumsum() - 1)[types], starts))
    return Offspring(r, n, np.flatnonzero(seen), sparse)


def _checked(result: Any, n: int, r: int) -> Ints:
    if result is None:
        raise ValueError("step returned None: it must return the next generation's counts")
    try:
        counts = as_counts(result, n, r, "step's result")
    except ValueError as error:
        raise ValueError(f"step must return {n} whole counts that sum to {r}: {error}") from None
    if counts.ndim != 1:
        raise ValueError(f"step must return one generation, not an array of shape {counts.shape}")
    return counts
