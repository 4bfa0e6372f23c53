"""A study as a one-page picture."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from rhs_fast._util.text import printable, shortened
from rhs_fast.plot.runs import run
from rhs_fast.plot.stability import fixed_points
from rhs_fast.plot.style import BLUE, GREY, INK, LITERAL, ORANGE, axes, legend
from rhs_fast.report.study import Study
from rhs_fast.report.summary import Data
from rhs_fast.report.text import exact_wait, heading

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
    _genotypes(axes(genotypes), study)
    if isinstance(study.stable, str) or not study.stable:
        _note(stable, "No stable points were found.")
    else:
        fixed_points(study.stable, ax=stable)
    approximate = study.model is not None and study.model.approximate
    titles = {
        course: "The course",
        wait: "Finding the optimum",
        genotypes: f"Commonest in the runs at generation {study.generations:,}",
        stable: "Where it can stall" + " (approximate)" * approximate,
    }
    for ax, text in titles.items():
        ax.set_title(text, loc="left", fontweight="bold", pad=36 if ax in (course, wait) else 22)
    figure.savefig(path, dpi=110)


def _note(ax: Axes, text: str) -> None:
    ax.set_axis_off()
    ax.text(0.5, 0.5, text, ha="center", color=GREY, transform=ax.transAxes)


def _course(ax: Axes, study: Study) -> None:
    coarse = study.model is not None and study.model is not study.G
    run(study.run, epochs=None if coarse else False, ax=ax)
    if study.flow is not None and study.model is not None:
        name = "infinite, approximate" if study.model.approximate else "infinite population"
        ax.plot(study.flow.mean_fitness, color=INK, lw=1.8, label=name)
        ax.autoscale(axis="y")
    legend(ax, 3)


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


def _genotypes(ax: Axes, study: Study) -> None:
    if study.final_leaders is None:
        return _note(ax, "There are too many genotypes to count.")
    names, shares = zip(*study.final_leaders, strict=True)
    ax.barh(range(len(names)), shares, 0.4, color=BLUE)
    for i, name in enumerate(names):  # above its bar, where a long one has room
        ax.text(0, i - 0.3, f" {shortened(name)}", family="monospace", size=8, **LITERAL)
    ax.set(xlabel="share of all members", ylabel="genotype", yticks=[])
    ax.set_ylim(max(len(names), 4) - 0.5, -0.8)
    ax.locator_params(axis="x", nbins=5)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
