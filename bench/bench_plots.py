"""Each picture, from a finished result to a PNG, beside the same in plain matplotlib.

An empty pair of axes is the floor for both sides.
"""

import io
import itertools

import numpy as np
import pytest

import rhs_fast as rhs

Figure = pytest.importorskip("matplotlib.figure").Figure
CORNERS = np.array([[0, 0], [0.437, 0.613], [0.619, -0.331], [1, 0.071]])


def two_peaks(mutation=0.03):
    return rhs.SGA([1, 0.5, 0.5, 1.1], mutation=mutation, crossover=0.8)


@pytest.fixture
def beside(compare):
    def png(draw):
        draw(ax := Figure().subplots())
        ax.figure.savefig(io.BytesIO())

    def run(name, size, plain, *arguments, **keywords):
        def ours(ax):
            getattr(rhs.plot, name)(*arguments, **keywords, ax=ax)

        compare(f"`plot.{name}`, {size}", lambda: png(ours), "matplotlib", lambda: png(plain))

    return run


def tetrahedron(ax):
    for edge in itertools.combinations(CORNERS, 2):
        ax.plot(*np.transpose(edge), "k", lw=1)
    for corner, name in zip(CORNERS, ("00", "01", "10", "11"), strict=True):
        ax.annotate(name, corner)
    ax.set(xticks=[], yticks=[], frame_on=False, aspect="equal", xlabel="populations")


def legend(ax):
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=4)


@pytest.mark.parametrize("generations", [100, 100_000, 1_000_000])
def test_run(beside, generations):
    run = rhs.simulate(two_peaks(), 25, generations, rng=0)
    found = rhs.epochs(run)

    def plain(ax):
        ax.plot(run.mean_fitness, lw=1, label="one run")
        levels = [point.mean_fitness for point in found.fixed_points]
        ax.hlines(levels, 0, generations, "grey", "--", label="predicted levels")
        spans = [(epoch.fixed_point.mean_fitness, epoch.start, epoch.stop) for epoch in found]
        ax.hlines(*np.transpose(spans), "orange", label="epochs")
        ax.set(xlabel="generation", ylabel="mean fitness")
        legend(ax)

    beside("run", f"{generations:,} generations", plain, run, epochs=found)


@pytest.mark.parametrize("r", [4, 40])
def test_simplex(beside, r):
    G = two_peaks()

    def plain(ax):
        tetrahedron(ax)
        counts = rhs.Lattice(4, r).states()
        spread = rhs.dispersion(counts, r)
        sizes = spread / spread.max() * min(130, 1e4 / len(counts))
        ax.scatter(*(counts / r @ CORNERS).T, sizes, "grey", lw=0, label="populations")
        starts = rhs.Lattice(4, 4).states() + 0.25
        xy = G.orbit(starts / 5, 60) @ CORNERS
        ax.plot(xy[..., 0], xy[..., 1], "C0", lw=0.7)
        ax.quiver(*xy[0].T, *(xy[1] - xy[0]).T, color="C0")
        found = rhs.fixed_points(G)
        for stable, face in ((True, "red"), (False, "white")):
            points = np.array([point.point for point in found if point.stable == stable])
            ax.scatter(*(points @ CORNERS).T, 60, face, edgecolors="red", label=f"stable: {stable}")
        legend(ax)

    beside("simplex", f"r = {r}", plain, G, r)


@pytest.mark.parametrize("r", [4, 20, 45])
def test_distribution(beside, r):
    law = rhs.Chain(two_peaks(), r).distribution(1)

    def plain(ax):
        tetrahedron(ax)
        order = np.argsort(law.probabilities)
        x, y = (law.lattice.states()[order] / r @ CORNERS).T
        dots = ax.scatter(
            x, y, min(300, (170 / r) ** 2), law.probabilities[order], norm="log", lw=0
        )
        ax.figure.colorbar(dots, label="probability")

    beside("distribution", f"4 types, r = {r}", plain, law)


def test_distribution_of_two_types(beside):
    r = 100_000
    law = rhs.Chain(rhs.WrightFisher([1, 1.01], 0.001), r).distribution(0)

    def plain(ax):
        ax.fill_between(np.arange(r + 1), law.probabilities[::-1], step="mid")
        ax.set(xlabel="copies", ylabel="probability")

    beside("distribution", f"2 types, r = {r:,}", plain, law)


@pytest.mark.parametrize("starts", [200, 40_000, 200_000])
def test_basins(beside, starts):
    result = rhs.basins(two_peaks(), starts, rng=0)

    def plain(ax):
        tetrahedron(ax)
        size = np.clip(1.5e5 / starts, 1, 30)
        ax.scatter(*(result.points @ CORNERS).T, size, result.labels, lw=0)
        for i, point in enumerate(result.fixed_points):
            ax.plot(*point.point @ CORNERS, "o", label=f"to point {i}")
        legend(ax)

    beside("basins", f"{starts:,} starts", plain, result)


@pytest.mark.parametrize("values", [20, 200])
def test_continuation(beside, values):
    result = rhs.continuation(two_peaks, np.linspace(0.01, 0.1, values))

    def plain(ax):
        for branch in result.branches:
            y = np.array([point.mean_fitness for point in branch.fixed_points])
            (solid,) = ax.plot(branch.values, np.where(branch.stable, y, np.nan), "C0-")
            (dashed,) = ax.plot(branch.values, np.where(branch.stable, np.nan, y), "C1--")
        solid.set_label("stable")
        dashed.set_label("unstable")
        for event in (*result.bifurcations, *result.thresholds):
            ax.plot(event.value, event.fixed_point.mean_fitness, "ko", label=event.kind)
        ax.set(xlabel="parameter", ylabel="mean fitness")
        legend(ax)

    beside("continuation", f"{values} values", plain, result)


def test_fixed_points(beside):
    meta = rhs.meta_chain(two_peaks())

    def plain(ax):
        arrow = {"arrowstyle": "-|>", "connectionstyle": "arc3,rad=0.15"}
        for i, (x, point) in enumerate(zip((-1, 1), meta.fixed_points, strict=True)):
            ax.plot(x, 0, "o", label="dominant" if i == meta.dominant else "stable point")
            ax.text(x, 0, f"type {point.point.argmax()}\nmean fitness {point.mean_fitness:.4g}")
            ax.annotate("", (-x, 0), (x, 0), arrowprops=arrow)
            ax.text(0.3 * x, 0.15 * x, f"{meta.costs[i, 1 - i]:.3g}")
        ax.set(xlim=(-1.9, 1.9), ylim=(-0.7, 0.7), aspect="equal", xlabel="an arrow's cost ρ")
        ax.set(xticks=[], yticks=[], frame_on=False)
        legend(ax)

    beside("fixed_points", "2 stable points", plain, meta)
