"""Heuristics that move each member alone: G(x) = Pᵀx, for a stochastic matrix P (row = from).

P is held in sorted, compressed rows with an entry for every possible move, so that a stored zero
is a chance that underflowed.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from rhs_fast._core.steps.step import Step
from rhs_fast._util.memory import fits, require_memory
from rhs_fast._util.types import Bools, Floats
from rhs_fast.heuristics.base import Heuristic
from rhs_fast.heuristics.capabilities import (
    Algebra,
    MemberKernel,
)
from rhs_fast.heuristics.linear import HEADROOM
from rhs_fast.populations.types import require_homogeneous

if TYPE_CHECKING:
    from scipy.sparse import csr_array

TINY = 1e-300  # a chance below this may have lost its relative accuracy
ALWAYS_DENSE = 2048  # `matrix()` is an array up to this order


def compressed(
    data: Floats, indices: np.ndarray, indptr: np.ndarray, columns: int | None = None
) -> csr_array:
    """SciPy's compressed rows, square by default, with the narrowest indices that serve."""
    from scipy.sparse import csr_array

    kind, rows = np.int32 if indptr[-1] < 2**31 else np.int64, len(indptr) - 1
    parts = data, indices.astype(kind, copy=False), indptr.astype(kind, copy=False)
    return csr_array(parts, shape=(rows, columns or rows))


def from_dense(values: Floats, support: Bools) -> csr_array:
    """The entries of a matrix where `support` is true."""
    rows, width = values.shape
    columns = np.broadcast_to(np.arange(width, dtype=np.int32), values.shape)
    if support.all():
        return compressed(values.ravel(), columns.ravel(), width * np.arange(rows + 1), width)
    indptr = np.append(0, np.count_nonzero(support, axis=1).cumsum())
    return compressed(values[support], columns[support], indptr, width)


def pattern(rows: csr_array) -> csr_array:
    """Ones at the stored entries."""
    return compressed(np.ones(rows.nnz), rows.indices, rows.indptr, rows.shape[1])


def product(a: csr_array, b: csr_array) -> csr_array:
    """a @ b, keeping the entries that underflow."""
    both = a @ b + 1j * (pattern(a) @ pattern(b))
    both.sort_indices()
    return compressed(both.data.real.copy(), both.indices, both.indptr, b.shape[1])


class Stochastic(Heuristic):
    """G(x) = Pᵀx. A subclass defines `_transitions`."""

    def __reduce__(self) -> tuple[Any, ...]:
        blank, arguments, state = super().__reduce__()
        return blank, arguments, {name: value for name, value in state.items() if name != "_rows"}

    def _transitions(self) -> csr_array:
        raise NotImplementedError

    @cached_property
    def _rows(self) -> csr_array:
        return self._transitions()

    def _rows_at(self, t: int | None) -> csr_array:
        return self._rows

    def matrix(self) -> Any:
        """A = Pᵀ, so column = from. It is sparse if it is large and mostly zeros."""
        require_homogeneous(self, "matrix()")
        if self.n > ALWAYS_DENSE and 4 * self._rows.nnz < self.n**2:
            require_memory(16 * self._rows.nnz, "the entries of A", "call G, which needs none")
            return self._rows.T.tocsr()
        require_memory(8 * self.n**2, f"A, of order {self.n:,},", "call G, which needs none")
        return self._rows.toarray().T

    def rhs_compile(self) -> Step | None:
        from rhs_fast._core.steps.forms import DenseStep  # these two import SciPy, which is slow
        from rhs_fast._core.steps.lumping import RowsStep

        is_sparse = self.n > 32 and 2 * np.count_nonzero(self._rows.data) < self.n**2
        if is_sparse or not fits(16 * self.n**2):
            return RowsStep(self._rows)
        return DenseStep(np.ldexp(self.matrix(), HEADROOM, order="C"))

    def rhs_support(self, counts: np.ndarray, t: int | None = None) -> Bools:
        from scipy.sparse import csr_array

        present = csr_array(counts.reshape(-1, self.n) > 0)
        reached = pattern(present) @ pattern(self._rows_at(t))
        return reached.astype(bool).toarray().reshape(counts.shape)

    @property
    def rhs_algebra(self) -> Algebra:
        return Algebra(not self.time_dependent, lambda: True, lambda: np.ones(self.n))

    @property
    def rhs_kernel(self) -> MemberKernel:
        return MemberKernel(self._rows_at)


class GivenStochastic(Stochastic):
    """A given P. `logs` may know the logarithms of its entries where those underflow."""

    def __init__(self, rows: csr_array, logs: Callable[[], Floats | None] | None = None) -> None:
        super().__init__(rows.shape[0])
        self._given, self._logs = rows, logs

    def _transitions(self) -> csr_array:
        return self._given

    @property
    def rhs_kernel(self) -> MemberKernel:
        return MemberKernel(self._rows_at, lambda t: None if self._logs is None else self._logs())
