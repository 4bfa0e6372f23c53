"""The pictures of the command line: a study as one page, and a tuning as a map."""

from __future__ import annotations

import textwrap
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from rhs_fast._util.errors import ConvergenceError, TooLargeError
from rhs_fast._util.text import printable
from rhs_fast.analysis.fixed_points.point import FixedPoints
from rhs_fast.plot.laws import distribution
from rhs_fast.plot.runs import draw_run
from rhs_fast.plot.settings import tuning
from rhs_fast.plot.stability import fixed_points
from rhs_fast.plot.style import BLUE, GREY, INK, LITERAL, axes
from rhs_fast.report.deadline import within
from rhs_fast.report.problem import goal_text
from rhs_fast.report.study import Study
from rhs_fast.report.summary import Data
from rhs_fast.report.text import Labels, heading, labels
from rhs_fast.report.wait_summary import ends_at_once
from rhs_fast.report.wait_text import headline, mean_text, restart_text, stuck_headline
from rhs_fast.waiting.tuning import Tuning

_FORMATS = (".png", ".pdf", ".svg")
_MOST_BARS = 8
_LAW_SHARE = 0.2  # of the patience, since an exact law is computed as it is drawn


def check_destination(path: str) -> None:
    """Refuse a file that cannot be written, before any work is done."""
    if Path(path).suffix.lower() not in _FORMATS:
        raise ValueError(f"--plot needs a file name that ends in {', '.join(_FORMATS)}")
    if not Path(path).parent.is_dir():
        raise ValueError(f"--plot: there is no folder {str(Path(path).parent)!r}")


def draw_map(result: Tuning, title: str, path: str) -> None:
    """The map of the settings."""
    figure = Figure(figsize=(8, 5.5), layout="constrained")
    tuning(result, ax=figure.subplots())
    figure.suptitle(printable(title), x=0.01, ha="left", **LITERAL)
    figure.savefig(path, dpi=110)


def draw_page(study: Study, data: Data, path: str) -> None:
    """The answers in words, over the wait, the stuck runs, the course and the stable points."""
    figure = Figure(figsize=(11, 9), layout="constrained")
    (wait, stuck), (course, stable) = figure.subplots(2, 2)
    found = data["waiting_time"]
    answers = headline(found), mean_text(data), f"Restart? {restart_text(found)}"
    lines = [*heading(data), *(line for text in answers for line in textwrap.wrap(text, 135))]
    title = "\n".join(map(printable, lines))
    figure.suptitle(title, x=0.01, ha="left", fontsize="medium", linespacing=1.5, **LITERAL)
    _wait(wait, study)
    model = study.theory.stable_model
    of = "the approximate model" if model and model.approximate else "an infinite population"
    titles = {
        wait: f"How long until {goal_text(found['target'])}",
        stuck: _genotypes(axes(stuck), data, labels(data)),
        course: "The course",
        stable: f"Stable points of {of}",
    }
    _course(course, study)
    _stable(stable, study)
    for ax, text in titles.items():
        ax.set_title(text, loc="left", fontweight="bold", pad=24 if ax in (wait, stuck) else 38)
    figure.savefig(path, dpi=110)


def _note(ax: Axes, text: str) -> None:
    ax.clear()
    ax.set_axis_off()
    lines = textwrap.fill(printable(f"{text[0].upper()}{text[1:]}."), 50)
    ax.text(0.5, 0.5, lines, ha="center", color=GREY, transform=ax.transAxes, **LITERAL)


def _wait(ax: Axes, study: Study) -> None:
    if (wait := study.wait) is None or ends_at_once(wait):
        return _note(ax, "over 99% of the random starts are there already")
    seconds = study.problem.seconds_for(_LAW_SHARE)
    try:
        if within(seconds, lambda: distribution(wait, ax=ax)) is None:
            _note(ax, "time ran out for the law (raise --patience)")
    except (ValueError, ConvergenceError, TooLargeError):
        _note(ax, "the wait is too long, or a hit too unlikely, to draw")


def _course(ax: Axes, study: Study) -> None:
    model, flow = study.theory.model, study.theory.flow
    coarse = model is not None and model is not study.problem.G
    beside = {}
    if not isinstance(flow, str) and model is not None:
        name = "infinite, approximate" if model.approximate else "infinite population"
        beside[name] = flow.mean_fitness
    draw_run(ax, study.run, None if coarse else False, 0, beside)


def _stable(ax: Axes, study: Study) -> None:
    if isinstance(found := study.theory.stable, str):
        return _note(ax, found)
    points = [*found.points, *filter(None, [found.unstable_limit])]
    if not points:
        return _note(ax, "none was found, though there may be some")
    try:
        fixed_points(FixedPoints([each.fixed for each in points], found.complete, "flows"), ax=ax)
    except (ConvergenceError, TooLargeError):
        _note(ax, f"{len(found.points)} found, but not their eigenvalues")


def _genotypes(ax: Axes, data: Data, names: Labels) -> str:
    """Where runs are stuck, or if none is, what the recorded ones end with. Returns the title."""
    if stuck := data["waiting_time"]["stuck"][:_MOST_BARS]:
        title, of = "Where the runs get stuck", "runs, with 95% intervals"
        ax.text(0, 1.03, stuck_headline(data["waiting_time"]), size="small", transform=ax.transAxes)
        low, high = zip(*(each["interval"] for each in stuck), strict=True)
        ax.hlines(range(len(stuck)), low, high, INK)
        bars = [(_place(each, names), each["share"]) for each in stuck]
    else:
        title = f"Commonest in the runs at generation {data['settings']['generations']:,}"
        of, top = "members", data["simulated"]["final_commonest"]
        if top is None:
            _note(ax, "there are too many genotypes to count")
            return title
        bars = [(names[each["genotype"]], each["share"]) for each in top]
    for i, (text, share) in enumerate(bars):  # each name above its bar, where a long one has room
        ax.barh(i, share, 0.4, color=BLUE)
        ax.text(0, i - 0.3, f" {text}", family="monospace", size=8, **LITERAL)
    ax.set(xlabel=f"share of all {of}", ylabel="genotype", yticks=[])
    ax.set_ylim(max(len(bars), 4) - 0.5, -0.8)
    ax.locator_params(axis="x", nbins=5)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    return title


def _place(stall: Data, names: Labels) -> str:
    fitness = stall["fitness"]
    return names[stall["label"]] + ("" if fitness is None else f" ({fitness:.4g})")
