"""Mutational paths of the origin-fixation walk."""

from __future__ import annotations

import itertools
from collections import defaultdict

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from rhs_fast.analysis.origin_fixation.paths import MutationalPaths, chance_text
from rhs_fast.plot.style import BLUE, GREY, INK, LITERAL, RED, axes, expect, short_names

_MOST_DRAWN = 100  # paths
_MOST_NAMED = 14  # genotypes after one number of substitutions


def paths(result: MutationalPaths, *, ax: Axes | None = None) -> Axes:
    """Draw mutational paths from left to right, with the fitter genotypes of each step higher.

    A line's width is the total chance of the drawn paths that take it. The likeliest is orange.

    Parameters
    ----------
    result : MutationalPaths
        From `OriginFixation.paths`. Only the first 100 are drawn.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Raises
    ------
    ValueError
        If there is no path.

    Examples
    --------
    >>> import rhs_fast as rhs
    >>> from matplotlib.figure import Figure
    >>> walk = rhs.origin_fixation(rhs.WrightFisher([1, 1.1, 1.2, 1.3], 1e-9), 1000)
    >>> rhs.plot.paths(walk.paths("00"), ax=Figure().subplots()).get_xlabel()
    'substitutions'
    """
    expect(result, "paths", MutationalPaths)
    if not len(result):
        raise ValueError("there is no path to draw: every way to those types meets a peak first")
    drawn, logs = result.genotypes[:_MOST_DRAWN], result.log_probabilities[:_MOST_DRAWN]
    weights = np.exp(logs - logs[0])
    columns: defaultdict[int, dict[str, float]] = defaultdict(dict)
    flow: defaultdict[tuple[int, str, str], float] = defaultdict(float)
    for path, fitness, weight in zip(drawn, result.fitness, weights / weights.sum(), strict=False):
        for step, name in enumerate(path):
            columns[step][name] = fitness[step]
        for step, pair in enumerate(itertools.pairwise(path)):
            flow[step, *pair] += weight
    height = {
        (step, name): (place + 0.5) / len(column)
        for step, column in columns.items()
        for place, name in enumerate(sorted(column, key=column.__getitem__))
    }
    ax = axes(ax, (min(max(7, 1.3 * len(columns)), 24), 4.5))
    for (step, a, b), share in flow.items():
        best = drawn[0][step : step + 2] == (a, b)
        line = [step, step + 1], [height[step, a], height[step + 1, b]]
        ax.plot(*line, color=RED if best else BLUE, lw=0.6 + 9 * share, zorder=1 + best, alpha=0.75)
    texts = list({name: None for _, name in height})
    names = dict(zip(texts, short_names(texts), strict=True))
    ends = {(len(path) - 1, path[-1]) for path in drawn}
    for (step, name), y in height.items():
        if len(columns[step]) > _MOST_NAMED and drawn[0][step : step + 1] != (name,):
            ax.plot(step, y, ".", color=INK)
            continue
        edge = {"ec": INK, "lw": 1.6} if (step, name) in ends else {"ec": GREY, "lw": 0.6}
        box = {"boxstyle": "round", "fc": "white", **edge}
        label = (
            f"{names[name]}\n{columns[step][name]:.4g}" if len(columns[step]) < 8 else names[name]
        )
        ax.text(step, y, label, ha="center", va="center", size="small", bbox=box, **LITERAL)
    ax.set(xlim=(-0.5, len(columns) - 0.5), ylim=(0, 1), yticks=[], xlabel="substitutions")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.spines["left"].set_visible(False)
    total = chance_text(logs[0] + np.log(weights.sum()))
    lines = [
        f"{len(drawn)} paths with probability {total}; the likeliest has {chance_text(logs[0])}"
    ]
    lines.append("; ".join(["approximate", *(text.partition(": ")[0] for text in result.caveats)]))
    ax.set_title("\n".join(lines), size="medium", **LITERAL)
    return ax
