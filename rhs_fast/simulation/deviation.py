"""How far a run strays from the flow: ‖τᵗ(x) - Gᵗ(x)‖, which Thm 8 bounds as r grows."""

from collections.abc import Iterator

import numpy as np

from rhs_fast._util.checks import count_text
from rhs_fast._util.memory import require_memory
from rhs_fast._util.types import Floats, Ints
from rhs_fast.populations.starts import FixedStart
from rhs_fast.simulation.ledger import Ledger
from rhs_fast.simulation.method import Method


def deviation(method: Method, ledger: Ledger) -> Floats:
    """At each record that a replicate wrote, its distance from the flow of its own start."""
    plan, schedule = method.plan, method.plan.schedule
    count, slots = len(ledger.hit), int(ledger.last_slot(plan).max()) + 1
    require_memory(
        8 * count * (slots + 7 * plan.G.n + 16) + 80 * slots,
        f"the deviation of {count_text(count)} replicate(s)",
        "use fewer replicates, or compare classes with a quotient's flow",
    )
    last = ledger.last_generation(plan)
    recorded = schedule.generation(np.arange(slots))
    times = np.sort(np.concatenate([[0], recorded[recorded <= last.max()], last]))
    visits = times[np.diff(times, prepend=-1) > 0].tolist()
    counts = ledger.counts if plan.partition is None and schedule.stride == 1 else None
    populations = _replay(method, ledger, visits) if counts is None else counts.swapaxes(0, 1)
    distances, before = np.zeros((count, slots)), 0
    for t, population in zip(visits, populations, strict=True):
        rows, slot = np.flatnonzero(last >= t), schedule.slot(t)
        x = population[rows] / plan.size(t)
        if t == 0:
            shared = isinstance(plan.start, FixedStart)
            flow = x[:1].copy() if shared else x.copy()
        sources = slice(None) if shared else rows
        flow[sources] = plan.G.iterate(flow[sources], t - before, t=before, workers=plan.workers)
        if slot < slots:
            distances[rows, slot] = np.linalg.norm(x - flow[sources], axis=-1)
        before = t
    return distances


def _replay(method: Method, original: Ledger, visits: list[int]) -> Iterator[Ints]:
    """The counts that were not kept, by running again on the same random streams."""
    ledger, engine = method.open(0, len(original.hit), records=False)
    begin = 0
    for t in visits:
        method.advance(engine, ledger, begin, t + 1)
        engine.stop(np.flatnonzero(original.hit == t), t)
        sizes = method.plan.size(np.where(ledger.hit < 0, t, ledger.hit))
        counts, begin = method.counts(ledger.state, sizes), t + 1
        yield counts
    if not np.array_equal(counts, method.counts(original.state, sizes)):
        raise ValueError(
            "the deviation needs the counts of every generation, and this heuristic or its fitness "
            "does not repeat itself: simulate with record=1 and without by="
        )
