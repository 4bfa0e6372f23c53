"""Basins of attraction: which limit the flow reaches from each of many starts (§4.2).

A few flows are followed to their end. Around each limit goes a trap, a ball that the flow is seen
to shrink, and every other flow is followed only until it is inside one.
"""

from __future__ import annotations

import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np

from rhs_fast._core.capture import capture
from rhs_fast._core.vectors import as_proportions
from rhs_fast._util.checks import whole
from rhs_fast._util.errors import ConvergenceError
from rhs_fast._util.memory import require_memory
from rhs_fast._util.streams import as_generator
from rhs_fast._util.types import Bools, Floats, Ints, Seed
from rhs_fast._util.waiting import in_parts
from rhs_fast.analysis.fixed import stable_points
from rhs_fast.analysis.local import homogeneous
from rhs_fast.analysis.perron import end_of_flow, is_primitive
from rhs_fast.analysis.point import FixedPoint, FixedPoints, same_point
from rhs_fast.heuristics.base import Heuristic

MOST_LIMITS = 1000
_SAMPLE = 4  # flows followed to their end in one round, at first
_PATIENCE = 1024  # generations, before flows are given up because those sampled have no limit


@dataclass(frozen=True, eq=False, repr=False)
class Basins:
    """Where the flow ends from each start. A finite population may well stay elsewhere.

    Attributes:
        points: the starts.
        labels: for each, an index into `fixed_points`, or -1 if its flow was not seen to settle.
        fixed_points: the limits that were reached.
    """

    points: Floats
    labels: Ints
    fixed_points: FixedPoints

    @property
    def sizes(self) -> Ints:
        """How many of the starts reach each fixed point."""
        return np.bincount(self.labels.ravel() + 1, minlength=len(self.fixed_points) + 1)[1:]

    @property
    def shares(self) -> Floats:
        """The part of the starts that reach each fixed point."""
        return self.sizes / max(self.labels.size, 1)

    @property
    def limits(self) -> Floats:
        """The limit from each start. Raises ConvergenceError if any has none."""
        if (self.labels < 0).any():
            raise ConvergenceError("some of the flows have no limit: their labels are -1")
        return self.fixed_points.points.reshape(-1, self.points.shape[-1]).take(self.labels, 0)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.labels, dtype=dtype, copy=copy)

    def __repr__(self) -> str:
        shares = np.array2string(self.shares, precision=4, threshold=12, suppress_small=True)
        lost = np.count_nonzero(self.labels < 0)
        unsettled = f", {lost:,} with no limit" if lost else ""
        return f"Basins({self.labels.size:,} starts, shares={shares}{unsettled})"


def basins(G: Heuristic, points: Any, *, rng: Seed = None, workers: int | None = None) -> Basins:
    """The limit of the flow from each of `points`: populations, or how many to draw uniformly."""
    homogeneous(G, "basins")
    generator = as_generator(rng)
    if isinstance(points, numbers.Real):
        count = whole(points, "points", 1)
        require_memory(24 * count * (G.n + 1), f"{count:,} starts", "take fewer at a time")
        points = np.empty((count, G.n))
        for part in in_parts(points):
            part[:] = generator.dirichlet(np.ones(G.n), len(part))
    starts = as_proportions(points, G.n, "points")
    require_memory(starts.nbytes * (1 + 3 / G.n), "following the flows", "take fewer at a time")
    if is_primitive(G):
        return Basins(starts, np.zeros(starts.shape[:-1], np.int64), stable_points(G))
    traps = Traps(G)
    labels = _labels(traps, starts.reshape(-1, G.n), workers)
    found = [FixedPoint(G, x) for x in traps.limits]
    ordered = FixedPoints(found, False, "the limits of the flows")
    places = {id(point): place for place, point in enumerate(ordered)}
    renumbered = np.array([*(places[id(point)] for point in found), -1])
    return Basins(starts, renumbered[labels].reshape(starts.shape[:-1]), ordered)


