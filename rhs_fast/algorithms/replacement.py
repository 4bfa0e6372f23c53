"""Replacement rules: how draws from G(p) and the population p make the next population.

The paper's rule τ (§2.3) keeps r independent draws and nothing of p, so that a row of the
transition matrix is the multinomial law of G(p) (Thm 1).

A rule gives that one law in three forms. For runs it has a compiled step on counts and one on
strings, subclasses of those in _core/engines/replacement.pxd. For chains it has a plain description
of its transitions.
"""

from dataclasses import dataclass

from rhs_fast._core.engines.replacement import CountsRule, StringsRule
from rhs_fast._util.immutable import Immutable
from rhs_fast.heuristics.base import Heuristic


@dataclass(frozen=True)
class IndependentDraws:
    """Transitions in which the whole next population is drawn independently from G(p)."""

    G: Heuristic


class Replacement(Immutable):
    """What runs and chains ask of a rule. The three forms describe one law."""

    def rhs_on_counts(self, G: Heuristic) -> CountsRule:
        """The step on counts of G's types."""
        raise NotImplementedError

    def rhs_on_strings(self) -> StringsRule:
        """The step on packed strings and their fitness."""
        raise NotImplementedError

    def rhs_transitions(self, G: Heuristic) -> IndependentDraws:
        """A description of the transition matrix, from which `Chain` builds it."""
        raise NotImplementedError


class Generational(Replacement):
    """The paper's replacement rule: each generation is r independent draws from G of the last.

    Examples
    --------
    >>> import rhs_fast as rhs
    >>> rhs.Algorithm(rhs.SGA([1, 2], mutation=0.1, crossover=0)).replacement
    Generational()
    """

    def __init__(self) -> None:
        pass

    def __repr__(self) -> str:
        return "Generational()"

    def rhs_on_counts(self, G: Heuristic) -> CountsRule:
        """One multinomial sample."""
        return CountsRule()

    def rhs_on_strings(self) -> StringsRule:
        """r offspring."""
        return StringsRule()

    def rhs_transitions(self, G: Heuristic) -> IndependentDraws:
        """Each row is multinomial."""
        return IndependentDraws(G)
