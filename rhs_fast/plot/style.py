"""What the pictures share: colours that colour-blind readers tell apart, and literal text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from rhs_fast._util.text import shortened
from rhs_fast.analysis.point import FixedPoint

# Okabe and Ito's palette, less its yellow.
BLUE, ORANGE, GREEN, RED, SKY, PINK = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#56B4E9",
    "#CC79A7",
)
COLOURS = (BLUE, ORANGE, GREEN, RED, SKY, PINK)
INK, GREY, FAINT = "#222222", "#777777", "#CCCCCC"

_MOST_POINTS = 800  # across a picture

#: Names come from users' files, so a $ in one must not start mathematics.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


def axes(ax: Axes | None, size: tuple[float, float] = (7, 4.5)) -> Axes:
    """The given axes, or those of a new figure."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    elif not isinstance(ax, Axes):
        raise ValueError(f"ax must be matplotlib axes, not {type(ax).__name__}")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def blocks(count: int) -> np.ndarray:
    """Where each block of a long series starts, so that no more are drawn than can be seen."""
    return np.arange(0, count, -(-count // _MOST_POINTS))


def expect(value: Any, function: str, *kinds: type) -> None:
    """Raise ValueError unless the value is of one of the kinds that this picture shows."""
    if not isinstance(value, kinds):
        names = " or ".join(kind.__name__ for kind in kinds)
        raise ValueError(f"plot.{function} draws a {names}, not {type(value).__name__}")


def legend(ax: Axes, columns: int = 4) -> None:
    """Above the axes, where it hides nothing, with each label once."""
    handles, labels = ax.get_legend_handles_labels()
    if entries := dict(zip(labels, handles, strict=True)):
        box = ax.legend(
            entries.values(),
            entries,
            loc="lower left",
            bbox_to_anchor=(0, 1),
            ncols=columns,
            frameon=False,
            fontsize="small",
            columnspacing=1.2,
            borderaxespad=0.2,
        )
        for text in box.get_texts():
            text.set(**LITERAL)


def point_name(point: FixedPoint) -> str:
    """A fixed point by its commonest type."""
    i = int(point.point.real.argmax())
    return f"{shortened(point._name(i), 24)} ({point.point.real[i]:.0%})"


def mark_points(ax: Axes, xy: np.ndarray, points: Sequence[FixedPoint]) -> None:
    """Stable points filled and the others open."""
    stable = np.array([point.stable for point in points], dtype=bool)
    for chosen, face, label in ((stable, RED, "stable"), (~stable, "white", "unstable")):
        if chosen.any():
            style: dict[str, Any] = {"zorder": 5, "clip_on": False, "label": f"{label} point"}
            ax.scatter(xy[chosen, 0], xy[chosen, 1], 60, face, edgecolors=RED, lw=1.6, **style)
