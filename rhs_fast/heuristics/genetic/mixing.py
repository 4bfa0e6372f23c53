"""The paper's own route to mixing (§3.3): 𝓜(x)_k = (σ_k x)ᵀ M σ_k x, at a cost of n³."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rhs_fast._util.checks import finite_array, frozen
from rhs_fast._util.interrupts import interruptibly
from rhs_fast._util.memory import require_memory
from rhs_fast._util.types import Bools, Floats, Ints
from rhs_fast.heuristics.base import Heuristic
from rhs_fast.heuristics.capabilities import (
    Algebra,
)
from rhs_fast.heuristics.differential import Differential, Jacobians
from rhs_fast.landscapes.landscape import Landscape
from rhs_fast.landscapes.strings import Cardinality

_ENTRIES_PER_BLOCK = 1 << 16


class Mixing(Heuristic):
    """The mixing scheme of an explicit matrix M, at a cost of n³.

    `Mixing(G.mixing_matrix()) @ G.select` is the SGA G, as the paper writes it (§3.3).

    Parameters
    ----------
    M : array_like, shape (n, n)
        M[i, j] is the chance that parents i and j have the child 0.
    cardinality : int or sequence of int
        The alphabet size of every locus, or of each.

    Raises
    ------
    ValueError
        If the children of some two parents do not have total probability 1.

    Examples
    --------
    >>> import rhs_fast as rhs
    >>> rhs.Mixing([[0.75, 0.5], [0.5, 0.25]])([1, 0])
    array([0.75, 0.25])
    """

    batched = True

    def __init__(self, M: ArrayLike, cardinality: Cardinality = 2) -> None:
        given = finite_array(M, "M", ndim=2, least=0, most=2)  # a skew part counts for nothing
        if given.shape[0] != given.shape[1]:
            raise ValueError(f"M must be square, not of shape {given.shape}")
        super().__init__(len(given))
        require_memory(40 * self.n**2, f"mixing by a matrix of order {self.n:,}", "use SGA")
        self.M = frozen((given + given.T) / 2)
        self.cardinality = Landscape(np.ones(self.n), cardinality).cardinality
        children = self.M[np.arange(self.n), self._translates].sum(axis=1)
        if np.abs(children - 1).max() > 1e-6:
            raise ValueError(
                "M is no mixing matrix for these alphabets: the children of parents 0 and "
                f"{np.abs(children - 1).argmax()} do not have total probability 1"
            )

    @cached_property
    def _translates(self) -> Ints:
        """Entry k, i is k ⊕ i, so row k of x[_translates] is σ_k x."""
        table = np.zeros((1, 1), np.int64)
        for size in self.cardinality:
            digit = np.add.outer(np.arange(size), np.arange(size)) % size
            table = (table[:, None, :, None] * size + digit[:, None, :]).reshape(
                len(table) * size, -1
            )
        return table

    def apply(self, p: Floats, **time: Any) -> Floats:
        rows = p.reshape(-1, self.n)
        children, block = np.empty_like(rows), 1 + _ENTRIES_PER_BLOCK // self.n**2
        for first in range(0, len(rows), block):
            shifted = rows[first : first + block, self._translates].reshape(-1, self.n)
            forms = np.einsum("ij,ij->i", interruptibly(np.matmul, shifted, self.M), shifted)
            children[first : first + block] = forms.reshape(-1, self.n)
        return children.reshape(p.shape)

    def rhs_linearize(self, p: Floats, t: int | None = None) -> Differential:
        value = self.rhs_evaluate(p, t)
        require_memory(32 * p.size * self.n, "the differential of mixing by a matrix", "use SGA")
        half = np.empty((*p.shape, self.n))
        products = interruptibly(np.matmul, p[..., self._translates], self.M)
        half[..., np.arange(self.n)[:, None], self._translates] = products
        return Jacobians(value, 2 * (half - value[..., None]))

    @property
    def rhs_algebra(self) -> Algebra:
        return Algebra(smoothness=lambda: True, quadratic_form=self._quadratic_form)

    def _quadratic_form(self) -> tuple[Floats, Floats]:
        require_memory(16 * self.n**3, "the quadratic form of G", "use fewer loci")
        back = self._translates.argsort(axis=1)  # entry k, i is i ⊖ k
        return np.ones(self.n), self.M[back[:, :, None], back[:, None, :]]

    def rhs_support(self, counts: np.ndarray, t: int | None = None) -> Bools:
        def possible(present: Bools) -> Bools:
            shifted = present[self._translates].astype(float)
            return ((shifted @ (self.M > 0)) * shifted).any(axis=1)

        return np.apply_along_axis(possible, -1, counts > 0)
