"""How far a run strays from the flow: ‖τᵗ(x) - Gᵗ(x)‖, which Thm 8 bounds as r grows."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from rhs_fast._util.memory import require_memory
from rhs_fast._util.text import count_text
from rhs_fast._util.types import Floats, Ints
from rhs_fast.algorithms.replacement import Generational
from rhs_fast.populations.starts import FixedStart
from rhs_fast.simulation.backends.backend import Backend
from rhs_fast.simulation.backends.buffers import RunBuffers
from rhs_fast.simulation.plan import Plan

_PART = 1 << 16  # entries of the populations that are compared together


def deviation(backend: Backend, buffers: RunBuffers) -> Floats:
    """At each record that a replicate wrote, its distance from the flow of its own start."""
    plan, recording = backend.plan, backend.plan.recording
    last = buffers.last_generation(plan)
    count, latest = len(last), int(last.max())
    slots = min(recording.slot(latest) + 1, recording.slots)
    require_memory(
        8 * count * (slots + 7 * plan.G.n + 16) + 80 * slots,
        f"the deviation of {count_text(count)} replicate(s)",
        "use fewer replicates, or compare classes with a quotient's flow",
    )
    visits = np.arange(slots)
    if recording.stride > 1:
        visits = np.union1d(np.minimum(recording.generation(visits), latest), np.append(last, 0))
    ends = set(range(0, len(visits), 1 + _PART // (count * plan.G.n + buffers.state.size)))
    ends.update(visits.searchsorted(last, "right").tolist())  # no flow outlasts its replicate
    parts = [visits[first:end] for first, end in pairwise(sorted(ends))]
    populations: Iterator[Ints]
    if buffers.counts is not None and plan.partition is None and recording.stride == 1:
        populations = (
            buffers.counts[:, times[0] : times[-1] + 1].swapaxes(0, 1) for times in parts
        )
    else:
        populations = _replay(backend, buffers, parts)
    distances, before = np.zeros((count, slots + 1)), 0
    for times, counts in zip(parts, populations, strict=True):
        rows = (last >= times[0]).nonzero()[0]
        x = (counts if len(rows) == count else counts[:, rows]) / plan.size(times)[:, None, None]
        if times[0] == 0:
            shared = isinstance(plan.start, FixedStart)
            flow = (x[0, :1] if shared else x[0]).copy()
        sources = slice(None) if shared else rows
        flows = _flows(plan, flow[sources], before, times.tolist())
        flow[sources], before = flows[-1], int(times[-1])
        x -= flows
        gaps = np.sqrt(np.einsum("...j,...j->...", x, x))
        if recording.stride == 1:
            distances[rows, times[0] : before + 1] = gaps.T
        else:
            places = recording.slot(times)
            due = np.minimum(recording.generation(places)[:, None], last[rows])
            i, j = (due == times[:, None]).nonzero()
            distances[rows[j], places[i]] = gaps[i, j]
    return distances[:, :slots]


def _flows(plan: Plan, x: Floats, t: int, times: list[int]) -> Floats:
    """The flow at each of those times, from x at time t."""
    if plan.algorithm.replacement != Generational():
        return _flows_of_rule(plan, x, t, times)
    if times[0] <= t + 1 and times[-1] - times[0] < len(times):
        return plan.G.orbit(x, times[-1] - t, t=t, workers=plan.workers)[-len(times) :]
    flows = np.empty((len(times), *x.shape))
    for i, later in enumerate(times):
        flows[i] = x = plan.G.iterate(x, later - t, t=t, workers=plan.workers)
        t = later
    return flows


def _flows_of_rule(plan: Plan, x: Floats, t: int, times: list[int]) -> Floats:
    G, rule, flows = plan.G, plan.algorithm.replacement, np.empty((len(times), *x.shape))
    for i, later in enumerate(times):
        for now in range(t, later):
            r = plan.size(now + 1)
            children = rule.rhs_offspring(r) * G.iterate(x, 1, t=now, workers=plan.workers)
            x = rule.rhs_limit(G, plan.size(now) * x, children, r)
            x /= x.sum(axis=-1, keepdims=True)
        flows[i], t = x, later
    return flows


def _replay(backend: Backend, original: RunBuffers, parts: list[Ints]) -> Iterator[Ints]:
    """The counts that were not kept, by running again on the same random streams."""
    plan, last = backend.plan, original.last_generation(backend.plan)
    buffers, engine = backend.open(0, len(last), records=False)
    begin, stops = 0, set(original.hit.tolist())
    for times in parts:
        states = np.empty((len(times), *buffers.state.shape), buffers.state.dtype)
        for i, t in enumerate(times.tolist()):
            backend.advance(engine, buffers, begin, t + 1)
            if t in stops:
                engine.stop(np.flatnonzero(original.hit == t), t)
            states[i], begin = buffers.state, t + 1
        sizes = plan.size(np.minimum(times[:, None], last))
        counts = backend.counts(states.reshape(sizes.size, *states.shape[2:]), sizes.ravel())
        yield counts.reshape(*sizes.shape, -1)
    if not np.array_equal(counts[-len(last) :], backend.counts(original.state, sizes[-1])):
        raise ValueError(
            "the deviation needs the counts of every generation, and this heuristic or its fitness "
            "does not repeat itself: simulate with record=1 and without by="
        )
