"""From a replacement rule's description of one generation to its transition matrix."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rhs_fast.algorithms.algorithm import Algorithm
from rhs_fast.algorithms.replacement import IndependentDraws
from rhs_fast.chains.settings import Settings
from rhs_fast.chains.spaces.lattice import LatticeSpace
from rhs_fast.chains.transitions.base import Transitions
from rhs_fast.chains.transitions.multinomial import MultinomialTransitions
from rhs_fast.chains.transitions.sparse import SparseTransitions
from rhs_fast.populations.lattice import Lattice


def assemble(
    algorithm: Algorithm, lattice: Lattice, following: Lattice, t: int | None, settings: Settings
) -> Transitions:
    """Q at generation t, from the populations of `lattice` to those of `following`."""
    form = algorithm.replacement.rhs_transitions(algorithm.heuristic)
    return _ASSEMBLERS[type(form)](form, lattice, following, t, settings)


def _independent_draws(
    form: IndependentDraws, lattice: Lattice, following: Lattice, t: int | None, settings: Settings
) -> Transitions:
    """Multinomial rows (Thm 1). For a single member they are G's own, which may be sparse."""
    G = form.G
    if lattice.r == following.r == 1 and (matrix := G.rhs_kernel.matrix(t)) is not None:
        logs = G.rhs_kernel.logs(t) if matrix.data.min() < 1e-300 else None
        return SparseTransitions(LatticeSpace(lattice), matrix, logs, settings, backwards=True)
    return MultinomialTransitions(G, lattice, t, settings, following)


#: For each kind of description that a rule may give.
_ASSEMBLERS: dict[type[Any], Callable[..., Transitions]] = {IndependentDraws: _independent_draws}
