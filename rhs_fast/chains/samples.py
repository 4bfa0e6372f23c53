"""What a population's law says of some of its members: how many there are, and a sample of them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from rhs_fast._util.checks import as_array
from rhs_fast._util.errors import TooLargeError
from rhs_fast._util.types import Floats, Ints
from rhs_fast.chains.bounded import Bounded
from rhs_fast.chains.numbers import ExtendedFloat
from rhs_fast.chains.spaces.lattice import CHUNK, LatticeSpace, in_chunks
from rhs_fast.heuristics.base import Heuristic
from rhs_fast.populations.lattice import Lattice
from rhs_fast.populations.sets import Contains, contains
from rhs_fast.populations.targets import bind

_MOST_TERMS = 1e11  # of a subsample, which take about half an hour


def members_per_type(G: Heuristic, elements: Any) -> Ints:
    """How many of the elements each type holds: 0 or 1, unless a type is several parents."""
    listed, types = bind(contains(elements), G, 1, None).tree, G.rhs_types
    assert isinstance(listed, Contains)
    chosen = np.zeros(types.element_count, np.int64)
    chosen[np.asarray(listed.elements, np.int64)] = 1
    if types.members_per_type == 1:
        return chosen
    return members_per_state(Lattice(len(chosen), types.members_per_type), chosen)


def members_per_state(lattice: Lattice, per_type: Ints) -> Ints:
    """How many such members each population holds."""
    if lattice.n > 8 * lattice.r:
        return per_type[lattice.members()].sum(axis=1)
    return np.concatenate([counts @ per_type for _, counts in in_chunks(lattice)]).astype(np.int64)


def function_values(f: Any, counts: Ints) -> Floats:
    """The user's function at those populations, with a row for each."""
    if not callable(f):
        raise ValueError(f"f must be a function of an (N, n) array of counts, not {f!r}")
    values = as_array(f(counts), "the values of f")
    if values.shape[:1] != (len(counts),) or values.dtype.kind not in "biuf" or not values.size:
        raise ValueError(
            f"f must give real numbers, with a first axis for the {len(counts):,} rows of counts, "
            f"not {values.dtype} of shape {values.shape}"
        )
    if not np.isfinite(values).all():
        where = counts[np.argwhere(~np.isfinite(values))[0, 0]]
        raise ValueError(f"f must be finite, and is not at the counts {where}")
    return values.astype(np.float64)


def log_hypergeometric(counts: Ints, samples: Ints) -> Floats:
    """The log chance of each sample (a column), drawn without replacement from each population."""
    r, m = int(counts[0].sum()), int(samples[0].sum())
    drawn = np.arange(m)
    logs = np.full((len(counts), len(samples)), -np.log((r - drawn) / (drawn + 1)).sum())
    choices = np.zeros((len(counts), m + 1))  # log C(count, k)
    for have, taken in zip(counts.T, samples.T, strict=True):
        with np.errstate(divide="ignore"):
            ratios = np.log(np.maximum(have[:, None] - drawn, 0) / (drawn + 1))
        np.cumsum(ratios, axis=1, out=choices[:, 1:])
        logs += choices[:, taken]
    return logs


def subsample(law: Bounded, lattice: Lattice, m: int) -> Bounded:
    """By summing hypergeometric laws, or by removing a member at a time if that is less work."""
    n, r, small = lattice.n, lattice.r, Lattice(lattice.n, m)
    LatticeSpace(small).require_room()
    at_once = n * lattice.size * small.size
    singly = 3 * n * (math.comb(r + n, n) - math.comb(m + n, n))
    if min(at_once, singly) > _MOST_TERMS:
        raise TooLargeError(f"a sample of {m:,} among {r:,} members is too much work; take fewer")
    masses = law.value
    if singly < at_once:
        for size in range(r, m, -1):
            masses = _without_one(masses, Lattice(n, size))
    else:
        samples, step = small.states(), max(1, CHUNK // max(small.size, n))
        masses = ExtendedFloat.zeros(small.size)
        for first in range(0, lattice.size, step):
            counts = lattice.states(first, min(first + step, lattice.size))
            chances = ExtendedFloat.exp(log_hypergeometric(counts, samples))
            masses = masses + law.value[first : first + step] @ chances
    bound = law.sum().error_bound
    is_felt = bound is not None and (bound * 1e16 > masses).any()
    return Bounded(masses / masses.sum(), bound if is_felt else None)


def _without_one(masses: ExtendedFloat, lattice: Lattice) -> ExtendedFloat:
    smaller = Lattice(lattice.n, lattice.r - 1)
    total = ExtendedFloat.zeros(smaller.size)
    for rows, counts in in_chunks(lattice):
        states, types = np.nonzero(counts)
        for first in range(0, len(states), step := max(1, CHUNK // lattice.n)):
            state, removed = states[first : first + step], types[first : first + step]
            left = counts[state].astype(np.int64)
            left[np.arange(len(state)), removed] -= 1
            shares = masses[rows][state] * (counts[state, removed] / lattice.r)
            total = total + shares.sum_by(smaller.rank(left), smaller.size)
    return total
