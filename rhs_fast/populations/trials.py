"""Trial calls of a user's G. They can show that it is not what it claims, never that it is."""

from collections.abc import Callable

import numpy as np

from rhs_fast._util.checks import beyond_rounding
from rhs_fast._util.types import Floats

_REPEATS = 8


def interior_points(count: int, n: int) -> Floats:
    """Distinct populations in which every type is present, the same ones each time."""
    points = 0.05 + np.random.default_rng(0).random((count, n))
    return points / points.sum(axis=1, keepdims=True)


def is_random(evaluate: Callable[[Floats], Floats], points: Floats) -> bool:
    """Whether repeated calls on these populations disagree."""
    first = evaluate(points)
    return any(beyond_rounding(first, evaluate(points)).any() for _ in range(_REPEATS))


def require_row_by_row(evaluate: Callable[[Floats], Floats], n: int) -> None:
    """Raise ValueError if a batched G mixes its rows, as one written for a single vector does."""
    advice = "If it is written for one population, set batched=False"
    points = interior_points(3 + (n == 3), n)
    try:
        together = evaluate(points)
    except ValueError as error:
        error.add_note(f"The heuristic was called on {len(points)} populations at once. {advice}.")
        raise
    alone = np.vstack([evaluate(point[None]) for point in points])
    # Single precision rounds by the shape of the batch.
    if np.abs(together - alone).max() > 1e-5 * alone.max() and not is_random(evaluate, points):
        raise ValueError(
            "the heuristic is batched, but its result for a population depends on the others in "
            f"the batch. {advice}"
        )
