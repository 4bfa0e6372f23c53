"""Products with Q that never store it, in memory proportional to the number of states.

The rows are cut into pieces that do not depend on the number of workers, and results are summed in
the pieces' order, so a product is the same wherever it runs.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any

import numpy as np

from rhs_fast._core import assembly
from rhs_fast._util.executors import submit
from rhs_fast._util.types import Floats, Ints
from rhs_fast.chains.settings import CALL, MULTIPLY, STREAM, Cost, Settings
from rhs_fast.chains.split import has_split, split
from rhs_fast.populations.lattice import Lattice

_PIECE = 0.1  # seconds of work, at most, so that Ctrl-C is prompt
_WORTH_THREADS = 4e-3  # seconds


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
    workers = settings.workers if settings.executor is None else _capacity(settings.executor)
    return 4 * CALL + float(lattice.size) * row_seconds(lattice) / workers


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
        self._data: list[Any] = [g[piece] for piece in self._rows]
        self._cluster = _dask_client(settings.executor)
        if self._cluster is not None:
            self._homes = list(self._cluster.nthreads()) or [None]
            self._data = [self._on_cluster(i, _keep, data) for i, data in enumerate(self._data)]
        elif settings.executor is None and has_split(lattice):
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
        results = self._run(lambda piece: x[self._rows[piece]], True)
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
        shared = v if self._cluster is None else self._cluster.submit(_keep, v, pure=False)
        out = np.zeros(self._count)
        for rows, values in zip(self._rows, self._run(lambda piece: shared, False), strict=True):
            out[rows] = values
        return out

    def _run(self, vector: Callable[[int], Any], on_left: bool) -> Iterator[Floats]:
        """Each piece's result in order, with only a few of them in memory at a time."""
        settings, pieces = self._settings, range(len(self._rows))
        executor, window = settings.executor, 2 * settings.workers + 2
        tasks = ((multiply, self._data[i], self._lattice, vector(i), on_left) for i in pieces)
        if executor is None and (settings.workers == 1 or self._seconds < _WORTH_THREADS):
            yield from self._reported(multiply(*task[1:]) for task in tasks)
            return
        pending: deque[Any] = deque()

        def results() -> Iterator[Floats]:
            for i, task in enumerate(tasks):
                local = self._cluster is None
                pending.append(submit(executor, *task) if local else self._on_cluster(i, *task))
                if len(pending) >= window:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()

        with ExitStack() as stack:
            if executor is None:
                executor = stack.enter_context(ThreadPoolExecutor(settings.workers))
            else:
                window = 4 * _capacity(executor)
            stack.callback(lambda: [future.cancel() for future in pending])
            yield from self._reported(results())

    def _reported(self, results: Iterator[Floats]) -> Iterator[Floats]:
        """A product that is long enough has a progress bar of its own."""
        if self._seconds < 20:
            yield from results
            return
        self._settings.admit(
            Cost("iterative", self._seconds / self._settings.workers, 0), "one product with Q"
        )
        with self._settings.bar("product", len(self._rows)) as bar:
            for result in results:
                bar.advance()
                yield result

    def _on_cluster(self, piece: int, *task: Any) -> Any:
        """A piece keeps to one worker while that lives. The scheduler can rebuild its data."""
        home = self._homes[piece % len(self._homes)]
        return submit(
            self._cluster, *task, pure=False, workers=home, allow_other_workers=bool(home)
        )


def _keep(data: Floats) -> Floats:
    return data


def _dask_client(executor: Any) -> Any:
    """The client behind `client.get_executor()`, or the client itself."""
    client = getattr(executor, "_client", executor)
    return client if hasattr(client, "scatter") and hasattr(client, "nthreads") else None


def _capacity(executor: Any) -> int:
    """How many tasks an executor seems to run at once."""
    client = _dask_client(executor)
    if client is not None:
        return max(1, sum(client.nthreads().values()))
    return getattr(executor, "_max_workers", 8)
