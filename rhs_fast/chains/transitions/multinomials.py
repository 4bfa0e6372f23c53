"""Multinomial laws over a lattice: each row g of an array gives the law of r draws from g."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from rhs_fast._core.chains import assembly, extended_rows
from rhs_fast._util.checks import frozen
from rhs_fast._util.memory import require_memory
from rhs_fast._util.types import Floats, Ints
from rhs_fast.chains import deadline
from rhs_fast.chains.numbers import ExtendedFloat, Numbers
from rhs_fast.chains.settings import alternatives
from rhs_fast.populations.lattice import Lattice

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_CHUNK = 1 << 21  # extended entries in memory at a time
_RUN = 30  # entries that are sifted in the time that a walk takes to begin a run


@lru_cache(maxsize=4)
def coefficients(lattice: Lattice) -> Floats:
    """r! / ∏ q_j! for each state, for r up to 170."""
    size = 24 * min(lattice.n, lattice.r) * lattice.size
    require_memory(
        size, f"the coefficients of {lattice.size_text} states", alternatives(lattice.n, lattice.r)
    )
    factorials = np.array([math.factorial(k) for k in range(lattice.r + 1)], dtype=float)
    return frozen(factorials[-1] / factorials[_places(lattice) % (lattice.r + 1)].prod(axis=1))


@lru_cache(maxsize=2)
def _places(lattice: Lattice) -> Ints:
    """Each state as min(n, r) numbers t·(r + 1) + k: it has k members of type t."""
    n, r = lattice.n, lattice.r
    if n <= r:
        return frozen(lattice.states() + (r + 1) * np.arange(n))
    members = lattice.members()
    copies = np.ones_like(members)
    for i in range(1, r):  # the last member of a type counts them all
        repeated = members[:, i] == members[:, i - 1]
        copies[:, i] += repeated * copies[:, i - 1]
        copies[repeated, i - 1] = 0
    return frozen(members * (r + 1) + copies)


def has_monomials(lattice: Lattice) -> bool:
    """Whether the multinomial coefficients are small enough. Past that, rows are narrow instead."""
    n, r = lattice.n, lattice.r
    return n > 2 and 1 < r <= 170 and r * math.log2(n) <= 300


def _helpful_coefficients(lattice: Lattice) -> Floats | None:
    return coefficients(lattice) if has_monomials(lattice) else None


def dense(g: Floats, lattice: Lattice, out: Floats, workers: int) -> None:
    """Write whole rows."""
    assembly.dense(g, lattice.r, lattice.size, _helpful_coefficients(lattice), out, workers)


def fill(
    g: Floats, lattice: Lattice, columns: Ints, lo: Ints, hi: Ints, out: Numbers, workers: int
) -> None:
    """Write entries lo[i] <= j < hi[i] of the ascending columns into zeros of either kind."""
    if not isinstance(out, ExtendedFloat):
        helpful = _helpful_coefficients(lattice)
        assembly.dense(g, lattice.r, lattice.size, helpful, out, workers, columns, lo, hi)
    elif lattice.n == 2:
        extended_rows.binomials(g, lattice.r, columns, lo, hi, out, workers)
    else:
        extended_rows.monomials(g, lattice.r, _places(lattice)[columns], lo, hi, out, workers)


def extended_block(g: Floats, lattice: Lattice, columns: Ints, workers: int) -> ExtendedFloat:
    """All the entries in those columns."""
    deadline.check()
    out = ExtendedFloat.zeros((len(g), len(columns)))
    lo = np.zeros(len(g), np.int64)
    fill(g, lattice, columns, lo, lo + len(columns), out, workers)
    return out


def law_of_draws(p: Floats, logs: Floats, lattice: Lattice) -> ExtendedFloat:
    """The law of r draws from p, whose logarithms are known even where p itself underflows."""
    lost = (p < 1e-300) & (logs > -np.inf)
    if lattice.r == 1:
        law = ExtendedFloat.of(p[::-1])
        law[lost[::-1]] = ExtendedFloat.exp(logs[lost][::-1])
        return law
    law = extended_block(np.array(p, ndmin=2), lattice, np.arange(lattice.size), 1)[0]
    if lost.any():
        from scipy.special import gammaln

        types, copies = np.divmod(_places(lattice), lattice.r + 1)
        present = np.where(copies > 0, logs[types], 0)
        rare = (lost[types] & (copies > 0)).any(axis=1) & (present > -np.inf).all(axis=1)
        terms = copies[rare] * present[rare] - gammaln(copies[rare] + 1)
        law[rare] = ExtendedFloat.exp(gammaln(lattice.r + 1) + terms.sum(axis=1))
    return law


def extended_sums(g: Floats, lattice: Lattice, columns: Ints, workers: int) -> ExtendedFloat:
    """Each row's sum over those columns."""
    sums = ExtendedFloat.zeros(len(g))
    if lattice.n == 2:
        lo = np.zeros(len(g), np.int64)
        extended_rows.binomials(g, lattice.r, columns, lo, lo + len(columns), sums, workers)
        return sums
    step, ones = max(1, _CHUNK // len(columns)), np.ones(len(columns))
    for first in range(0, len(g), step):
        rows = slice(first, first + step)
        sums[rows] = extended_block(g[rows], lattice, columns, workers) @ ones
    return sums


def extended_mixture(
    weights: ExtendedFloat, g: Floats, lattice: Lattice, columns: Ints, workers: int
) -> ExtendedFloat:
    """Σ weights[i] · row i, in those columns."""
    used = np.flatnonzero(weights.mantissa)
    total, step = ExtendedFloat.zeros(len(columns)), max(1, _CHUNK // len(columns))
    for first in range(0, len(used), step):
        rows = used[first : first + step]
        total += weights[rows] @ extended_block(g[rows], lattice, columns, workers)
    return total


def sparse(g: Floats, lattice: Lattice, tol: float, workers: int) -> csr_array:
    """The rows in CSR form, each less at most `tol` of its mass."""
    from scipy.sparse import csr_array

    n, r, size = lattice.n, lattice.r, lattice.size
    # What is dropped is single entries below the cutoff. It is also two binomial tails for each
    # way of counting the first types, and a tail is a bounded multiple of its first term.
    tails = 2 * math.comb(n + r - 1, r + 1) * (2 + 0.7 * math.sqrt(r))
    cutoff = tol / max(1, min(size, tails))
    what, instead = f"a sparse Q of {size:,} states", "raise tol, or use operator()"
    kept = size
    if len(g) > 256:
        sample = g[:: len(g) // (256 if len(g) > 16384 else 16)].copy()
        kept = assembly.count(sample, r, size, None, cutoff, 1).mean()
        require_memory(10 * len(g) * kept, what, instead)
    # A walk pays for each run of about 1 + r / n entries, and sifting for each entry of the row.
    sifts = has_monomials(lattice) and _RUN * kept > size * (1 + r / n)
    rows = g, r, size, coefficients(lattice) if sifts else None, cutoff
    offsets = np.zeros(len(g) + 1, np.int64)
    assembly.count(*rows, workers).cumsum(out=offsets[1:])
    kind = np.dtype(np.int32 if max(offsets[-1], size) < 2**31 else np.int64)
    require_memory((8 + kind.itemsize) * offsets[-1], what, instead)
    values, indices = np.empty(offsets[-1]), np.empty(offsets[-1], kind)
    assembly.store(*rows, offsets, values, indices, workers)
    matrix = csr_array((values, indices, offsets.astype(kind)), shape=(len(g), size))
    matrix.has_canonical_format = True
    return matrix
