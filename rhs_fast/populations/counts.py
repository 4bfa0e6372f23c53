"""Reading a population of known size r, given as counts or as a lattice point's proportions."""

import numpy as np
from numpy.typing import ArrayLike

from rhs_fast._core.vectors import as_proportions, as_weights
from rhs_fast._util.types import Floats, Ints


def as_counts(population: ArrayLike, n: int, r: int, name: str) -> Ints:
    """Rows of int64 counts that sum to r.

    A vertex written in floats, such as [1.0, 0.0], is proportions; in integers it is counts.
    """
    weights = as_weights(population, n, name)
    given = np.asarray(population)
    if given.dtype.kind == "f":
        totals = weights.sum(axis=-1, keepdims=True)
        exact = np.where(totals < 1.5, weights / totals * r, weights)
        given = np.rint(exact)
        slack = min(1e-6 * r, 1e-3) + 2 * r * float(np.finfo(np.asarray(population).dtype).eps)
        if (np.abs(exact - given) > slack).any():
            raise ValueError(
                f"{name} is not a population of {r} members: its proportions must be multiples of "
                f"1/{r}. Lattice(n, r).nearest(p) rounds p, and drawn_from(p) starts from a sample"
            )
    elif given.dtype.kind == "O" and (weights != np.rint(weights)).any():
        return as_counts(weights, n, r, name)
    _require_size(given, weights, r, name)
    return np.ascontiguousarray(given, dtype=np.int64)


def as_point(population: ArrayLike, n: int, r: int, name: str) -> Floats:
    """Any points of the simplex, normalised. Counts must sum to r."""
    weights = as_weights(population, n, name)
    are_counts = weights.sum(axis=-1) > 1.5
    if are_counts.any():
        _require_size(np.asarray(population)[are_counts], weights[are_counts], r, name)
    return as_proportions(weights)


def _require_size(counts: np.ndarray, weights: Floats, r: int, name: str) -> None:
    if weights.size and max(r, weights.sum(axis=-1).max()) > 2**53:
        totals = np.frompyfunc(int, 1, 1)(counts).sum(axis=-1, keepdims=True)
    else:
        totals = counts.sum(axis=-1, keepdims=True, dtype=np.float64)
    wrong = totals[totals != r]
    if wrong.size:
        raise ValueError(f"the counts of {name} sum to {int(wrong[0])}, not to r = {r}")
