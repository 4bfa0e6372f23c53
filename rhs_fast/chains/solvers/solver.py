"""Sums over all time: visits ν(I - Q)⁻¹ and stationary laws, by whichever method is cheaper."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from rhs_fast._util.errors import ConvergenceError
from rhs_fast._util.types import Bools
from rhs_fast.chains import deadline
from rhs_fast.chains.estimate import Estimate
from rhs_fast.chains.numbers import ExtendedFloat
from rhs_fast.chains.settings import Cost, Settings
from rhs_fast.chains.solvers.aggregation import Aggregation
from rhs_fast.chains.solvers.elimination import Elimination
from rhs_fast.chains.solvers.multilevel import Multilevel
from rhs_fast.chains.solvers.substitution import Substitution
from rhs_fast.chains.transitions.base import Transitions
from rhs_fast.chains.transitions.sparse import Walk

_PROMPT = 3.0  # seconds; elimination is exact, so it is preferred while it takes no longer


def choose(costs: Sequence[Cost], settings: Settings) -> Cost:
    """Between the costs of elimination and of the iterative method."""
    direct, iterative = costs
    if settings.method != "auto":
        return direct if settings.method == "elimination" else iterative
    if not direct.fits:
        return iterative if iterative.bytes < direct.bytes else direct
    slow = direct.seconds > max(_PROMPT, 3 * iterative.seconds)
    return iterative if slow and iterative.fits else direct


class Solver:
    """I - Q on the states `inside`. With method "auto", elimination backs up the iteration."""

    engine: Any
    _direct: Elimination | Substitution

    def __init__(self, transitions: Transitions, inside: Bools) -> None:
        self.transitions, self.inside = transitions, inside
        settings = transitions.settings
        may_be_direct = settings.method != "iterative"
        if may_be_direct and isinstance(transitions, Walk) and transitions.order is not None:
            self.engine = self._direct = Substitution(transitions, inside)
            return
        self.engine = self._direct = Elimination(transitions, inside)
        cost = self._direct.cost()
        if not may_be_direct or cost.seconds > _PROMPT or not cost.fits:
            kind: Any = Multilevel if isinstance(transitions, Walk) else Aggregation
            iterative = kind(transitions, inside)
            if choose((cost, iterative.cost()), settings).method == "iterative":
                self.engine = iterative

    def solve(
        self, b: ExtendedFloat | None, on_left: bool = True, live: Bools | None = None
    ) -> ExtendedFloat:
        """x = b + x Q or x = b + Q x on the set. With no b, it is closed and x = x Q."""
        return self.run(lambda engine: engine.solve(b, on_left, live))

    def run(self, question: Any) -> Any:
        """question(engine), asked again of elimination if the iteration gives up."""
        deadline.check()
        try:
            return question(self.engine)
        except ConvergenceError as error:
            if self.engine is self._direct:
                raise
            if not self.fall_back():
                raise ConvergenceError(f"{error}; {self._advice()}") from None
        return question(self.engine)

    def _advice(self) -> str:
        """What would let elimination run, or else what to do without it."""
        settings, cost = self.transitions.settings, self._direct.cost()
        if not cost.fits:
            return f"elimination does not fit in memory, so {settings.instead}"
        slow = f" and a time_limit over {cost.seconds:.3g}" * (cost.seconds > settings.seconds_left)
        return f'use method="elimination"{slow}'

    def fall_back(self) -> bool:
        """Change to elimination, if that is allowed and possible."""
        settings, cost = self.transitions.settings, self._direct.cost()
        if self.engine is self._direct or settings.method != "auto":
            return False
        if cost.fits and cost.seconds <= settings.seconds_left:
            self.engine = self._direct
        return self.engine is self._direct

    def total(self, b: Estimate, on_left: bool = True, live: Bools | None = None) -> Estimate:
        """`solve`, with its doubt: an error D in Q is a further source x D, or D x."""
        x = self.solve(b.value, on_left, live)
        leak = self.engine.leak(x[self.inside if live is None else self.inside & live])
        if not leak and b.doubt is None:
            return Estimate(x)
        source = (x.sum() * leak + (0.0 if b.doubt is None else b.doubt)) * self.inside
        return Estimate(x, self.solve(source, on_left) * (self.inside if live is None else live))

    def stationary(self) -> Estimate:
        """The stationary law of a closed class of several states."""
        x = self.solve(None)
        x = x / x.sum()
        leak = self.engine.leak(x[self.inside])
        if not leak:
            return Estimate(x)
        others = self.inside.copy()
        others[np.argmax(x.log())] = False
        doubt = Solver(self.transitions, others).solve(ExtendedFloat.of(leak * others))
        return Estimate(x, doubt + x * doubt.sum())
