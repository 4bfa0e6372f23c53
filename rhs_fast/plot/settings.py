"""The map of a grid of settings."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.patches import Rectangle
from matplotlib.ticker import NullFormatter

from rhs_fast.plot.style import FAINT, INK, LITERAL, RED, axes, expect, legend
from rhs_fast.waiting.tuning import TunedSetting, Tuning, value_text

_MOST_WRITTEN = 12  # cells along a side that have room for their numbers
_MOST_TICKS = 25


def tuning(
    result: Tuning, x: str | None = None, y: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw the expected evaluations over two names of the grid, at the best of its other names.

    The best cell has a solid border, and those that cannot be told from it a dashed one. A grey
    cell, where no run hit, shows a lower bound.

    Parameters
    ----------
    result : Tuning
        From `tune`.
    x, y : str, optional
        The names along the axes. By default, those with the most values.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Raises
    ------
    ValueError
        If x or y is not a name of the grid, or they are the same.

    Examples
    --------
    >>> import rhs_fast as rhs
    >>> from matplotlib.figure import Figure
    >>> def family(rate):
    ...     return rhs.SGA([1, 2, 2, 3], mutation=rate, crossover=0)
    >>> result = rhs.tune(family, {"r": [2, 4], "rate": [0.01, 0.1, 0.3]}, start="00")
    >>> rhs.plot.tuning(result, ax=Figure().subplots()).get_xlabel()
    'rate'
    """
    expect(result, "tuning", Tuning)
    across, up = _names(result.grid, x, y)
    cells: dict[tuple[int, int], TunedSetting] = {}
    for row in result.rows:  # best first
        cells.setdefault((_place(result, row, across), _place(result, row, up)), row)
    width, height = (len(result.grid[name]) if name else 1 for name in (across, up))
    costs = np.full((height, width), np.inf)
    for (i, j), row in cells.items():
        costs[j, i] = row.evaluations
    known = costs[np.isfinite(costs)]
    least = known.min() if len(known) else 1.0
    most = max(min(known.max(initial=0), 100 * least), 2 * least)
    norm = LogNorm(least, most, clip=True)
    ax = axes(ax, (8, 1.8 + min(0.55 * height, 5)))
    colours = colormaps["viridis_r"].with_extremes(bad=FAINT)
    image = ax.imshow(costs, colours, norm, origin="lower", aspect="auto")
    if len(known):
        top = "max" if known.max() > most else "neither"
        bar = ax.figure.colorbar(image, ax=ax, label="expected evaluations", extend=top)
        if most > 10 * least:
            bar.ax.yaxis.set_minor_formatter(NullFormatter())
    for (i, j), row in cells.items():
        if max(width, height) <= _MOST_WRITTEN:
            _write(ax, i, j, row, norm)
        if row.tied:
            is_best = row is result.rows[0]
            label, line = ("best", "-") if is_best else ("cannot be told from the best", "--")
            style: dict[str, Any] = {"fill": False, "color": RED, "lw": 1.5 + is_best, "ls": line}
            ax.add_patch(Rectangle((i - 0.46, j - 0.44), 0.92, 0.88, label=label, **style))
    for axis, name in ((ax.xaxis, across), (ax.yaxis, up)):
        texts = list(map(value_text, result.grid[name])) if name else []
        step = 1 + len(texts) // _MOST_TICKS
        axis.set_ticks(range(0, len(texts), step), texts[::step], **LITERAL)
        axis.set_label_text(value_text(name or ""), **LITERAL)
    if sum(len(text.get_text()) + 2 for text in ax.get_xticklabels()) > 80:
        ax.tick_params("x", labelrotation=90)
    legend(ax)
    return ax


def _names(grid: dict[str, tuple[Any, ...]], x: Any, y: Any) -> tuple[str, str | None]:
    for name in (x, y):
        if name is not None and (not isinstance(name, str) or name not in grid):
            raise ValueError(f"x and y must be among the grid's names, {list(grid)}, not {name!r}")
    if x is not None and x == y:
        raise ValueError("x and y must be different names")
    rest = sorted((name for name in grid if name not in (x, y)), key=lambda name: -len(grid[name]))
    if x is None:
        x, y = (rest.pop(0), y) if rest else (y, None)
    return x, y or next((name for name in rest if len(grid[name]) > 1), None)


def _place(result: Tuning, row: TunedSetting, name: str | None) -> int:
    """By identity, since a value may be an array."""
    if name is None:
        return 0
    return next(i for i, value in enumerate(result.grid[name]) if value is row.settings[name])


def _write(ax: Axes, i: int, j: int, row: TunedSetting, norm: LogNorm) -> None:
    is_known = row.evaluations < math.inf
    text = _brief(row.evaluations) if is_known else f">{_brief(row.interval[0])}"
    colour = "white" if is_known and norm(row.evaluations) > 0.5 else INK
    text = "never" if row.interval[0] == math.inf else text
    ax.text(i, j, text, ha="center", va="center", color=colour, fontsize="small", **LITERAL)


def _brief(x: float) -> str:
    for unit, letter in ((1, ""), (1e3, "k"), (1e6, "M")):
        if x < 999.5 * unit:
            return f"{x / unit:.3g}{letter}"
    return f"{x:.0e}".replace("+", "")
