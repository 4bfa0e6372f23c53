"""A heuristic that computes as another one does, under other names for its types."""

from dataclasses import replace
from typing import Any

import numpy as np

from rhs_fast._core.steps.step import Step
from rhs_fast._util.types import Bools, Floats
from rhs_fast.heuristics.base import Heuristic
from rhs_fast.heuristics.capabilities import Algebra, MemberKernel, stages_of
from rhs_fast.heuristics.differential import Differential


class Wrapper(Heuristic):
    """The hooks, algebra and kernel of `model`. A subclass supplies the types."""

    #: Whether `_model_at` may refuse a generation, so that nothing may go round it.
    _checks_time = False

    def __init__(self, model: Heuristic) -> None:
        super().__init__(model.n)
        self._model, self.time_dependent = model, model.time_dependent

    def _model_at(self, t: int | None) -> Heuristic:
        """The model, for use in generation t."""
        return self._model

    def matrix(self) -> Any:
        """A, when G(x) = Ax / 1ᵀAx. Raises ValueError for any other heuristic."""
        return self._model.matrix() if self.rhs_algebra.is_linear else super().matrix()

    def rhs_compile(self) -> Step | None:
        return self._model.rhs_step

    def rhs_evaluate(self, p: Floats, t: int | None = None) -> Floats:
        return self._model_at(t).rhs_evaluate(p, t)

    def rhs_linearize(self, p: Floats, t: int | None = None) -> Differential:
        return self._model_at(t).rhs_linearize(p, t)

    def rhs_support(self, counts: np.ndarray, t: int | None = None) -> Bools:
        return self._model_at(t).rhs_support(counts, t)

    @property
    def rhs_calls_user_code(self) -> bool:
        return self._model.rhs_calls_user_code

    @property
    def rhs_algebra(self) -> Algebra:
        whole = self if self._checks_time else None
        return replace(
            self._model.rhs_algebra, stages=lambda: [whole] if whole else stages_of(self._model)
        )

    @property
    def rhs_kernel(self) -> MemberKernel:
        kernel = self._model.rhs_kernel
        if not self._checks_time:
            return kernel
        return MemberKernel(
            matrix=lambda t: self._model_at(t).rhs_kernel.matrix(t),
            logs=kernel.logs,
            sampler=lambda t, steps: self._model_at(t).rhs_kernel.sampler(t, 1),
        )
