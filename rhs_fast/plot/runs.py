"""A run's course, with its epochs over the predicted levels."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from rhs_fast._util.checks import whole
from rhs_fast._util.errors import ConvergenceError, TooLargeError
from rhs_fast.analysis.metastability.epochs import Epochs
from rhs_fast.analysis.metastability.epochs import epochs as find_epochs
from rhs_fast.plot.style import (
    BLUE,
    COLOURS,
    GREEN,
    GREY,
    INK,
    LITERAL,
    ORANGE,
    SKY,
    axes,
    blocks,
    expect,
    fitness_unit,
    legend,
    short_names,
)
from rhs_fast.simulation.run import Run

_LARGEST_UNASKED = 128  # types or classes among which epochs are sought by default


def run(run: Run, *, epochs: Any = None, replicate: int = 0, ax: Axes | None = None) -> Axes:
    """Draw a run's mean and best fitness, with its epochs over the fixed points' levels.

    If G knows no fitness, the shares of the commonest types are drawn instead.

    Parameters
    ----------
    run : Run
        A result of `simulate`.
    epochs : Epochs, list of Epochs or bool, optional
        A result of `epochs`, True to find them, or False. By default they are shown for runs of up
        to 128 types or classes, where they can be found.
    replicate : int, default 0
        The one that is drawn over the range of all.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Raises
    ------
    ValueError
        If the run recorded neither fitness nor counts.

    Examples
    --------
    >>> import rhs_fast as rhs
    >>> from matplotlib.figure import Figure
    >>> run = rhs.simulate(rhs.SGA([1, 2], mutation=0.1, crossover=0), 50, 100, rng=0)
    >>> rhs.plot.run(run, ax=Figure().subplots()).get_ylabel()
    'mean fitness'
    """
    expect(run, "run", Run)
    replicate = whole(replicate, "replicate", 0, (run.replicates or 1) - 1)
    return draw_run(ax, run, epochs, replicate, {})


def draw_run(
    ax: Axes | None, run: Run, epochs: Any, replicate: int, beside: Mapping[str, np.ndarray]
) -> Axes:
    """The picture of `run`, with other courses of the mean fitness `beside` it on one scale."""
    found = _epochs(run, epochs, replicate)
    ax, t = axes(ax, (8, 4.5)), run.generations
    ax.set_xlabel("generation")
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    ax.margins(x=0)
    if run.mean_fitness is None:
        _shares(ax, run, replicate)
    else:
        levels = np.real(
            [point.mean_fitness for point in found.fixed_points] if found is not None else []
        )
        best = () if run.best_so_far is None else run.best_so_far.reshape(-1, len(t))[replicate]
        unit, per_unit = fitness_unit(run.mean_fitness, best, levels, *beside.values())
        shown, means = "mean", run.mean_fitness.reshape(-1, len(t)) / unit
        if np.isinf(means).any():  # infeasible members
            shown, means = "best", np.asarray(run.best_fitness).reshape(-1, len(t)) / unit
            found, beside = None, {}
        if len(means) > 1:
            _band(ax, t, means.min(axis=0), means.max(axis=0), SKY, f"range of {len(means):,} runs")
        _trace(ax, t, means[replicate], BLUE, "one run")
        if len(best):
            at = np.append(blocks(len(t)), len(t) - 1)
            ax.step(t[at], best[at] / unit, color=GREEN, where="post", label="its best so far")
        for name, course in beside.items():
            ax.plot(t, course / unit, color=INK, lw=1.8, label=name, zorder=2.5)
        ax.set_ylabel(f"{shown} fitness{per_unit}")
        if found is not None:
            _levels(ax, found, levels / unit, unit)
    legend(ax, 3)
    return ax


def _epochs(run: Run, asked: Any, replicate: int) -> Epochs | None:
    found = None if asked is False else asked
    if asked is True:
        found = find_epochs(run)
    elif asked is None and len(run.partition or range(min(run.G.n, 1000))) <= _LARGEST_UNASKED:
        with suppress(ValueError, TooLargeError, ConvergenceError):
            found = find_epochs(run)
    found = found[replicate] if isinstance(found, list) and replicate < len(found) else found
    if found is not None and not isinstance(found, Epochs):
        raise ValueError(f"epochs must be True, False or a result of epochs(run), not {asked!r}")
    return found


def _band(ax: Axes, t: np.ndarray, low: Any, high: Any, colour: str, label: str | None) -> None:
    starts = blocks(len(t))
    low, high = np.minimum.reduceat(low, starts), np.maximum.reduceat(high, starts)
    ax.fill_between(t[starts], low, high, color=colour, alpha=0.3, lw=0, label=label)


def _trace(ax: Axes, t: np.ndarray, y: np.ndarray, colour: str, label: str) -> None:
    starts = blocks(len(t))
    if len(starts) < len(t):
        _band(ax, t, y, y, colour, None)
    means = np.add.reduceat(y, starts) / np.diff(starts, append=len(t))
    ax.plot(t[starts], means, "o" if len(t) == 1 else "-", color=colour, lw=1, label=label)


def _levels(ax: Axes, found: Epochs, levels: np.ndarray, unit: float) -> None:
    low, high = ax.get_ylim()
    levels = levels[np.isfinite(levels)]
    name = "approximate levels" if found.approximate else "predicted levels"
    for level in levels[levels >= low]:
        ax.axhline(level, color=GREY, lw=0.7, ls=(0, (5, 4)), zorder=1, label=name)
    ax.set_ylim(low, max(high, levels.max(initial=low) + 0.04 * (high - low)))
    if found:
        spans = [(np.real(e.fixed_point.mean_fitness), e.start, e.stop - 1) for e in found]
        y, start, stop = np.transpose(spans)
        ax.hlines(y / unit, start, stop, ORANGE, label="epochs", lw=2.5, zorder=3, alpha=0.9)


def _shares(ax: Axes, run: Run, replicate: int) -> None:
    counts = run.counts if run.replicates is None else run.counts[replicate]
    if counts.ndim != 2:
        raise ValueError("a run without fitness must record counts to be drawn")
    shares = counts / counts.sum(axis=1, keepdims=True)
    commonest = np.argsort(-shares.sum(axis=0), kind="stable")[: len(COLOURS)].tolist()
    names = [
        f"type {run.G.label(i)}" if run.partition is None else f"class {run.partition.labels[i]}"
        for i in commonest
    ]
    for i, colour, name in zip(commonest, COLOURS, short_names(names), strict=False):
        _trace(ax, run.generations, shares[:, i], colour, name)
    ax.set_ylabel("share of the population", **LITERAL)
