"""Heuristics of the form G(x) = Ax / 1ᵀAx (§3.3), whose flow is the power method."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from rhs_fast._core.steps.step import Step
from rhs_fast._util.checks import finite_array, frozen
from rhs_fast._util.types import Bools, Floats
from rhs_fast.heuristics.base import Heuristic
from rhs_fast.heuristics.capabilities import (
    Algebra,
    MemberKernel,
)
from rhs_fast.heuristics.differential import Differential
from rhs_fast.heuristics.genetic.operators.common import with_headroom
from rhs_fast.landscapes.landscape import Landscape

if TYPE_CHECKING:
    from scipy.sparse import csr_array

HEADROOM = 600  # leaves room for the square of the largest counts
_UNDEFINED = "G is 0/0 at this population: none of its members leaves offspring"


class Linear(Heuristic):
    """The heuristic G(x) = Ax / 1ᵀAx.

    Parameters
    ----------
    A : array_like, sparse matrix or LinearOperator
        Square and non-negative. Column j weighs the offspring of type j.
    orientation : {"columns", "rows"}, optional
        Whether the columns of A are the types moved from, or its rows, as in a Markov chain's
        transition matrix. The default is columns, but a matrix whose rows sum to 1 and whose
        columns do not must say.
    landscape : Landscape, optional
        The types' names and fitness.

    Raises
    ------
    ValueError
        If A is invalid or could run either way. G raises it where Ax is zero.

    Examples
    --------
    >>> import rhs_fast as rhs
    >>> rhs.Linear([[0.75, 0.25], [0.5, 0.5]], orientation="rows")([1, 0])
    array([0.75, 0.25])
    """

    batched = True

    def __init__(
        self,
        A: Any,
        *,
        orientation: Literal["columns", "rows"] | None = None,
        landscape: Landscape | None = None,
    ) -> None:
        if not isinstance(orientation, str | None) or orientation not in (None, "columns", "rows"):
            raise ValueError(f'orientation must be "columns" or "rows", not {orientation!r}')
        self._is_sparse = hasattr(A, "tocsr")
        self._is_operator = hasattr(A, "matvec")
        if self._is_sparse:
            from scipy.sparse import csr_array

            A = csr_array(A, copy=True)
            A.sum_duplicates()
            A.data = finite_array(A.data, "the stored entries of A", least=0).copy()
            A.eliminate_zeros()
        elif not self._is_operator:
            A = finite_array(A, "A", ndim=2, least=0)
        if len(A.shape) != 2 or A.shape[0] != A.shape[1]:
            raise ValueError(f"A must be square, not of shape {A.shape}")
        super().__init__(A.shape[0], landscape=landscape)
        if orientation is None and _only_rows_sum_to_one(A):
            raise ValueError(
                "the rows of A sum to 1 and its columns do not, so which way does it run? Give "
                'orientation="rows" if row j is the law of the move from j, or '
                'orientation="columns" for G(x) = Ax / 1ᵀAx'
            )
        if orientation == "rows":
            A = A.T if self._is_operator else A.T.tocsr() if self._is_sparse else A.T.copy()
        self._A = A
        self._smooth = None if self._is_operator else bool((A > 0).sum(axis=0).all())

    def matrix(self) -> Any:
        """A, of the kind that was given, with column = from."""
        if self._is_operator:
            return self._A
        return self._A.copy() if self._is_sparse else frozen(self._A)

    def apply(self, p: Floats, **time: Any) -> Floats:
        """Ax / 1ᵀAx for each row x."""
        return _ratio(self._A, p)[0]

    def rhs_compile(self) -> Step | None:
        from rhs_fast._core.steps.forms import DenseStep  # these two import SciPy, which is slow
        from rhs_fast._core.steps.lumping import RowsStep

        if self._is_operator:
            return None
        if self._is_sparse and (self.n > 64 or self.n**2 > 8 * self._A.nnz):  # indexing pays
            scaled = self._A.T.tocsr(copy=True)
            scaled.data = with_headroom(scaled.data, HEADROOM)
            return RowsStep(scaled, 1)
        A = with_headroom(self._A.toarray() if self._is_sparse else self._A, HEADROOM)
        return DenseStep(A)

    def rhs_linearize(self, p: Floats, t: int | None = None) -> Differential:
        return _OperatorDifferential(self._A, p) if self._is_operator else super().rhs_linearize(p)

    def rhs_support(self, counts: np.ndarray, t: int | None = None) -> Bools:
        if self._is_operator:
            return super().rhs_support(counts, t)
        support = _on_rows((self._A > 0).astype(np.float32), (counts > 0).astype(np.float32)) > 0
        if not support.any(axis=-1).all():
            raise ValueError(_UNDEFINED)
        return support

    @property
    def rhs_algebra(self) -> Algebra:
        return Algebra(True, lambda: self._smooth, self._linear_weights)

    @property
    def rhs_kernel(self) -> MemberKernel:
        return MemberKernel(lambda t: self._steps) if self._is_sparse else MemberKernel()

    def _linear_weights(self) -> Floats | None:
        return self._summable().sum(axis=0) if self._smooth else None

    def _summable(self) -> Any:
        """A, scaled down if its sums could overflow."""
        return self._A * 2.0**-64 if self._A.max() > 2.0**950 else self._A

    @cached_property
    def _steps(self) -> csr_array:
        if not self._smooth:
            raise ValueError(_UNDEFINED)
        rows = self._summable().T.tocsr()
        rows.data = rows.data / np.repeat(rows.sum(axis=1), np.diff(rows.indptr))
        return rows


def _only_rows_sum_to_one(A: Any) -> bool:
    """Whether A looks like a transition matrix by rows, even one printed to two decimals."""
    n = A.shape[0]
    with np.errstate(over="ignore"):
        by_rows = np.abs(_on_rows(A, np.ones(n)) - 1).max()
        printed = by_rows <= 0.051 and by_rows <= 1.01 * n * _rounding_of_entries(A)
        if not (by_rows <= 0.011 or printed):
            return False
        if hasattr(A, "matvec"):  # it may have no transpose, so its columns are weighed together
            x = np.random.default_rng(0).random(n)
            by_columns = abs(_on_rows(A, x).sum() - x.sum()) / np.sqrt(n)
        else:
            by_columns = np.abs(A.sum(axis=0) - 1).max()
    return bool(
        by_columns > (2 if printed else 10) * by_rows + 4 * np.sqrt(n) * np.finfo(float).eps
    )


def _rounding_of_entries(A: Any) -> float:
    """The most that printing changed an entry, if all have two to four decimals; or else 0."""
    if hasattr(A, "matvec"):
        return 0
    entries = A.data if hasattr(A, "tocsr") else A.ravel()
    parts = np.array_split(entries, 1 + len(entries) // 65536)
    for digits in (2, 3, 4):
        if all((part.round(digits) == part).all() for part in parts):
            return 0.5 / 10**digits
    return 0


def _on_rows(A: Any, x: np.ndarray) -> Floats:
    return np.asarray(A @ x.reshape(-1, x.shape[-1]).T).T.reshape(x.shape)


def _ratio(A: Any, p: Floats) -> tuple[Floats, Floats]:
    image = finite_array(_on_rows(A, p), "Ax", least=0)
    total = image.sum(axis=-1, keepdims=True)
    if not total.all():
        raise ValueError(_UNDEFINED)
    return image / total, total


class _OperatorDifferential:
    """The quotient rule, for an A that is known only by its products."""

    def __init__(self, A: Any, p: Floats) -> None:
        self._A = A
        self.value, self._total = _ratio(A, p)

    def jvp(self, v: ArrayLike) -> Floats:
        """J v."""
        change = _on_rows(self._A, np.asarray(v))
        return (change - self.value * change.sum(axis=-1, keepdims=True)) / self._total

    def vjp(self, u: ArrayLike) -> Floats:
        """Jᵀ u."""
        along = np.sum(self.value * np.asarray(u), axis=-1, keepdims=True)
        return _on_rows(self._A.T, u - along) / self._total
