"""An algorithm is a heuristic G with a replacement rule. One use of the rule is one generation."""

from typing import Any

from rhs_fast._util.immutable import Immutable
from rhs_fast.algorithms.replacement import Generational, IndependentDraws, Replacement
from rhs_fast.heuristics.base import Heuristic, as_heuristic

_GENERATIONAL = Generational()


class Algorithm(Immutable):
    """A heuristic, with the rule by which its draws replace the population.

    It goes where G goes in `simulate` and `Chain`. A heuristic alone stands for `Algorithm(G)`.

    Parameters
    ----------
    G : Heuristic
        G(p) is the law of one offspring of the population p.
    replacement : Generational, optional
        The replacement rule. By default the offspring replace the whole population.

    Attributes
    ----------
    heuristic : Heuristic
        G, to which questions about the flow are put.
    replacement : Generational
        The replacement rule.

    Raises
    ------
    ValueError
        If G is not a heuristic, or `replacement` is not a replacement rule.

    Examples
    --------
    >>> import rhs_fast as rhs
    >>> G = rhs.SGA([1, 2], mutation=0.1, crossover=0)
    >>> algorithm = rhs.Algorithm(G, rhs.Generational())
    >>> rhs.simulate(algorithm, 10, 5, rng=0).counts.shape
    (6, 2)
    """

    def __init__(self, G: Heuristic, replacement: Replacement = _GENERATIONAL) -> None:
        if isinstance(G, Algorithm):
            raise ValueError("G is an Algorithm already: give its .heuristic")
        self.heuristic = as_heuristic(G)
        if not isinstance(replacement, Replacement):
            raise ValueError(
                f"replacement must be a rule such as Generational(), not {replacement!r}"
            )
        self.replacement = replacement

    def __repr__(self) -> str:
        return f"Algorithm({self.heuristic!r}, {self.replacement!r})"


def as_algorithm(G: Any) -> Algorithm:
    """An algorithm itself, or a heuristic with the paper's rule."""
    return G if isinstance(G, Algorithm) else Algorithm(G)


def draws_independently(algorithm: Algorithm) -> bool:
    """Whether the rule is the paper's, to which its theorems and some short cuts apply."""
    return isinstance(algorithm.replacement.rhs_transitions(algorithm.heuristic), IndependentDraws)
