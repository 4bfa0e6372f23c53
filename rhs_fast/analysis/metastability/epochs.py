"""Punctuated equilibria (§4.3.1): the periods that a run spends near one fixed point.

A fixed point slows the flow around it whether or not it is stable, and whether or not it lies in
the simplex: the epochs of a royal road are fixed points just outside (§6).
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, overload

import numpy as np

from rhs_fast._util.checks import frozen, whole
from rhs_fast._util.errors import TooLargeError
from rhs_fast._util.immutable import Immutable, immutable
from rhs_fast._util.interrupts import interruptibly
from rhs_fast._util.memory import require_memory
from rhs_fast._util.types import Floats, Ints
from rhs_fast.analysis.fixed_points.find import fixed_points
from rhs_fast.analysis.fixed_points.point import FixedPoint, FixedPoints
from rhs_fast.analysis.flow.local import homogeneous
from rhs_fast.heuristics.base import Heuristic
from rhs_fast.quotients.quotient import quotient
from rhs_fast.simulation.run import Run

_FARTHEST = 0.35  # from an epoch's mean population to its fixed point; two vertices are √2 apart
_LARGEST_LINEAR, _LARGEST_QUADRATIC = 2048, 32  # for fixed points outside the simplex


@immutable
@dataclass(frozen=True, eq=False, repr=False)
class Epoch(Immutable):
    """A period of stasis: one item of `Epochs`.

    Attributes
    ----------
    start, stop : int
        Its first recorded generation, and one more than its last.
    fixed_point : FixedPoint
        The one that the population stayed near.
    mean : ndarray, shape (n,)
        The mean population over the period.
    mean_fitness : float or None
        The mean fitness over the period, if G has a fitness.
    distance : float
        The Euclidean distance from `mean` to the fixed point.
    """

    _built_by = "epochs(run)"

    start: int
    stop: int
    fixed_point: FixedPoint
    mean: Floats
    mean_fitness: float | None
    distance: float

    @property
    def duration(self) -> int:
        """Its length in generations."""
        return self.stop - self.start

    def __repr__(self) -> str:
        notes = [f"generations {self.start:,} to {self.stop - 1:,}"]
        if self.mean_fitness is not None and self.fixed_point.mean_fitness is not None:
            level = self.fixed_point.mean_fitness.real
            notes.append(f"mean fitness {self.mean_fitness:.4g} beside a fixed point's {level:.4g}")
        notes += [f"distance {self.distance:.2g}"]
        notes += ["outside the simplex"] * (not self.fixed_point.in_simplex)
        return f"Epoch({', '.join(notes)})"


@immutable
@dataclass(frozen=True, eq=False, repr=False)
class Epochs(Immutable, Sequence[Epoch]):
    """The sequence of one run's `Epoch`s. Between them the population is on the move.

    Attributes
    ----------
    fixed_points : FixedPoints
        All those that were candidates.
    generations : ndarray of int, shape (records,)
        The generation of each record.
    labels : ndarray of int, shape (records,)
        An index into `fixed_points`, or -1 between epochs.
    mean_fitness : ndarray, shape (records,), or None
        The run's, if G has a fitness.
    approximate : bool
        Whether the fixed points are those of a quotient that only approximates G.

    Examples
    --------
    >>> import rhs_fast as rhs
    >>> G = rhs.SGA([1, 0.5, 0.5, 1.1], mutation=0.03, crossover=0.8)
    >>> run = rhs.simulate(G, 1000, 100, start=[1000, 0, 0, 0], rng=0)
    >>> [epoch.fixed_point.stable for epoch in rhs.epochs(run)]
    [True]
    """

    _built_by = "epochs(run)"

    _epochs: tuple[Epoch, ...]
    fixed_points: FixedPoints
    generations: Ints
    labels: Ints
    mean_fitness: Floats | None
    approximate: bool

    @overload
    def __getitem__(self, index: int) -> Epoch: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Epoch]: ...
    def __getitem__(self, index: int | slice) -> Epoch | Sequence[Epoch]:
        return self._epochs[index]

    def __len__(self) -> int:
        return len(self._epochs)

    def __repr__(self) -> str:
        model = ", matched to an approximate quotient" * self.approximate
        lines = [f"  {epoch!r}" for epoch in self[:12]] + ["  ..."] * (len(self) > 12)
        return "\n".join([f"Epochs({len(self)}{model})", *lines])


def epochs(run: Run, *, shortest: int = 10, model: Heuristic | None = None) -> Any:
    """Cut a run into periods of stasis, each matched to a fixed point (§4.3.1).

    Parameters
    ----------
    run : Run
        A result of `simulate` that recorded counts, of types or classes, at several generations.
    shortest : int, default 10
        The fewest generations that make an epoch.
    model : Heuristic, optional
        The one whose fixed points to use. By default it is the run's own, or for a run recorded
        `by` classes, its quotient, approximate if need be.

    Returns
    -------
    Epochs or list of Epochs
        A list if the run has replicates.

    Raises
    ------
    ValueError
        If the run has no such record, or the model depends on time.
    TooLargeError
        If the default model is too large to build, or the work does not fit in memory.

    Examples
    --------
    >>> import rhs_fast as rhs
    >>> G = rhs.SGA([1, 0.5, 0.5, 1.1], mutation=0.03, crossover=0.8)
    >>> run = rhs.simulate(G, 1000, 100, start=[1000, 0, 0, 0], rng=0)
    >>> (epoch,) = rhs.epochs(run)
    >>> G.label(int(epoch.mean.argmax()))
    '00'
    """
    if not isinstance(run, Run):
        raise ValueError(f"run must be the result of simulate, not {type(run).__name__}")
    shortest, generations = whole(shortest, "shortest", 1), run.generations
    if len(generations) < 2:
        raise ValueError("epochs needs a run that was recorded at more than one generation")
    counts = run.counts
    G = homogeneous(_model(run) if model is None else model, "epochs")
    if counts.shape[(run.replicates is not None) + 1 :] != (G.n,) or counts.dtype.kind != "i":
        raise ValueError(f"epochs needs a record of the counts of the {G.n:,} types of {G!r}")
    points = _candidates(G)
    window = max(2, math.ceil(shortest / (generations[1] - generations[0])))
    records = counts.reshape(-1, len(generations), G.n)
    size = len(generations) * (40 * (G.n + len(points)) + 8 * len(records))
    require_memory(size, "finding epochs", "simulate with a longer stride as record=")
    fitness = None if run.mean_fitness is None else run.mean_fitness.reshape(len(records), -1)
    ends = np.full(len(records), np.nan) if run.hit_time is None else np.ravel(run.hit_time)
    results = []
    for i, end in enumerate(ends):
        # Once a replicate has stopped, its record only repeats.
        live = len(generations) if np.isnan(end) else np.searchsorted(generations, end, "right")
        x = records[i, :live].astype(np.float64)
        x /= np.einsum("tj->t", x)[:, None]
        labels, found = np.full(len(generations), -1), []
        for first, last, index in interruptibly(_periods, x, points, window):
            mean = np.einsum("tj->j", x[first:last]) / (last - first)
            distance = float(np.linalg.norm(mean - points[index].point))
            if distance < _FARTHEST:
                level = None if fitness is None else _mean(fitness[i, first:last])
                span = int(generations[first]), int(generations[last - 1]) + 1
                found.append(Epoch(*span, points[index], frozen(mean), level, distance))
                labels[first:last] = index
        levels = None if fitness is None else frozen(fitness[i])
        results.append(
            Epochs(tuple(found), points, generations, frozen(labels), levels, G.approximate)
        )
    return results[0] if run.replicates is None else results


def _model(run: Run) -> Heuristic:
    if run.partition is None:
        return run.G
    try:
        return quotient(run.G, run.partition, approximate=True)
    except TooLargeError as error:
        raise TooLargeError(
            f"epochs needs a model on the run's classes, which you can give as model=: {error}"
        ) from None


def _candidates(G: Heuristic) -> FixedPoints:
    """The fixed points near enough to the simplex to matter, one of each conjugate pair."""
    if G.rhs_algebra.is_linear:
        algebraic = G.n <= _LARGEST_LINEAR
    else:
        algebraic = G.n <= _LARGEST_QUADRATIC and G.rhs_algebra.quadratic_form() is not None
    found = fixed_points(G, "complex" if algebraic else "simplex")

    def matters(x: np.ndarray) -> bool:
        upper = x.imag[abs(x.imag) >= abs(x.imag).max() / 2][0] >= 0
        return bool(upper and np.linalg.norm(x - np.maximum(x.real, 0)) < _FARTHEST)

    return FixedPoints((p for p in found if matters(p.point)), False, found.method, G.n)


def _periods(x: Floats, points: FixedPoints, window: int) -> list[tuple[int, int, int]]:
    """The first record, one past the last, and the fixed point of each long enough stay."""
    from scipy.ndimage import uniform_filter1d

    if not points or len(x) < window:
        return []
    centres = points.points
    # The squared distances less ‖x‖², which is alike for all. The filter is quickest along rows.
    squares = (-2 * centres.real) @ x.T
    squares += (abs(centres) ** 2).sum(axis=1, keepdims=True)
    # The nearest point is that of a moving average, so that noise does not end an epoch.
    nearest = uniform_filter1d(squares, window, mode="constant").argmin(axis=0)
    edges = np.flatnonzero(np.diff(nearest, prepend=-1, append=-1))
    stays: list[list[int]] = []
    for k in np.flatnonzero(np.diff(edges) >= window):
        first, last, index = edges[k], edges[k + 1], nearest[edges[k]]
        if stays and stays[-1][2] == index:
            stays[-1][1] = last
        else:
            stays.append([first, last, index])
    periods = []
    for first, last, index in stays:
        # The way in and the way out are no part of the stay.
        stay = x[first:last]
        distance = np.sqrt(abs(squares[index, first:last] + np.einsum("tj,tj->t", stay, stay)))
        settled = np.flatnonzero(distance <= 2 * np.median(distance) + 1e-3)
        first, last = first + settled[0], first + settled[-1] + 1
        if last - first >= window:
            periods.append((int(first), int(last), int(index)))
    return periods


def _mean(values: Floats) -> float:
    """Scaled exactly on the way, if the sum could overflow."""
    scale = 2.0**64 if abs(values).max() > 1e280 else 1.0
    return float((values / scale).mean() * scale)
