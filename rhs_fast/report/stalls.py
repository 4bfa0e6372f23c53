"""Where the recorded runs ended. A finite population can stall where no infinite one does."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from rhs_fast._util.types import Floats, Ints
from rhs_fast.quotients.reduction import class_name
from rhs_fast.simulation.run import Run

_SHORTEST_RUN = 20  # generations, to speak of a stall


@dataclass(frozen=True)
class StalledRuns:
    """Stalled runs whose last populations have the same commonest type."""

    place: str  # that type: a genotype, or a class of the runs' partition
    class_index: int | None
    runs: Ints
    since: int  # the last generation in which one of them improved


def stalls(run: Run, found_at: Floats | None, by_class: bool, sign: int) -> list[StalledRuns]:
    """The stalled runs by where they ended, the largest group first.

    A run has stalled if it never reached the target, the best fitness that it has held did not rise
    in its second half, and its mean fitness is not climbing: the median of the last quarter is
    within what the third quarter reached. `sign` is -1 if less is better.
    """
    if run.length < _SHORTEST_RUN:
        return []
    improved = (sign * np.asarray(run.best_fitness)).argmax(axis=1)
    later = sign * np.asarray(run.mean_fitness)[:, run.length // 2 :]
    third, last = np.array_split(later, 2, axis=1)
    level = np.quantile(last, 0.5, axis=1, method="lower") <= third.max(axis=1)
    stalled = level & (improved <= run.length // 2)
    if found_at is not None:
        stalled &= np.isnan(found_at)
    groups = defaultdict[tuple[str, int | None], list[int]](list)
    for i in np.flatnonzero(stalled).tolist():
        end = run.final[i] if by_class else run.members[i]
        if isinstance(end, dict):
            groups[min(end.items(), key=lambda item: (-item[1], item[0]))[0], None].append(i)
        else:
            assert run.partition is not None
            commonest = int(end.argmax())
            groups[class_name(run.partition, commonest), commonest].append(i)
    found = [
        StalledRuns(*key, np.array(runs), int(improved[runs].max())) for key, runs in groups.items()
    ]
    return sorted(found, key=lambda stall: (-len(stall.runs), stall.place))
