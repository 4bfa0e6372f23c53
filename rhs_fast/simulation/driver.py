"""Carrying out a plan: slices of generations in the engine, and Python between them if needed."""

from __future__ import annotations

import time
from collections.abc import Callable
from concurrent.futures import Executor
from functools import lru_cache
from typing import Any

import numpy as np

from rhs_fast._core.engine import Engine
from rhs_fast._util.checks import as_array, count_text
from rhs_fast._util.memory import require_memory
from rhs_fast._util.progress import Progress
from rhs_fast._util.types import Ints
from rhs_fast.populations.targets import BoundSet, bind
from rhs_fast.simulation.ledger import Ledger, joined
from rhs_fast.simulation.method import Method
from rhs_fast.simulation.plan import MOST_GENERATIONS

SLICE = 0.1  # seconds between returns to Python, for the progress bar
MOST_TASKS = 64  # given to an executor


def run_replicates(method: Method, first: int, count: int, show: bool | None = False) -> Ledger:
    """Run a range of the replicates here."""
    plan = method.plan
    ledger, engine = method.open(first, count)
    watch = Watch(method, ledger, engine)
    begin, total = 0, plan.generations + 1
    span = 1 + int(0.3e9 * SLICE / (engine.cost * count))
    with Progress(show, "simulate", total) as progress:
        while begin < total and (plan.target is None or ledger.hit.min() < 0):
            end, began = min(begin + span, total), time.monotonic()
            watch.advance(begin, end)
            pace = (end - begin) / max(time.monotonic() - began, 1e-6)
            span = 1 + min(int(SLICE * pace), 8 * span)
            progress.advance(end - begin)
            begin = end
        progress.advance(total - begin)
    if plan.target is not None:
        ledger.trim(plan)
    return ledger


def run_on(executor: Executor, method: Method, show: bool | None) -> Ledger:
    """Run all the replicates as tasks of an executor."""
    total, block = method.plan.replicates, method.block
    size = block * -(-total // (block * MOST_TASKS))
    futures, parts = [], []
    try:
        for first in range(0, total, size):
            futures.append(executor.submit(run_replicates, method, first, min(size, total - first)))
        with Progress(show, "simulate", len(futures)) as progress:
            for future in futures:
                parts.append(future.result())
                progress.advance()
    finally:
        for future in futures[len(parts) :]:
            future.cancel()
    return joined(parts)


class Watch:
    """Whatever the engine cannot do for itself: the user's functions, above all."""

    def __init__(self, method: Method, ledger: Ledger, engine: Engine) -> None:
        self.method, self.ledger, self.engine, self.plan = method, ledger, engine, method.plan
        self.tests = not method.tests_target
        self.counts = ledger.counts is not None and not method.writes_counts
        self.mean = ledger.mean is not None and not method.writes_fitness
        self.records = self.counts or self.mean or self.plan.observer is not None
        self._per_row, self._running = True, np.arange(len(ledger.hit))
        self._target = lru_cache(256)(self._bind) if self.tests else None

    def advance(self, begin: int, end: int) -> None:
        """Form generations begin to end - 1, pausing at each that Python must see."""
        while begin < end:
            visit = self._next_visit(begin)
            self.method.advance(self.engine, self.ledger, begin, min(visit + 1, end))
            if visit < end and not self._visit(visit):
                return
            begin = visit + 1

    def _next_visit(self, t: int) -> int:
        """The first generation from t on that Python must see."""
        if self.tests or (self.records and self.plan.target is not None):
            return t
        schedule = self.plan.schedule
        return schedule.generation(schedule.slot(t)) if self.records else MOST_GENERATIONS + 1

    def _visit(self, t: int) -> bool:
        """Test and record generation t, the last that was formed. False once all have stopped."""
        ledger, schedule, r = self.ledger, self.plan.schedule, int(self.plan.size(t))
        rows = self._running
        if self._target is not None:
            inside = self.method.inside(ledger.state[rows], r, self._target(r))
            self.engine.stop(rows[inside].tolist(), t)
        if self.plan.target is not None:
            self._running = ledger.running()
        slot = schedule.slot(t)
        if self.records and slot < schedule.slots:
            rows = rows if schedule.generation(slot) == t else rows[ledger.hit[rows] == t]
            if len(rows):
                self._record(rows, slot, r)
        return len(self._running) > 0

    def _bind(self, r: int) -> BoundSet:
        target = self.plan.target
        assert target is not None
        return target if r == target.r else bind(target.description, self.plan.G, r, None)

    def _record(self, rows: Ints, slot: int, r: int) -> None:
        ledger, method, state = self.ledger, self.method, self.ledger.state[rows]
        if self.mean and ledger.mean is not None:
            ledger.mean[rows, slot] = self.plan.G.mean_fitness(method.counts(state, r))
        if self.counts and ledger.counts is not None:
            ledger.counts[rows, slot] = method.classes(state, r)
        if self.plan.observer is not None:
            self._keep(rows, slot, self._observe(self.plan.observer, method.classes(state, r)))

    def _observe(self, observer: Callable[[Any], Any], counts: Ints) -> np.ndarray:
        """The function gets one population, unless it asks for a second axis."""
        if self._per_row:
            try:
                return _stacked([observer(population) for population in counts])
            except IndexError:
                if self.ledger.observed is not None:
                    raise
                self._per_row = False
        values = as_array(observer(counts), "the result of record's function")
        if values.shape[:1] != counts.shape[:1]:
            raise ValueError(
                f"record's function gave shape {values.shape} for {len(counts)} population(s)"
            )
        return values

    def _keep(self, rows: Ints, slot: int, values: np.ndarray) -> None:
        """Store the function's values. The array grows as the run goes, and widens its type."""
        ledger, kept = self.ledger, self.ledger.observed
        if kept is None:
            kept = np.zeros((len(ledger.hit), 0, *values.shape[1:]), values.dtype)
        if kept.shape[2:] != values.shape[1:]:
            raise ValueError(
                f"record's function must keep to one shape: it gave {kept.shape[2:]}, "
                f"then {values.shape[1:]}"
            )
        kind = np.result_type(kept, values)
        if slot >= kept.shape[1] or kind != kept.dtype:
            slots = self.plan.schedule.slots
            slots = slots if self.plan.target is None else min(slots, 2 * slot + 16)
            slots = max(slots, kept.shape[1])
            require_memory(
                len(kept) * slots * values[:1].size * kind.itemsize,
                f"what record's function returns in {count_text(slots)} generations",
                "return less, or give record= a stride",
            )
            grown = np.zeros((len(kept), slots, *kept.shape[2:]), kind)
            grown[:, : kept.shape[1]] = kept
            kept = grown
        kept[rows, slot] = values
        ledger.observed = kept


def _stacked(values: list[Any]) -> np.ndarray:
    try:
        return np.array(values)
    except ValueError:
        raise ValueError("record's function must keep to one shape") from None
