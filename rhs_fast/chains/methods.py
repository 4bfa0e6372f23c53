"""The choice of method: on which states a question is answered, and at what predicted cost.

A method either answers a question or declines it. With `method="auto"` each is asked in turn. The
exact one comes last and never declines; it picks its linear solver in solvers/solver.py.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Protocol

import numpy as np

from rhs_fast.chains.collocation.method import Collocation, ThreeTypeQuadrature
from rhs_fast.chains.model import Model
from rhs_fast.chains.quadrature.method import Quadrature
from rhs_fast.chains.questions import Answer, Hitting, Question
from rhs_fast.chains.settings import Cost
from rhs_fast.chains.solvers import forecast
from rhs_fast.chains.solvers.listed import listed_cost
from rhs_fast.chains.solvers.prediction import lattice_costs
from rhs_fast.chains.solvers.solver import Solver, choose
from rhs_fast.chains.spaces.lattice import require_countable
from rhs_fast.chains.starts import initial
from rhs_fast.chains.transitions.factorised.factors import factorise
from rhs_fast.populations.types import require_homogeneous


class Method(Protocol):
    """It is given the exact model, from which it may make others. None declines."""

    @property
    def names(self) -> tuple[str, ...]:
        """The values of `method=` that ask for it."""

    def answer(self, model: Model, question: Question[Answer]) -> Answer | None:
        """The result."""

    def cost(self, model: Model, question: Hitting | None) -> Cost | None:
        """A prediction for that hitting time, or for a hard one."""


class WholeLattice:
    """The exact method: every population is a state."""

    names: tuple[str, ...] = ("elimination", "iterative")

    def answer(self, model: Model, question: Question[Answer]) -> Answer:
        """A question that is plainly too large is refused before anything is allocated."""
        lattice, settings = model.space.lattice, model.settings
        require_countable(lattice)
        is_large = model.r > 1 and lattice.size > 10**5 and not model.is_built
        if is_large and question.is_homogeneous:
            least = listed_cost(model) or choose(
                lattice_costs(lattice, settings, factorise(model.G, lattice, None)), settings
            )
            settings.check_cost(least, f"{question.name} on {lattice.size_text} states")
        return question.solve(model)

    def cost(self, model: Model, question: Hitting | None) -> Cost:
        """Multinomial rows are forecast. Any other Q is built, since its pattern sets the cost."""
        if (listed := listed_cost(model)) is not None:
            return listed
        G, r, t = model.G, model.r, 0 if model.G.time_dependent else None
        is_single = r == 1 and model.schedule is None and G.n < 2**31
        if is_single and G.rhs_kernel.matrix(t) is not None:
            cost = Solver(model.at(0), np.ones(model.space.size, bool)).engine.cost()
            return replace(cost, bytes=2 * cost.bytes) if cost.method == "elimination" else cost
        if G.n != 2 or r < 256:
            return forecast.lattice_cost(G, model.space.lattice, t, model.settings)
        plan = None
        if question is not None and r <= forecast.LARGEST_PLANNED:
            first = round(r * initial(model, question.start).mean[0])
            plan = first, np.logical_or(*question.stops(model))
        return forecast.two_type_cost(G, r, t, plan, model.settings)


_METHODS: tuple[Method, ...] = (
    Quadrature(),
    Collocation(WholeLattice()),
    ThreeTypeQuadrature(WholeLattice()),
    WholeLattice(),
)

#: The values that `method=` accepts.
NAMES = ("auto", *dict.fromkeys(name for method in _METHODS for name in method.names))


def answer(model: Model, question: Question[Answer]) -> Answer:
    """From the first allowed method that does not decline, all within the time limit."""
    if question.is_homogeneous:
        require_homogeneous(model.G, question.name)
    with model.settings.question():
        for method in _allowed(model):
            if (result := method.answer(model, question)) is not None:
                return result
    raise _declined(model, question.name)


def cost(model: Model, question: Hitting | None) -> Cost:
    """Of the method that `answer` is expected to use."""
    for method in _allowed(model):
        if (prediction := method.cost(model, question)) is not None:
            return prediction
    raise _declined(model, Hitting.name)


def _allowed(model: Model) -> list[Method]:
    return [method for method in _METHODS if model.settings.method in ("auto", *method.names)]


def _declined(model: Model, question: str) -> ValueError:
    return ValueError(f'method="{model.settings.method}" cannot answer this {question}; use "auto"')