def _labels(traps: Traps, starts: Floats, workers: int | None) -> Ints:
    source, rows = starts, np.empty_like(starts)  # few rows are ever written
    labels, pending = np.full(len(rows), -1), np.arange(len(rows))
    steps, walked, sample = 0, 0, _SAMPLE
    while len(pending):
        chosen = np.unique(np.linspace(0, len(pending) - 1, sample).astype(int))
        known = len(traps.radii)
        for i in pending[chosen]:
            labels[i] = traps.follow(starts[i])
        if (labels[pending[chosen]] < 0).all() and walked >= _PATIENCE:
            break
        # With no new trap, what is left is slow or has no trap: so walk longer, and sample more.
        settled = (labels[pending[chosen]] >= 0).all()
        sample *= 2 if len(traps.radii) == known and settled else 1
        steps = min(max(4 * steps, 128), 2048)
        walked += steps
        pending = np.delete(pending, chosen)
        if traps.radii:
            pending, source = traps.catch(source, rows, pending, labels, steps, workers), rows
    return labels


class Traps:
    """The limits found so far, and balls about them from which the flow does not escape."""

    def __init__(self, G: Heuristic) -> None:
        self.G = G
        self.limits: list[Floats] = []
        self.radii: list[float] = []
        self._owners: list[int] = []
        self._faces: list[Bools] = []
        self._tried: set[tuple[int, bytes]] = set()

    def follow(self, start: Floats) -> int:
        """The index of the limit from `start`, or -1. A new limit gets a trap, if it holds one."""
        try:
            end = end_of_flow(self.G, start)
        except ConvergenceError:
            return -1
        near = (i for i, x in enumerate(self.limits) if same_point(end, x))
        index = next(near, len(self.limits))
        if index == MOST_LIMITS:
            raise ValueError(
                f"the flows have over {MOST_LIMITS:,} limits, so G seems to have a continuum of "
                "fixed points and no basins: use iterate, or fixed_point"
            )
        self.limits += [end] * (index == len(self.limits))
        # An unstable limit may still attract all of the face of the simplex that the flow is in.
        for face in np.ones(self.G.n, bool), (self.G.orbit(start, 8) > 0).any(axis=0) | (end > 0):
            if (key := (index, face.tobytes())) not in self._tried:
                self._tried.add(key)
                if radius := _trap_radius(self.G, end, face):
                    self.radii.append(radius)
                    self._owners.append(index)
                    self._faces.append(face)
                    break
        return index

    def catch(
        self, source: Floats, rows: Floats, pending: Ints, labels: Ints, steps: int, workers: Any
    ) -> Ints:
        """Label the pending flows that are trapped, and return the others, moved on into `rows`."""
        centres = np.array([self.limits[owner] for owner in self._owners])
        traps = centres, np.array(self.radii), np.array(self._faces, float)
        caught, step = np.full(len(rows), -1), self.G._native
        for _ in range(1 if step is not None else steps // 8):
            if step is None and len(pending):
                rows[pending], source = self.G.iterate(source[pending], 8), rows
            capture(step, steps, source, rows, pending, caught, *traps, workers)
            pending = pending[caught[pending] < 0]
        np.copyto(labels, np.array(self._owners)[caught], where=caught >= 0)
        return pending


def _trap_radius(G: Heuristic, centre: Floats, face: Bools) -> float:
    """A radius such that probes from four times as far all come back, or 0."""
    rng, types = np.random.default_rng(0), np.flatnonzero(face)
    count = int(np.clip((1 << 18) // G.n, 4, 32 if G._native is not None else 8))
    corners = rng.permutation(types)[:count]
    mixed = np.zeros((count + len(corners), G.n))
    mixed[:count, types] = rng.gamma(0.3, size=(count, len(types))) + 1e-9
    mixed[count + np.arange(len(corners)), corners] = 1
    mixed /= mixed.sum(axis=1, keepdims=True)
    directions = np.vstack([mixed - centre, centre - mixed[:count]])
    directions /= np.maximum(abs(directions).sum(axis=1, keepdims=True), 1e-300)
    for radius in 0.02 / 4.0 ** np.arange(10):
        probes = np.maximum(centre + 4 * radius * directions, 0)
        probes /= probes.sum(axis=1, keepdims=True)
        distance = 4 * radius
        for steps in 16 << np.arange(10 if G._native is not None else 6):
            probes, before = G.iterate(probes, int(steps)), distance
            distance = abs(probes - centre).sum(axis=1).max()
            if distance < radius / 4:
                return radius
            if distance > 100 * radius or (steps > 32 and distance >= (1 - 1e-6) * before):
                break
        else:
            break  # the flow is too slow here for a trap to be of use
    return 0
