"""Runs of beam search on a large tree: a generation costs the members' children, not n."""

from collections import Counter

import numpy as np

from rhs_fast._core.populations.choice import Laws
from rhs_fast._core.steps.beam import BeamEngine, BeamStep
from rhs_fast._util.types import Ints
from rhs_fast.populations.starts import FixedStart, StartForEach
from rhs_fast.simulation.backends.backend import Backend, fitness_tables, named, start_law, tallied
from rhs_fast.simulation.backends.buffers import RunBuffers
from rhs_fast.simulation.plan import Plan


class OnBeam(Backend):
    """The state, and each record, lists the members' nodes."""

    name = "counts"

    def __init__(self, plan: Plan) -> None:
        self.tests_target = plan.target is None or plan.target.is_compiled(plan.sizes is not None)
        words = plan.replicates * plan.largest + 6 * plan.G.n * min(plan.workers, plan.replicates)
        super().__init__(plan, 8 * words, True, members=plan.largest)

    def _engine(self, buffers: RunBuffers) -> BeamEngine:
        plan, start, law = self.plan, self.plan.start, None
        buffers.state = np.full((len(buffers.hit), plan.largest), -1, np.int64)
        if isinstance(start, FixedStart):
            buffers.state[:, : start.r] = np.repeat(start.elements, start.copies)
        elif isinstance(start, StartForEach):
            buffers.state[:, : start.r] = start.part(buffers.first, len(buffers.hit)).types()
        else:
            law = Laws(start_law(start))
        program = plan.target.program if plan.target and self.tests_target else None
        step = plan.G.rhs_step
        assert isinstance(step, BeamStep)
        return BeamEngine(plan, buffers, step, law, program, fitness_tables(plan.G)[0])

    def counts(self, state: np.ndarray, sizes: Ints | int) -> Ints:
        return tallied(state, self.plan.G.n)

    def classes(self, state: np.ndarray, sizes: Ints | int) -> Ints:
        return self.from_members(state)

    def from_members(self, members: Ints) -> Ints:
        if (partition := self.plan.partition) is not None:
            members = np.where(members < 0, -1, partition.classes[members])
        return tallied(members, self.plan.width)

    def tally(self, state: np.ndarray, size: int) -> dict[str, int]:
        return named(self.plan.G, Counter(sorted(state[:size].tolist())))
