"""A study as a one-page picture."""

from __future__ import annotations

import textwrap
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from rhs_fast._util.errors import ConvergenceError, TooLargeError
from rhs_fast._util.text import printable
from rhs_fast.analysis.fixed_points.point import FixedPoints
from rhs_fast.plot.runs import draw_run
from rhs_fast.plot.stability import fixed_points
from rhs_fast.plot.style import BLUE, GREY, LITERAL, ORANGE, RED, axes, legend
from rhs_fast.report.study import Study
from rhs_fast.report.summary import Data
from rhs_fast.report.text import Labels, exact_wait, heading, labels, stall_headline

_FORMATS = (".png", ".pdf", ".svg")


def check_destination(path: str) -> None:
    """Refuse a file that cannot be written, before any work is done."""
    if Path(path).suffix.lower() not in _FORMATS:
        raise ValueError(f"--plot needs a file name that ends in {', '.join(_FORMATS)}")
    if not Path(path).parent.is_dir():
        raise ValueError(f"--plot: there is no folder {str(Path(path).parent)!r}")


def draw_page(study: Study, data: Data, path: str) -> None:
    """The course, the wait for the optimum, the final genotypes and the stable points."""
    figure = Figure(figsize=(11, 8), layout="constrained")
    (course, wait), (genotypes, stable) = figure.subplots(2, 2)
    title = "\n".join(map(printable, heading(data)))
    figure.suptitle(title, x=0.01, ha="left", fontsize="medium", linespacing=1.5, **LITERAL)
    _course(course, study)
    _wait(axes(wait), study, data)
    names = labels(data)
    _genotypes(axes(genotypes), study, names)
    if stalled := stall_headline(data, names):
        genotypes.text(0, 1.02, stalled, color=RED, transform=genotypes.transAxes, **LITERAL)
    _stable(stable, study)
    approximate = study.stable_model is not None and study.stable_model.approximate
    titles = {
        course: "The course",
        wait: "Finding the optimum",
        genotypes: f"Commonest in the runs at generation {study.generations:,}",
        stable: "Stable points of "
        + ("the approximate model" if approximate else "an infinite population"),
    }
    for ax, text in titles.items():
        ax.set_title(text, loc="left", fontweight="bold", pad=48 if ax in (course, wait) else 22)
    figure.savefig(path, dpi=110)


def _note(ax: Axes, text: str) -> None:
    ax.set_axis_off()
    lines = textwrap.fill(printable(text), 50)
    ax.text(0.5, 0.5, lines, ha="center", color=GREY, transform=ax.transAxes, **LITERAL)


def _course(ax: Axes, study: Study) -> None:
    coarse = study.model is not None and study.model is not study.G
    beside = {}
    if not isinstance(study.flow, str) and study.model is not None:
        name = "infinite, approximate" if study.model.approximate else "infinite population"
        if coarse and (top := study.flow.commonest[-1]) and top[0][1] > 0.5:
            name += f", ends at {top[0][0]} ({top[0][1]:.0%})"
        beside[name] = study.flow.mean_fitness
    legend(draw_run(ax, study.run, None if coarse else False, 0, beside), 2 if coarse else 3)


def _stable(ax: Axes, study: Study) -> None:
    if isinstance(found := study.stable, str):
        return _note(ax, f"{found[0].upper()}{found[1:]}.")
    limit = study.unstable_limit
    shown = FixedPoints([*found, *filter(None, [limit])], found.complete, found.method)
    if not shown:
        return _note(ax, "None was found, though there may be some.")
    try:
        fixed_points(shown, ax=ax)
    except (ConvergenceError, TooLargeError):
        _note(ax, f"{len(found)} found, but not their eigenvalues.")


def _wait(ax: Axes, study: Study, data: Data) -> None:
    if (times := study.found_at) is None:
        return _note(ax, "The optimum is not known.")
    t = np.unique(np.linspace(0, study.generations, 1000).astype(int))
    share = np.searchsorted(np.sort(times), t, "right") / len(times)
    ax.step(t, share, where="post", color=BLUE, label=f"{len(times):,} runs", clip_on=False)
    if (time := study.waiting.time) is not None:
        if data["exact"]["within_generations"] is not None:
            ax.step(t, time.cdf(t), "--", where="post", color=ORANGE, label="exact")
        ax.plot([], [], " ", label=exact_wait(data["exact"]))
    ax.set(xlabel="generation", ylabel="has held an optimum", ylim=(0, 1.03))
    ax.margins(x=0)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    legend(ax, 1 if time is None else 2)


def _genotypes(ax: Axes, study: Study, names: Labels) -> None:
    if study.final_commonest is None:
        return _note(ax, "There are too many genotypes to count.")
    texts, shares = zip(*study.final_commonest, strict=True)
    ax.barh(range(len(texts)), shares, 0.4, color=BLUE)
    for i, text in enumerate(texts):  # above its bar, where a long one has room
        ax.text(0, i - 0.3, f" {names[text]}", family="monospace", size=8, **LITERAL)
    ax.set(xlabel="share of all members", ylabel="genotype", yticks=[])
    ax.set_ylim(max(len(texts), 4) - 0.5, -0.8)
    ax.locator_params(axis="x", nbins=5)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
