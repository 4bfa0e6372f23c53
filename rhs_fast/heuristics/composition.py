"""One heuristic after another."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rhs_fast._core.steps.step import Composition, Step
from rhs_fast._util.types import Bools, Element, Floats
from rhs_fast.heuristics.base import Heuristic
from rhs_fast.heuristics.closed_forms.mutation import BY_STAGES, ClosedForm
from rhs_fast.heuristics.differential import Differential
from rhs_fast.landscapes.partitions.partition import By, Partition


class Composed(Heuristic):
    """outer ∘ inner. Its types are named and valued by `inner`, or failing that by `outer`."""

    _built_by = "outer @ inner"

    def __init__(self, outer: Heuristic, inner: Heuristic) -> None:
        if outer.n != inner.n or outer._group != inner._group:
            raise ValueError(f"cannot compose {outer!r} with {inner!r}: their types differ")
        self.outer, self.inner = outer, inner
        self._namer = outer if inner.landscape is None and inner.optima is None else inner
        self.n, self.landscape, self._group = inner.n, self._namer.landscape, inner._group
        self.time_dependent = outer.time_dependent or inner.time_dependent
        self.approximate = outer.approximate or inner.approximate
        self._is_linear = outer._is_linear and inner._is_linear

    @cached_property
    def _is_smooth(self) -> bool | None:  # type: ignore[override]
        """Found late, since it may need a table of the fitness, which a run on strings does not."""
        return (self.outer._is_smooth and self.inner._is_smooth) or None

    def __repr__(self) -> str:
        return f"{self.outer!r} @ {self.inner!r}"

    @property
    def uniform(self) -> Floats:
        """The law of a random initial member."""
        return self._namer.uniform

    @property
    def fitness(self) -> Floats | None:
        """Each type's fitness, or None."""
        return self._namer.fitness

    def mean_fitness(self, p: ArrayLike) -> Floats | None:
        """The mean fitness of each population in p, or None if G knows no fitness."""
        return self._namer.mean_fitness(p)

    @property
    def optima(self) -> np.ndarray | None:
        """The indices of the best types, or None."""
        return self._namer.optima

    def index(self, element: Element) -> int:
        """The index of an element given by its text or its index."""
        return self._namer.index(element)

    def _label(self, i: int) -> str:
        return self._namer.label(i)

    def matrix(self) -> Any:
        """A, when G(x) = Ax / 1ᵀAx. Raises ValueError for any other heuristic."""
        if not self._is_linear:
            return super().matrix()
        outer = self.outer.matrix()
        if self.inner._selection() is not None and isinstance(outer, np.ndarray):
            return outer * self.inner._fertility()
        return outer @ self.inner.matrix()

    @property
    def _calls_user_code(self) -> bool:
        return self.outer._calls_user_code or self.inner._calls_user_code

    def _compile(self) -> Step | None:
        outer, inner = self.outer._native, self.inner._native
        return None if outer is None or inner is None else Composition(outer, inner)

    def _evaluate(self, p: Floats, t: int | None) -> Floats:
        if self._native is not None:
            return super()._evaluate(p, t)
        return self.outer._evaluate(self.inner._evaluate(p, t), t)

    def _linearize(self, p: Floats, t: int | None = None) -> Differential:
        if self._native is not None:
            return super()._linearize(p, t)
        inner = self.inner._linearize(p, t)
        return ChainRule(self.outer._linearize(inner.value, t), inner)

    def _support(self, counts: np.ndarray, t: int | None = None) -> Bools:
        # The outer heuristic may weigh its input, as truncation does, so it gets the true
        # weights, with a trace in place of each that underflowed.
        middle = self.inner._evaluate(counts.astype(np.float64), t)
        trace = np.finfo(float).tiny * self.inner._support(counts, t)
        return self.outer._support(np.maximum(middle, trace), t)

    def _on_strings(self) -> Any:
        outer, inner = self.outer._on_strings(), self.inner._on_strings()
        return None if outer is None or inner is None else inner.then(outer)

    def _stages(self) -> list[Heuristic]:
        return self.inner._stages() + self.outer._stages()

    def _fertility(self) -> Floats | None:
        return self.inner._fertility() if is_stochastic(self.outer) else None

    def _vertex_matrix(self, t: int | None = None) -> Any:
        if self.inner._selection() is not None:  # one member is selected whatever its fitness
            return self.outer._vertex_matrix(t)
        return None

    def _quadratic_form(self) -> tuple[Floats, Floats] | None:
        if self.time_dependent:
            return None
        if is_stochastic(self.outer) and (form := self.inner._quadratic_form()) is not None:
            return form[0], np.tensordot(self.outer(np.eye(self.n)), form[1], (0, 0))
        w = self.inner._fertility()
        if w is None or (form := self.outer._quadratic_form()) is None:
            return None
        # Each parent goes through the inner heuristic by itself, and is then weighed by f.
        f, T = form
        rows = self.inner(np.eye(self.n))
        gain = rows @ f
        rows[gain > 0] *= f / gain[gain > 0, None]
        return w * gain, rows @ T @ rows.T

    def _closed_form(self, partition: Partition) -> ClosedForm | None:
        inner, outer = self.inner._closed_form(partition), self.outer._closed_form(partition)
        if inner is None or outer is None or not (inner.invariant or outer.compatible):
            return None
        if type(inner.partition) is not type(outer.partition):
            return None
        compatible = BY_STAGES if inner.compatible and outer.compatible else None
        invariant = inner.invariant if inner.invariant and outer.invariant else None
        if self.inner._selection() is not None and inner.compatible and inner.invariant:
            compatible, invariant = outer.compatible, outer.invariant  # its witnesses are tied
        return (inner if self._namer is self.inner else outer)._replace(
            build=lambda: outer.build() @ inner.build(),
            compatible=compatible,
            invariant=invariant,
            single=outer.single and self.inner._selection() is not None,
            note=inner.note or outer.note,
        )

    def _element_fitness(self) -> Floats | None:
        return self._namer._element_fitness()

    def _partition(self, by: By) -> Partition:
        return self._namer._partition(by)

    def _admit(self, r: int) -> None:
        self.outer._admit(r)
        self.inner._admit(r)


def is_stochastic(G: Heuristic) -> bool:
    """Whether G(x) is Px itself, so that it treats each member alone."""
    w = G._fertility()
    return w is not None and w.min() >= (1 - 1e-14) * w.max()


class ChainRule:
    """The differential of a composition."""

    def __init__(self, outer: Differential, inner: Differential) -> None:
        self._outer, self._inner = outer, inner
        self.value = outer.value

    def jvp(self, v: ArrayLike) -> Floats:
        """J v."""
        return self._outer.jvp(self._inner.jvp(v))

    def vjp(self, u: ArrayLike) -> Floats:
        """Jᵀ u."""
        return self._inner.vjp(self._outer.vjp(u))
