"""Recognising selection followed by mutation, and multiplying by one and then the other.

Drawing r members from s(p) M is drawing them from s(p) and then mutating each, so Q is the product
of two transition matrices. Each is in turn a product of sparse non-negative ones, so nothing
cancels. A product takes a small multiple of N operations, where the general one takes N².
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from rhs_fast._core.chains.factors import LARGEST_R
from rhs_fast._util.memory import require_memory
from rhs_fast._util.types import Floats
from rhs_fast.chains import deadline
from rhs_fast.chains.settings import Settings
from rhs_fast.chains.transitions.factorised.mutation import Exchange, PopulationMutation, exchanges
from rhs_fast.chains.transitions.factorised.pairs import pair_seconds
from rhs_fast.chains.transitions.factorised.selection import ByRank, ByWeight
from rhs_fast.chains.transitions.multinomials import has_monomials
from rhs_fast.chains.transitions.products import product_seconds
from rhs_fast.heuristics.base import Heuristic
from rhs_fast.heuristics.capabilities import is_stochastic, stages_of
from rhs_fast.heuristics.genetic.operators.selection import Ranking, Tournament, Truncation
from rhs_fast.populations.lattice import Lattice

#: How much quicker than the general product the factors must be. The iterative method needs more
#: of their products, since one does not give the images of all its groups.
_LEAST_GAIN = 4.0
_MOST_TYPES = 128


@dataclass(frozen=True)
class Factorisation:
    """A plan, which is cheap to make. `seconds` is for one product on one core."""

    lattice: Lattice
    selection: Callable[[], ByWeight | ByRank]
    mutation: list[Exchange]
    seconds: float
    bytes: float

    def product_seconds(self, settings: Settings) -> float:
        """With the workers, which share the bandwidth of memory."""
        return self.seconds / math.sqrt(settings.workers)


def factorise(G: Heuristic, lattice: Lattice, t: int | None) -> Factorisation | None:
    """The plan, if G has that form and its products would be much quicker than the general ones."""
    n, r = lattice.n, lattice.r
    if n > _MOST_TYPES or r > LARGEST_R or not has_monomials(lattice) or lattice.log_size > 40:
        return None
    worthwhile = product_seconds(lattice, Settings()) / _LEAST_GAIN
    if worthwhile < n * pair_seconds(n + 1, r):
        return None
    selection: Callable[[], ByWeight | ByRank]
    first, *others = stages_of(G)
    if (weights := G.rhs_algebra.linear_weights()) is not None:
        weights = weights if weights.any() else np.ones(n)
        selection, seconds = partial(ByWeight, weights, lattice), ByWeight.seconds(weights, r)
        vectors = 8 + r / n
    elif (
        isinstance(first.rhs_algebra.selection, Tournament | Ranking | Truncation)
        and not first.time_dependent
        and (fitness := first.fitness) is not None
        and all(map(is_stochastic, others))
    ):
        selection, seconds = partial(ByRank, first, fitness, lattice), ByRank.seconds(fitness, r)
        vectors = 20 + 4 * n
    else:
        return None
    M = G.rhs_evaluate(np.eye(n), t)  # one type alone is selected, whatever its fitness
    if (mutation := exchanges(M / M.sum(axis=1, keepdims=True))) is None:
        return None
    seconds += len(mutation) * pair_seconds(n, r)
    memory = 8 * vectors * lattice.size + 16.0 * (len(mutation) + 2) * (r + 8) ** 3
    if seconds > worthwhile:
        return None
    return Factorisation(lattice, selection, mutation, seconds, memory)


class FactorisedProducts:
    """A vector's entries must not be much above 1 in size, nor on the left their sum above 1e6."""

    def __init__(self, plan: Factorisation, settings: Settings) -> None:
        require_memory(plan.bytes, "the factors of Q", settings.instead)
        self._selection, self._workers = plan.selection(), settings.workers
        self._mutation = PopulationMutation(plan.mutation, plan.lattice.n, plan.lattice.r)

    def left(self, x: Floats) -> Floats:
        """x Q."""
        deadline.check()
        selected = self._selection.multiply(x[::-1], True, self._workers)
        self._mutation.apply(selected, True, self._workers)
        return selected[::-1].copy()

    def right(self, v: Floats) -> Floats:
        """Q v."""
        deadline.check()
        mutated = np.array(v[::-1], np.float64)
        self._mutation.apply(mutated, False, self._workers)
        return self._selection.multiply(mutated, False, self._workers)[::-1].copy()
