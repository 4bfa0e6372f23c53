"""One heuristic after another."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rhs_fast._core.step import Composition, Step
from rhs_fast._util.types import Bools, Element, Floats
from rhs_fast.heuristics.base import Heuristic
from rhs_fast.heuristics.differential import Differential


class Composed(Heuristic):
    """outer ∘ inner. Its types are named and valued by `inner`, or failing that by `outer`."""

    def __init__(self, outer: Heuristic, inner: Heuristic) -> None:
        if outer.n != inner.n or outer._group != inner._group:
            raise ValueError(f"cannot compose {outer!r} with {inner!r}: their types differ")
        self.outer, self.inner = outer, inner
        self._namer = outer if inner.landscape is None and inner.optima is None else inner
        self.n, self.landscape, self._group = inner.n, self._namer.landscape, inner._group
        self.time_dependent = outer.time_dependent or inner.time_dependent
        self.approximate = outer.approximate or inner.approximate
        self._is_linear = outer._is_linear and inner._is_linear
        self._is_smooth = (outer._is_smooth and inner._is_smooth) or None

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

    def label(self, i: int) -> str:
        """The text of type i."""
        return self._namer.label(i)

    def matrix(self) -> Any:
        """A, when G(x) = Ax / 1ᵀAx. Raises ValueError for any other heuristic."""
        if not self._is_linear:
            return super().matrix()
        return self.outer.matrix() @ self.inner.matrix()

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

    def _admit(self, r: int) -> None:
        self.outer._admit(r)
        self.inner._admit(r)


class ChainRule:
    """The differential of a composition."""

    def __init__(self, outer: Differential, inner: Differential) -> None:
        self._outer, self._inner = outer, inner
        self.value = outer.value

    def push(self, v: ArrayLike) -> Floats:
        """J v."""
        return self._outer.push(self._inner.push(v))

    def pull(self, u: ArrayLike) -> Floats:
        """Jᵀ u."""
        return self._inner.pull(self._outer.pull(u))
