"""Q for any heuristic: row p is the law of r independent draws from G(p) (Thm 1)."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from rhs_fast._core.law import log_multinomial
from rhs_fast._util.memory import require_memory
from rhs_fast._util.types import Bools, Floats, Ints
from rhs_fast.chains import band, multinomials
from rhs_fast.chains.products import Products, product_seconds
from rhs_fast.chains.settings import CALL, INSTEAD, STREAM, Settings
from rhs_fast.chains.structure import Structure, from_supports
from rhs_fast.chains.transitions import SMALLEST, UNDERFLOWED, Transitions
from rhs_fast.chains.wide import Numbers, Wide
from rhs_fast.heuristics.base import Heuristic
from rhs_fast.populations.lattice import Lattice

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_CHUNK = 1 << 20  # counts in memory at a time
_STORED = 400  # states up to which a stored Q gives the quickest products


def table_bytes(lattice: Lattice) -> float:
    """The memory that G at every state takes, with a working copy."""
    return 20.0 * lattice.size * lattice.n


class Draws(Transitions):
    """The step from the populations of `lattice` to those of `following`, at generation t.

    Only `left` allows the two lattices to differ.
    """

    def __init__(
        self,
        G: Heuristic,
        lattice: Lattice,
        t: int | None,
        settings: Settings,
        following: Lattice | None = None,
    ) -> None:
        self.lattice, self.size, self.settings = lattice, lattice.size, settings
        self.following = lattice if following is None else following
        self.truncates = lattice.n == 2
        require_memory(table_bytes(lattice), f"G at each of {lattice.size_text} states", INSTEAD)
        self.g = np.empty((self.size, lattice.n))
        step = max(1, _CHUNK // lattice.n)
        for first in range(0, self.size, step):
            counts = lattice.states(first, min(first + step, self.size))
            g = self.g[first : first + step]
            g[...] = G._evaluate(counts.astype(np.float64), t)
            suspects = np.flatnonzero(g.min(axis=1) < UNDERFLOWED)
            if len(suspects):
                lost = (g[suspects] < UNDERFLOWED) & G._support(counts[suspects], t)
                if lost.any():
                    g[suspects] = np.maximum(g[suspects], SMALLEST * lost)
                    self.leak = UNDERFLOWED * self.following.r

    @cached_property
    def structure(self) -> Structure:
        if self.g.all():
            return Structure(self.size)
        present = self.lattice.states(dtype=np.min_scalar_type(self.lattice.r)) > 0
        return from_supports(present, self.g > 0, self.lattice.r)

    def envelope(self, states: Ints) -> tuple[Ints, Ints]:
        n, r, size = self.lattice.n, self.lattice.r, len(states)
        if self.truncates:
            return band.first_guess(self.g[states], r, states)
        if self.structure.graph is None:
            return np.zeros(size, np.int64), np.full(size, size)
        # The first and last successors are all of the last possible type, or all of the first.
        possible = (self.g > 0)[states]
        vertices = (
            np.arange(n)[::-1] if r == 1 else self.lattice.rank(r * np.eye(n, dtype=np.int64))
        )
        lo = np.searchsorted(states, vertices[n - 1 - possible[:, ::-1].argmax(axis=1)])
        hi = np.searchsorted(states, vertices[possible.argmax(axis=1)], side="right")
        return np.minimum(lo, np.arange(size)), np.maximum(hi, np.arange(size) + 1)

    def fill(self, rows: Ints, columns: Ints, lo: Ints, hi: Ints, out: Numbers) -> None:
        require_memory(8 * len(rows) * self.lattice.n, "G at the states to be solved", INSTEAD)
        multinomials.fill(self.g[rows], self.lattice, columns, lo, hi, out, self.settings.workers)

    def mass(self, states: Ints, into: Bools) -> Wide:
        columns, masses = np.flatnonzero(into), Wide.zeros(len(states))
        if not len(columns):
            return masses
        if not self.truncates and 30 * len(columns) > self.size > _STORED:
            masses = Wide.of(self.right(into.astype(float))[states])
        small = np.flatnonzero(masses.exponent < -600)
        masses[small] = multinomials.wide_sums(
            self.g[states[small]], self.lattice, columns, self.settings.workers
        )
        return masses

    def flux(self, x: Wide, columns: Ints) -> Wide:
        flows, total = Wide.zeros(len(columns)), x.sum()
        if 100 * len(columns) > self.size > _STORED:
            flows = Wide.of(self.left((x / total).floats())[columns])
        small = flows.exponent < -600
        if small.any():
            workers = self.settings.workers
            flows[small] = multinomials.wide_mixture(
                x / total, self.g, self.lattice, columns[small], workers
            )
        return flows * total

    def diagonal(self, states: Ints) -> Floats:
        return np.exp(log_multinomial(self.lattice.unrank(states), self.g[states], self.lattice.r))

    def dense(self, out: Floats) -> None:
        multinomials.dense(self.g, self.following, out, self.settings.workers)

    def sparse(self, tol: float) -> csr_array:
        return multinomials.sparse(self.g, self.lattice, tol, self.settings.workers)

    @property
    def product_seconds(self) -> float:
        if self._is_stored:
            return CALL + STREAM * self.size**2 / 2
        return product_seconds(self.lattice, self.settings)

    @property
    def wide_product_seconds(self) -> float:
        return 30 * CALL + 20 * STREAM * self.size * self.following.size

    def left(self, x: Numbers) -> Numbers:
        if isinstance(x, Wide):
            columns = np.arange(self.following.size)
            return multinomials.wide_mixture(
                x, self.g, self.following, columns, self.settings.workers
            )
        return x @ self._matrix if self._is_stored else self.products.left(x)

    def right(self, v: Floats) -> Floats:
        return self._matrix @ v if self._is_stored else self.products.right(v)

    @cached_property
    def products(self) -> Products:
        """Products that never store Q."""
        return Products(self.g, self.following, self.settings)

    @property
    def _is_stored(self) -> bool:
        """For one member, g is Q already."""
        small = max(self.size, self.following.size) <= _STORED and self.settings.executor is None
        return small or self.following.r == 1

    @cached_property
    def _matrix(self) -> Floats:
        out = np.empty((self.size, self.following.size))
        self.dense(out)
        return out
