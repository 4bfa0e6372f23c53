"""The pairwise comparison process: members of a game copy those who do better, by Fermi's rule.

Who changes and what it becomes are not independent, so this is no draw from a G followed by one of
the usual rules. It has a rule of its own, and a G that only describes large populations.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rhs_fast._core.engines.replacement import CountsRule
from rhs_fast._core.engines.survival_counts import ImitationOnCounts
from rhs_fast._core.steps.games import ImitationStep
from rhs_fast._core.steps.step import Step
from rhs_fast._util.checks import number
from rhs_fast._util.types import Bools, Floats
from rhs_fast.algorithms.algorithm import Algorithm
from rhs_fast.algorithms.replacement import Moran, Replacement
from rhs_fast.algorithms.transitions import CopyAnother, Description
from rhs_fast.heuristics.base import Heuristic
from rhs_fast.heuristics.capabilities import Algebra
from rhs_fast.heuristics.game import centered, checked_game


class ImitationFlow(Heuristic):
    """The law of a random member's type after one revision, in an infinite population."""

    _built_by = "Imitation(...).heuristic"

    def __init__(self, payoff: Floats, beta: float, mutation: float) -> None:
        super().__init__(len(payoff))
        self.payoff, self.beta, self.mutation = payoff, beta, mutation

    def __repr__(self) -> str:
        return f"{_shown(self)}.heuristic"

    @property
    def rhs_algebra(self) -> Algebra:
        return Algebra(smoothness=lambda: True)

    def rhs_compile(self) -> Step:
        return ImitationStep(self.beta * centered(self.payoff), self.mutation)

    def rhs_support(self, counts: np.ndarray, t: int | None = None) -> Bools:
        present = counts > 0
        has_others = present.sum(axis=-1, keepdims=True) > present
        return (present & (self.mutation < 1)) | (has_others & (self.mutation > 0))


class PairwiseComparison(Replacement):
    """One member mutates, or meets another and may copy it."""

    _built_by = "Imitation(...)"

    def __init__(self, flow: ImitationFlow) -> None:
        self._flow = flow

    def __repr__(self) -> str:
        return "Imitation's rule"

    def rhs_check_heuristic(self, G: Heuristic) -> None:
        if G is not self._flow:
            raise ValueError(
                "Imitation's rule compares the payoffs of its own game, so it takes no other G: "
                "build an Imitation from the payoffs that you want"
            )

    def rhs_check_size(self, r: int, varies: bool = False) -> None:
        if varies or r < 2:
            raise ValueError(
                "in Imitation one member copies another, so r must be constant and at least 2"
            )

    def rhs_offspring(self, r: Any) -> Any:
        return 1

    def rhs_limit(self, G: Heuristic, parents: Floats, children: Floats, r: int) -> Floats:
        return Moran().rhs_limit(G, parents, children, r)

    def rhs_on_counts(self, G: Heuristic) -> CountsRule:
        flow = self._flow
        return ImitationOnCounts(centered(flow.payoff), flow.beta, flow.mutation)

    def rhs_transitions(self, G: Heuristic) -> Description:
        flow = self._flow
        return CopyAnother(G, centered(flow.payoff), flow.beta, flow.mutation)


class Imitation(Algorithm):
    """Social learning in a matrix game: the pairwise comparison process with Fermi's rule.

    In each generation one random member mutates with probability `mutation`, to any other type
    alike. Otherwise it meets another member, and copies it with probability
    1 / (1 + exp(-beta × (the other's payoff - its own))). A payoff is the mean against the other
    r - 1 members: no one plays against itself. It goes where G goes in `simulate` and `Chain`.

    Parameters
    ----------
    payoff : array_like, shape (n, n)
        Entry i, j is what type i gets when it meets type j. It need not be symmetric or positive.
    beta : float
        The intensity of selection. At 0 the other is copied half of the time.
    mutation : float
        The chance of a mutation in each generation.

    Attributes
    ----------
    payoff : ndarray
        The payoff matrix.
    beta, mutation : float
        As given.
    heuristic : Heuristic
        The law of the member's new type as r grows without bound. A large population moves 1/r of
        the way to G(p) in each generation. So it rests at G's fixed points, but is stable there if
        the eigenvalues have real parts below 1, whereas G's own flow needs moduli below 1.

    Raises
    ------
    ValueError
        If an argument is not as above, or beta times the range of the payoffs exceeds 1e8.

    Examples
    --------
    >>> import rhs_fast as rhs
    >>> stag_hunt = rhs.Imitation([[3, 0], [2, 2]], beta=5, mutation=1e-6)
    >>> law = rhs.Chain(stag_hunt, 200).stationary()
    >>> f"{law.probability(rhs.contains(0, 'all')):.4e}"
    '9.0467e-217'
    """

    def __init__(self, payoff: ArrayLike, *, beta: float, mutation: float) -> None:
        self.payoff, self.beta = checked_game(payoff, beta, "beta")
        self.mutation = number(mutation, "mutation", 0, 1)
        flow = ImitationFlow(self.payoff, self.beta, self.mutation)
        super().__init__(flow, PairwiseComparison(flow))

    def __repr__(self) -> str:
        return _shown(self)


def _shown(game: Imitation | ImitationFlow) -> str:
    return f"Imitation({len(game.payoff)} types, beta={game.beta:g}, mutation={game.mutation:g})"
