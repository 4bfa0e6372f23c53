"""Calling a transition rule τ again and again at one population, and checking what it returns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from rhs_fast._util.checks import count_text
from rhs_fast._util.errors import TooLargeError
from rhs_fast._util.memory import require_memory
from rhs_fast._util.progress import Progress
from rhs_fast._util.types import Ints
from rhs_fast.populations.counts import as_counts

Rule: TypeAlias = Callable[[Ints, np.random.Generator], ArrayLike]

MOST_CHILDREN = 10**12  # of one population: log-factorials of more lose the digits that tests need
_BLOCK = 1 << 15  # counts checked at once; they stay in cache
_RESULT = "step's result"


@dataclass(frozen=True, eq=False)
class Offspring:
    """Independent next generations: number `rows[k]` had `copies[k]` members of type `types[k]`."""

    generations: int
    r: int
    n: int
    rows: Ints
    types: Ints
    copies: Ints

    @property
    def children(self) -> int:
        """The members of all the generations together."""
        return self.generations * self.r

    def pooled(self, classes: Ints, n: int) -> Offspring:
        """The same generations, with the n classes as their types."""
        cells, cell = np.unique(self.rows * n + classes[self.types], return_inverse=True)
        copies = np.bincount(cell, self.copies).astype(np.int64)
        return Offspring(self.generations, self.r, n, cells // n, cells % n, copies)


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
    n, r = len(parents), int(parents.sum())
    buffer = np.empty((min(generations, max(1, _BLOCK // n)), n), np.int64)
    cells, copies, done = [], [], 0
    while done < generations:
        block = buffer[: min(1 + done // 2, generations - done)]  # a fault shows at once
        try:
            _fill(block, step, parents, r, rng)
            filled = np.flatnonzero(block != 0)
            counts = block.ravel()[filled]
            totals = np.bincount(filled // n, counts, len(block))
            if (totals != r).any() or counts.min() < 0:
                as_counts(block[((totals != r) | (block < 0).any(axis=1)).argmax()], n, r, _RESULT)
        except Exception as error:
            given = {int(i): int(parents[i]) for i in np.flatnonzero(parents)[:12]}
            more = " and others" if sum(given.values()) < r else ""
            error.add_note(f"step was given the counts {{type: copies}} = {given}{more}")
            raise
        cells.append(filled + done * n)
        copies.append(counts)
        done += len(block)
        progress.advance(len(block))
    rows, types = np.divmod(np.concatenate(cells), n)
    return Offspring(generations, r, n, rows, types, np.concatenate(copies))


def _fill(block: Ints, step: Rule, parents: Ints, r: int, rng: np.random.Generator) -> None:
    shape, fresh = parents.shape, parents.copy
    for i in range(len(block)):
        result = step(fresh(), rng)
        if type(result) is np.ndarray and result.dtype.kind == "i" and result.shape == shape:
            block[i] = result
        else:
            block[i] = _as_generation(result, len(parents), r)


def _as_generation(result: Any, n: int, r: int) -> Ints:
    if result is None:
        raise ValueError("step returned None: it must return the next generation's counts")
    try:
        counts = as_counts(result, n, r, _RESULT)
    except ValueError as error:
        raise ValueError(f"step must return {n} whole counts that sum to {r}: {error}") from None
    if counts.ndim != 1:
        raise ValueError(f"step must return one generation, not an array of shape {counts.shape}")
    return counts
