"""Groups of populations between which a chain moves slowly, and within which it mixes quickly."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from rhs_fast._util.types import Floats, Ints
from rhs_fast.chains.prediction import group_budget
from rhs_fast.populations.lattice import Lattice

_CHUNK = 1 << 21  # counts in memory at a time


def _chunks(lattice: Lattice, states: Ints) -> Iterator[Ints]:
    step = max(1, _CHUNK // lattice.n)
    return (lattice.unrank(states[first : first + step]) for first in range(0, len(states), step))


def by_commonest(lattice: Lattice, states: Ints) -> Ints:
    """By the commonest type and its count, then as far as the budget goes by the runner-up."""
    ranked = []
    for counts in _chunks(lattice, states):
        own, columns = np.arange(len(counts)), []
        for _ in range(2):
            commonest = counts.argmax(axis=1)
            columns += [commonest, counts[own, commonest]]
            counts[own, commonest] = -1
        ranked.append(np.stack(columns))
    first, most, second, fewer = np.concatenate(ranked, axis=1)
    budget, rest = group_budget(lattice), lattice.r - most

    def labelled(bins: int, runner_up: bool) -> Ints:
        keys = [first, _binned(rest, lattice.r, bins)]
        if runner_up:
            keys += [second, _binned(rest - fewer, lattice.r, max(bins // 2, 1))]
        shape = [key.max() + 1 for key in np.maximum(keys, 0)]
        return np.unique(np.ravel_multi_index(np.maximum(keys, 0), shape), return_inverse=True)[1]

    for runner_up, fewest in ((True, min(lattice.r, 12)), (False, min(lattice.r, 6))):
        bins = min(2 * lattice.r, budget)
        while bins >= fewest:
            labels = labelled(bins, runner_up)
            if labels.max() < budget:
                return labels
            bins = min(bins - 1, int(bins * max(0.5, (budget / labels.max()) ** 0.5)))
    return labels


def _binned(counts: Ints, r: int, bins: int) -> Ints:
    """Drift moves √count at an even pace, so bins are even in that. Zero has one of its own."""
    return np.ceil(bins * np.sqrt(np.maximum(counts, 0) / r)).astype(np.int64)


def refine(labels: Ints, slow: Floats) -> Ints:
    """Cut in three each group across which `slow` varies much."""
    count = labels.max() + 1
    lows, highs = np.full(count, np.inf), np.full(count, -np.inf)
    np.minimum.at(lows, labels, slow)
    np.maximum.at(highs, labels, slow)
    spans = highs - lows
    spans[spans <= spans.max() / 10] = np.inf
    parts = np.minimum(3 * (slow - lows[labels]) / spans[labels], 2).astype(np.int64)
    return np.unique(3 * labels + parts, return_inverse=True)[1]


def noise(lattice: Lattice, states: Ints, rng: np.random.Generator) -> Floats:
    """A random function of the state, smooth enough not to average out over a well."""
    waves = rng.normal(size=(lattice.n, 3)) * np.array([2, 5, 12]) / lattice.r
    phases = rng.uniform(0, 2 * np.pi, 3)
    parts = [np.sin(counts @ waves + phases).sum(axis=1) for counts in _chunks(lattice, states)]
    return np.concatenate(parts) / 2
