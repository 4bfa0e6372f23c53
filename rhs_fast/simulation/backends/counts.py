"""Runs on counts: apply G, then draw the next generation from the result (§2.3)."""

from typing import Any

import numpy as np

from rhs_fast._core.engines.counts import CountsEngine, block_size, uses_blas
from rhs_fast._core.populations.tallies import by_text
from rhs_fast._util.interrupts import in_parts
from rhs_fast._util.types import Ints
from rhs_fast.heuristics.base import Heuristic
from rhs_fast.populations.starts import FixedStart
from rhs_fast.simulation.backends.backend import (
    Method,
    by_class,
    class_table,
    fitness_tables,
    named,
    start_law,
)
from rhs_fast.simulation.backends.buffers import RunBuffers
from rhs_fast.simulation.plan import Plan


class OnCounts(Method):
    """The state is the counts. A G without a compiled form gets all running replicates at once."""

    name = "counts"

    def __init__(self, plan: Plan) -> None:
        G = plan.G
        n, step = G._width(), G._native
        self.block = block_size(step, plan.replicates)
        self.may_use_blas = step is None or uses_blas(step)
        self.writes_fitness = G.fitness is not None
        self.tests_target = plan.target is None or plan.target.is_compiled(plan.sizes is not None)
        vectors = plan.replicates * (5 if step is None else 1) + 3 * min(
            plan.workers * self.block, plan.replicates
        )
        has_fitness = self.writes_fitness or G.mean_fitness(G.uniform) is not None
        super().__init__(plan, 8 * n * vectors, has_fitness)

    def _engine(self, ledger: RunBuffers) -> CountsEngine:
        plan, G, start = self.plan, self.plan.G, self.plan.start
        ledger.state = np.empty((len(ledger.hit), G.n), np.int64)
        program = plan.target.program if plan.target and self.tests_target else None
        classes = None if ledger.counts is None else class_table(plan)
        engine = CountsEngine(plan, ledger, G._native, program, classes, *fitness_tables(G))
        if isinstance(start, FixedStart):
            ledger.state[:] = start.counts()
        else:
            engine.draw_from(start_law(start))
        return engine

    def advance(self, engine: Any, ledger: RunBuffers, begin: int, end: int) -> None:
        if self.plan.G._native is None:
            engine.advance_with(self.plan.G._evaluate, begin, end)
        else:
            engine.advance(begin, end)

    def counts(self, state: np.ndarray, sizes: Ints | int) -> Ints:
        return state

    def classes(self, state: np.ndarray, sizes: Ints | int) -> Ints:
        plan = self.plan
        if plan.partition is None:
            return state.copy()
        if plan.G._group == 1:
            return plan.partition.project(state)
        return by_class(plan, state.argmax(axis=-1))

    def tally(self, state: np.ndarray, size: int) -> dict[str, int]:
        G, present = self.plan.G, state.nonzero()[0]
        copies = state[present].tolist()
        if G.landscape is not None and type(G)._label is Heuristic._label:
            return by_text(G.landscape, map(G.landscape.digits, in_parts(present)), copies)
        return named(G, dict(zip(present.tolist(), copies, strict=True)))
