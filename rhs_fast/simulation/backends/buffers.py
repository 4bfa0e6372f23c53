"""The arrays that a range of replicates writes as it runs."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from rhs_fast._util.types import Floats, Ints
from rhs_fast.simulation.plan import Plan

_RECORDS = ("mean", "best", "counts", "members", "observed", "best_so_far", "evaluations")


@dataclass(eq=False)
class RunBuffers:
    """Replicates lie on the first axis of every array, and the records' slots on the second.

    A replicate that stops fills one more slot, and leaves the later ones unwritten.

    Attributes:
        first: the number of its first replicate.
        hit: the generation at which each replicate stopped, or -1.
        state: each replicate's current population, in its backend's own form.
        members: the index of each member, or -1, where that is shorter than `counts`.
        observed: what the user's `record` function returned.
        best_so_far, evaluations: those records, where no others imply them.
        sign: -1 if less fitness is better.
    """

    first: int
    hit: Ints
    state: np.ndarray = field(init=False)
    mean: Floats | None = None
    best: Floats | None = None
    counts: Ints | None = None
    members: Ints | None = None
    observed: np.ndarray | None = None
    best_so_far: Floats | None = None
    evaluations: Ints | None = None
    sign: int = 1

    def running(self) -> Ints:
        """The replicates that have not stopped."""
        return (self.hit < 0).nonzero()[0]

    def last_generation(self, plan: Plan) -> Ints:
        """The last generation that each replicate formed."""
        return np.where(self.hit < 0, plan.generations, self.hit)

    def last_slot(self, plan: Plan) -> Ints:
        """The last record that each replicate wrote."""
        return np.minimum(plan.recording.slot(self.last_generation(plan)), plan.recording.slots - 1)

    def trim(self, plan: Plan) -> None:
        """Drop the slots that no replicate reached."""
        used = self.last_slot(plan).max() + 1
        for name in _RECORDS:
            if (records := getattr(self, name)) is not None:
                setattr(self, name, records[:, :used])


def joined(parts: list[RunBuffers]) -> RunBuffers:
    """The buffers of a whole run from those of consecutive ranges, which give up their records."""
    whole = RunBuffers(0, np.concatenate([part.hit for part in parts]))
    whole.state = np.concatenate([part.state for part in parts])
    for name in _RECORDS:
        if (model := getattr(parts[0], name)) is None:
            continue
        slots = max(getattr(part, name).shape[1] for part in parts)
        kind = np.result_type(*{getattr(part, name).dtype for part in parts})
        records = np.zeros((len(whole.hit), slots, *model.shape[2:]), kind)
        for part in parts:
            piece = getattr(part, name)
            records[part.first : part.first + len(piece), : piece.shape[1]] = piece
            setattr(part, name, None)
        setattr(whole, name, records)
    return whole
