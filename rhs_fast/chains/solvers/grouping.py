"""Groups of populations between which a chain moves slowly, and within which it mixes quickly."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from rhs_fast._util.types import Floats, Ints
from rhs_fast.chains.spaces.lattice import CHUNK
from rhs_fast.populations.lattice import Lattice


def _chunks(lattice: Lattice, states: Ints) -> Iterator[Ints]:
    step = max(1, CHUNK // lattice.n)
    return (lattice.unrank(states[first : first + step]) for first in range(0, len(states), step))


def _leaders(counts: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    """The commonest type, the runner-up (the same if there is none), and the members after each."""
    own, others = np.arange(len(counts)), counts.copy()
    first = counts.argmax(axis=1)
    others[own, first] = 0
    rest = others.sum(axis=1)
    second = np.where(rest > 0, others.argmax(axis=1), first)
    return first, second, rest, rest - others[own, second]


def by_commonest(lattice: Lattice, states: Ints, budget: int) -> Ints:
    """By the two commonest types and, as finely as the budget allows, by their counts."""
    leaders = np.concatenate([_leaders(counts) for counts in _chunks(lattice, states)], axis=1)
    first, second, rest, last = leaders
    n, r = lattice.n, lattice.r
    types = first * n + (second if n * n <= budget else 0)
    bins = min(max(4, r // 2), budget)
    while True:
        keys = (types * (bins + 1) + _binned(rest, r, bins)) * (bins + 1)
        keys += _binned(last, r, bins // 2 if n < 6 else 0)
        labels = np.unique(keys, return_inverse=True)[1]
        if labels.max() < budget or bins == 1:
            return labels
        bins = max(1, min(bins - 1, int(bins * (budget / labels.max()) ** 0.5)))


def _binned(counts: Ints, r: int, bins: int) -> Ints:
    """Drift moves √count at an even pace, so bins are even in that. Zero has one of its own."""
    return np.ceil(bins * np.sqrt(counts / r)).astype(np.int64)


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


def first_guess(lattice: Lattice, g: Floats, states: Ints) -> Floats:
    """Logarithms of visits, roughly right within a group: each rarer type had to arise among the
    two commonest, and then to drift to its count. Excess weight would drain away slowly."""
    n, r, parts = lattice.n, lattice.r, []
    vertices = lattice.rank(r * np.eye(n, dtype=np.int64))
    arising = np.log(np.clip(2 * r * g[vertices], 1e-200, 1))
    np.fill_diagonal(arising, 0)
    for counts in _chunks(lattice, states):
        first, second, _, _ = _leaders(counts)
        own, rates = np.arange(len(counts)), np.maximum(arising[first], arising[second])
        rates[own, second] = arising[first, second]
        drift = np.expm1(rates) * np.log(np.maximum(counts, 1))
        parts.append(((counts > 0) * rates + drift).sum(axis=1))
    return np.concatenate(parts)
