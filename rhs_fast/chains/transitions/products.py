"""Products with Q that never store it, in memory proportional to the number of states.

The rows are cut into pieces that do not depend on the number of workers, and results are summed in
the pieces' order, so a product is the same wherever it runs.
"""

from __future__ import annotations

import math
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import numpy as np

from rhs_fast._core.chains import assembly
from rhs_fast._util.executors import Dispatcher, executor_threads
from rhs_fast._util.threads import blas_limit
from rhs_fast._util.types import Floats, Ints
from rhs_fast.chains.settings import CALL, MULTIPLY, STREAM, Cost, Settings
from rhs_fast.chains.transitions.split import has_split, split
from rhs_fast.populations.lattice import Lattice

_PIECE = 0.1  # seconds of work, at most, so that Ctrl-C is prompt
_WORTH_THREADS = 4e-3  # seconds
_TASK_VECTORS = 8  # over all states, for a task: its argument, its result, and their messages


def row_seconds(lattice: Lattice) -> float:
    """A prediction for one row's part in a product."""
    n, r, size = lattice.n, lattice.r, float(lattice.size)
    if has_split(lattice):
        gain = max(4, r / 4) if n == 3 else min(n - 1, r) ** 2  # how often a monomial is used
        return size * MULTIPLY * (1 + 16 / gain)
    # Entries underflow 38 standard deviations from the mean.
    entries = min(size, (35 * math.sqrt(r)) ** min(n - 1, 8))
    return 1e-7 + STREAM * entries / 3 if n == 2 else 2e-7 + STREAM * entries


def product_seconds(lattice: Lattice, settings: Settings) -> float:
    """A prediction for one product."""
    threads = settings.workers if settings.executor is None else executor_threads(settings.executor)
    return 4 * CALL + float(lattice.size) * row_seconds(lattice) / threads


def multiply(g: Floats, lattice: Lattice, vector: Floats, on_left: bool) -> Floats:
    """One piece's product. This is all that a worker runs."""
    if not on_left:
        return _kernel(g, lattice, vector, False)
    used = np.flatnonzero(vector)
    if 8 * len(used) < 7 * len(vector):
        g, vector = g[used], vector[used]
    return _kernel(g, lattice, vector, True)


def _kernel(g: Floats, lattice: Lattice, vector: Floats, on_left: bool) -> Floats:
    if lattice.r == 1:  # g is Q already, with the types backwards
        with blas_limit(1):  # the pieces are what runs in parallel
            return (vector @ g)[::-1].copy() if on_left else g @ vector[::-1]
    if has_split(lattice):
        return split(lattice).product(g, vector, on_left)
    return assembly.product(g, lattice.r, lattice.size, vector, on_left)


class Products:
    """Row i of Q is the law of r draws from g[i]. `groups` are sets of rows, or all in one.

    A vector's entries must not be much above 1 in size, nor on the left their sum above 1e6.
    """

    def __init__(
        self, g: Floats, lattice: Lattice, settings: Settings, groups: Sequence[Ints] | None = None
    ) -> None:
        self._lattice, self._settings, self._count = lattice, settings, len(g)
        groups = [np.arange(len(g))] if groups is None else groups
        rows, each = sum(map(len, groups)), row_seconds(lattice)
        self._seconds = rows * each
        longest = min(_PIECE / each, max(rows / 16, 1e-3 / each))
        step = 128 * math.ceil(longest / 128) if longest > 32 else math.ceil(longest)
        self._owners = [k for k, group in enumerate(groups) for _ in range(0, len(group), step)]
        self._rows = [group[i : i + step] for group in groups for i in range(0, len(group), step)]
        self._data = [g[piece] for piece in self._rows]
        self._dispatcher = None
        if settings.executor is not None:
            self._dispatcher, self._data = Dispatcher(settings.executor, self._data), []
            self._dispatcher.task_memory(
                8 * _TASK_VECTORS * lattice.size, "a product with Q", "use a smaller population"
            )
        elif has_split(lattice):
            split(lattice)  # once, and not in every thread

    def left(self, x: Floats) -> Floats:
        """x Q."""
        images = self.images(x)
        total = next(images)
        for image in images:
            total += image
        return total

    def images(self, x: Floats) -> Iterator[Floats]:
        """x Q for the rows of each group in turn."""
        results = self._run(x, True)
        owner, total = 0, np.array(next(results))
        for group, image in zip(self._owners[1:], results, strict=True):
            if group == owner:
                total += image
            else:
                yield total
                owner, total = group, np.require(image, requirements=["W", "A"])
        yield total

    def right(self, v: Floats) -> Floats:
        """Q v, which is zero in rows that belong to no group."""
        out = np.zeros(self._count)
        for rows, values in zip(self._rows, self._run(v, False), strict=True):
            out[rows] = values
        return out

    def _run(self, vector: Floats, on_left: bool) -> Iterator[Floats]:
        """Each piece's result in order. A long product has a progress bar of its own."""
        with closing(self._results(vector, on_left)) as results:
            if self._seconds < 20:
                yield from results
                return
            threads = self._dispatcher.threads if self._dispatcher else self._settings.workers
            self._settings.check_cost(
                Cost("iterative", self._seconds / threads, 0), "one product with Q"
            )
            with self._settings.bar("product", len(self._rows)) as bar:
                for result in results:
                    bar.advance()
                    yield result

    def _results(self, vector: Floats, on_left: bool) -> Generator[Floats, None, None]:
        """On the left a task gets its own entries of the vector, and on the right all of them."""
        function = partial(multiply, on_left=on_left)
        common = (self._lattice,) if on_left else (self._lattice, vector)
        tasks = ((i, vector[rows]) if on_left else (i,) for i, rows in enumerate(self._rows))
        if self._dispatcher is not None:
            yield from self._dispatcher.map(function, tasks, common)
        elif self._settings.workers == 1 or self._seconds < _WORTH_THREADS:
            yield from (function(self._data[i], *common, *own) for i, *own in tasks)
        else:
            with ThreadPoolExecutor(self._settings.workers) as pool:
                dispatcher = Dispatcher(pool, self._data)
                dispatcher.window = 2 * self._settings.workers + 2
                yield from dispatcher.map(function, tasks, common)
