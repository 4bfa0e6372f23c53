"""Flows that a symmetry holds on a saddle's stable manifold.

From the uniform population on a symmetric landscape, exact arithmetic keeps equal types equal, and
the flow may end at a saddle. Rounding breaks the tie, and picks a side that G itself does not.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from rhs_fast._util.errors import ConvergenceError
from rhs_fast._util.types import Floats, Ints
from rhs_fast.analysis.limit import limit
from rhs_fast.analysis.local import FLOOR, within_support
from rhs_fast.heuristics.base import Heuristic
from rhs_fast.heuristics.differential import Differential

_EQUAL = 2e-14


class Symmetrised(Heuristic):
    """G, with each class's share spread evenly over the class."""

    def __init__(self, G: Heuristic, labels: Ints) -> None:
        super().__init__(G.n)
        self._G, self._labels = G, labels

    def apply(self, p: Floats, **time: Any) -> Floats:
        """The class means of G(p)."""
        return _class_means(self._G._evaluate(p, None), self._labels)

    def _linearize(self, p: Floats, t: int | None = None) -> Differential:
        return _Levelled(within_support(self._G, p), self._labels)


class _Levelled:
    """The differential of `Symmetrised` at one population, one vector at a time."""

    def __init__(self, local: Differential, labels: Ints) -> None:
        self._local, self._labels = local, labels
        self.value = _class_means(local.value, labels)

    def push(self, v: Any) -> Floats:
        return _class_means(self._local.push(v), self._labels)

    def pull(self, u: Any) -> Floats:
        return self._local.pull(_class_means(u, self._labels))


def keeping_symmetry(G: Heuristic, start: Floats, end: Floats) -> Floats:
    """The limit from `start` in exact arithmetic, given `end`, the limit with rounding."""
    early = G.iterate(start, 8)  # ties that last this long are the only ones that can matter
    order = early.argsort()
    tied = np.flatnonzero(np.diff(early[order]) <= 100 * _EQUAL * early[order[1:]])
    if _agree(end[order[tied]], end[order[tied + 1]], 1e-6):
        return end
    labels = _lasting_ties(G, start)
    if labels is None or _agree(end, _class_means(end, labels), 1e-6):
        return end
    try:
        symmetric = limit(Symmetrised(G, labels), start)
    except ConvergenceError:
        return end
    return symmetric if _agree(symmetric, G._evaluate(symmetric, None), 1e-12) else end


def _lasting_ties(G: Heuristic, start: Floats) -> Ints | None:
    """The coarsest classes that are level in `start` and that G keeps level, if any has two."""
    labels = np.unique(start, return_inverse=True)[1]
    rng = np.random.default_rng(0)
    while (count := labels.max() + 1) < G.n:
        level = (rng.random(count) + 0.1)[labels]
        image = G._evaluate(level / level.sum(), None)
        order = np.lexsort((image, labels))
        values = image[order]
        breaks = (np.diff(labels[order]) > 0) | (np.diff(values) > _EQUAL * values[1:])
        if breaks.sum() + 1 == count:
            return labels
        labels[order] = np.concatenate([[0], breaks.cumsum()])
    return None


def _class_means(x: Floats, labels: Ints) -> Floats:
    return (np.bincount(labels, x) / np.bincount(labels))[labels]


def _agree(x: Floats, y: Floats, tolerance: float) -> bool:
    return bool((abs(x - y) <= tolerance * y + FLOOR).all())
