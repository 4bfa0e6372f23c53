"""Flows on quotients of long strings, where a class too rare for a double may yet take over."""

from __future__ import annotations

from itertools import islice

import numpy as np

from rhs_fast._util.errors import ConvergenceError
from rhs_fast._util.types import Floats, Ints
from rhs_fast.heuristics.base import Heuristic
from rhs_fast.quotients.long_flows import amplifies_underflow, log_orbit, orbit_blocks

_LOG_SMALLEST = -690.0
MOST_GENERATIONS = 30_000


def past_underflow(G: Heuristic, start: Floats) -> Floats:
    """A later point of the flow from `start`, from which doubles can follow it.

    Until then it is followed in logarithms. A class that is still too rare keeps a trace.
    """
    if not amplifies_underflow(G):
        return start
    before = np.full(G.n, -np.inf)
    for logs in islice(log_orbit(G, start), MOST_GENERATIONS):
        present = logs > -np.inf
        growth, hidden = logs[present] - before[present], logs[present] < _LOG_SMALLEST
        visible = not hidden.any() and np.isfinite(growth).all()
        if visible or ((growth[hidden] < 1e-9).all() and (abs(growth[~hidden]) < 1e-4).all()):
            return np.exp(np.maximum(logs, _LOG_SMALLEST)) * present
        before = logs.copy()
    raise ConvergenceError(
        f"the flow has not settled in {MOST_GENERATIONS:,} generations, and some classes are too "
        "rare for double precision, so it cannot be followed faster; iterate gives it at any time"
    )


def first_passages_in_range(
    G: Heuristic, start: Floats, end: Floats, deltas: Floats, most: int
) -> Ints:
    """When one such flow first comes within each delta of its end, or -1 if not in `most` steps."""
    times, t = np.where(np.linalg.norm(start - end) < deltas, 0, -1), 1
    chunks = orbit_blocks(G, start, most, 64)
    while (times < 0).any() and (chunk := next(chunks, None)) is not None:
        within = np.linalg.norm(chunk - end, axis=1) < deltas[:, None]
        times = np.where((times < 0) & within.any(axis=1), t + within.argmax(axis=1), times)
        t += len(chunk)
    return times
