"""Reading a population of known size r, given as counts or as a lattice point's proportions."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rhs_fast._core.vectors import as_weights
from rhs_fast._util.memory import require_memory
from rhs_fast._util.types import Floats, Ints


def as_counts(population: ArrayLike, n: int, r: int, name: str) -> Ints:
    """Rows of int64 counts that sum to r.

    A vertex written in floats, such as [1.0, 0.0], is proportions; in integers it is counts.
    """
    weights = as_weights(population, n, name)
    given, totals = np.asarray(population), _totals(weights)
    copies = 1 if given.dtype.kind in "biu" else 4
    require_memory(copies * weights.nbytes, name, "take fewer populations at a time")
    if given.dtype.kind == "O" and (weights != np.rint(weights)).any():
        given = weights
    if given.dtype.kind == "f":
        slack = min(1e-6 * r, 1e-3) + 2 * r * float(np.finfo(given.dtype).eps)
        exact = weights * np.where(totals < 1.5, r / totals, 1)
        given = np.rint(exact)
        totals = _totals(given)
        if (np.abs(exact - given) > slack).any():
            raise ValueError(
                f"{name} is not a population of {r} members: its proportions must be multiples of "
                f"1/{r}. Lattice(n, r).nearest(p) rounds p, and drawn_from(p) starts from a sample"
            )
    _require_size(given, totals, True, r, name)
    return np.ascontiguousarray(given, dtype=np.int64)


def as_point(population: ArrayLike, n: int, r: int, name: str) -> Floats:
    """Any points of the simplex, normalised. Counts must sum to r."""
    weights = as_weights(population, n, name)
    totals = _totals(weights)
    _require_size(population, totals, totals > 1.5, r, name)
    require_memory(weights.nbytes, name, "take fewer populations at a time")
    return weights / totals


def _totals(weights: Floats) -> Floats:
    short_rows = weights.ndim > 1 and weights.shape[-1] < 128  # where `sum` is several times slower
    return (np.einsum("...j->...", weights) if short_rows else weights.sum(axis=-1))[..., None]


def _require_size(counts: Any, totals: Floats, are_counts: Any, r: int, name: str) -> None:
    if (totals >= 2**53).any():
        totals = np.frompyfunc(int, 1, 1)(counts).sum(axis=-1, keepdims=True)
    wrong = totals[are_counts & (totals != r)]
    if wrong.size:
        raise ValueError(f"the counts of {name} sum to {int(wrong[0])}, not to r = {r}")
