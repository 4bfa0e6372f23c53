"""What is known of outer ∘ inner, from what is known of each.

An inner heuristic that only selects leaves one member as it is. An outer one that moves each
member alone keeps the inner one's linear or quadratic form.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from rhs_fast._util.types import Floats
from rhs_fast._util.verdict import Verdict
from rhs_fast.heuristics.capabilities import (
    Algebra,
    MemberKernel,
    StringForms,
    is_stochastic,
    stages_of,
)
from rhs_fast.heuristics.differential import Differential
from rhs_fast.landscapes.partitions.partition import Partition
from rhs_fast.populations.types import Types

if TYPE_CHECKING:
    from rhs_fast.heuristics.base import Heuristic
    from rhs_fast.heuristics.closed_forms.mutation import ClosedForm
    from rhs_fast.heuristics.genetic.on_strings import Breeding

BY_STAGES = Verdict(True, True, "each of its stages is compatible (Thm 15)")


def composed_types(outer: Heuristic, inner: Heuristic, namer: Heuristic) -> Types:
    """The types of `namer`, which is one of the two, at the population sizes that both accept."""

    second, first = outer.rhs_types, inner.rhs_types

    def check_population_size(r: int) -> None:
        second.check_population_size(r)
        first.check_population_size(r)

    return replace(second if namer is outer else first, check_population_size=check_population_size)


def composed_algebra(outer: Heuristic, inner: Heuristic) -> Algebra:
    """The form of the composition. A corner of one stage may be out of the other's reach."""
    first, second = inner.rhs_algebra, outer.rhs_algebra

    def quadratic_form() -> tuple[Floats, Floats] | None:
        if outer.time_dependent or inner.time_dependent:
            return None
        if is_stochastic(outer) and (form := first.quadratic_form()) is not None:
            return form[0], np.tensordot(outer(np.eye(inner.n)), form[1], (0, 0))
        w = first.linear_weights()
        if w is None or (form := second.quadratic_form()) is None:
            return None
        # Each parent goes through the inner heuristic by itself, and is then weighed by f.
        f, T = form
        rows = inner(np.eye(inner.n))
        gain = rows @ f
        rows[gain > 0] *= f / gain[gain > 0, None]
        return w * gain, rows @ T @ rows.T

    return Algebra(
        is_linear=first.is_linear and second.is_linear,
        smoothness=lambda: (second.smoothness() and first.smoothness()) or None,
        linear_weights=lambda: first.linear_weights() if is_stochastic(outer) else None,
        quadratic_form=quadratic_form,
        stages=lambda: stages_of(inner) + stages_of(outer),
    )


def composed_kernel(outer: Heuristic, inner: Heuristic) -> MemberKernel:
    """The outer kernel, after selection: one member is selected whatever its fitness."""
    if inner.rhs_algebra.selection is None:
        return MemberKernel()
    kernel = outer.rhs_kernel
    return MemberKernel(kernel.matrix, kernel.logs)


def composed_strings(outer: Heuristic, inner: Heuristic, namer: Heuristic) -> StringForms:
    """The forms on strings that both have, where they can be joined."""

    def breeding() -> Breeding | None:
        second, first = outer.rhs_strings.breeding(), inner.rhs_strings.breeding()
        return None if second is None or first is None else first.then(second)

    def closed_form(partition: Partition) -> ClosedForm | None:
        first = inner.rhs_strings.closed_form(partition)
        second = outer.rhs_strings.closed_form(partition)
        if first is None or second is None or not (first.invariant or second.compatible):
            return None
        if type(first.partition) is not type(second.partition):
            return None
        selects = inner.rhs_algebra.selection is not None
        compatible = BY_STAGES if first.compatible and second.compatible else None
        invariant = first.invariant if first.invariant and second.invariant else None
        if selects and first.compatible and first.invariant:
            compatible, invariant = second.compatible, second.invariant  # its witnesses are tied
        return (first if namer is inner else second)._replace(
            build=lambda: second.build() @ first.build(),
            compatible=compatible,
            invariant=invariant,
            single=second.single and selects,
            note=first.note or second.note,
        )

    return StringForms(breeding, closed_form=closed_form)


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
