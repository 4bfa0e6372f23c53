"""Reading a population of known size r, given as counts or as a lattice point's proportions."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rhs_fast._core.runtime.vectors import as_weights
from rhs_fast._util.memory import require_memory
from rhs_fast._util.types import Floats, Ints


def as_counts(population: ArrayLike, n: int, r: int, name: str) -> Ints:
    """Rows of int64 counts that sum to r.

    A vertex written in floats, such as [1.0, 0.0], is proportions; in integers it is counts.
    """
    if isinstance(population, np.ndarray) and _are_counts(population, n, r):
        return population
    weights, given = as_weights(population, n, name), np.asarray(population)
    copies = 1 if given.dtype.kind in "biu" else 4
    require_memory(copies * weights.nbytes, name, "take fewer populations at a time")
    if given.dtype.kind == "O" and (weights != np.rint(weights)).any():
        given = weights
    if given.dtype.kind == "f":
        slack = min(1e-6 * r, 1e-3) + 2 * r * float(np.finfo(given.dtype).eps)
        totals = weights.sum(axis=-1, keepdims=True)
        exact = weights * np.where(totals < 1.5, r / totals, 1)
        given = weights = np.rint(exact)
        if (np.abs(exact - given) > slack).any():
            raise ValueError(
                f"{name} is not a population of {r} members: its proportions must be multiples of "
                f"1/{r}. Lattice(n, r).nearest(p) rounds p, and drawn_from(p) starts from a sample"
            )
    _require_size(given, weights, 0, r, name)
    return np.array(given, np.int64, order="C")


def as_point(population: ArrayLike, n: int, r: int, name: str) -> Floats:
    """Any points of the simplex, checked but not normalised. Counts must sum to r."""
    weights = as_weights(population, n, name)
    _require_size(population, weights, 1.5, r, name)
    return weights


def _are_counts(rows: np.ndarray, n: int, r: int) -> bool:
    """Whether the rows need no conversion, which takes longer than the law of a large batch."""
    is_plain = type(rows) is np.ndarray and rows.flags.c_contiguous and rows.flags.aligned
    if not (is_plain and rows.dtype == np.int64 and rows.shape[-1:] == (n,) and n * r < 2**63):
        return False
    in_range = rows.view(np.uint64).max(initial=0) <= r  # so no sum overflows
    return bool(in_range and (np.einsum("...j->...", rows) == r).all())


def _require_size(counts: Any, weights: Floats, least: float, r: int, name: str) -> None:
    """Each row that sums to `least` or more must sum to r exactly."""
    totals = weights.sum(axis=-1, keepdims=True)
    counted = totals >= least
    if (totals >= 2**53).any():
        totals = np.frompyfunc(int, 1, 1)(counts).sum(axis=-1, keepdims=True)
    wrong = totals[counted & (totals != r)]
    if wrong.size:
        raise ValueError(f"the counts of {name} sum to {int(wrong[0])}, not to r = {r}")
