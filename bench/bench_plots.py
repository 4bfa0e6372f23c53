"""Each picture, from a finished result to a PNG. Nearly all of the time is matplotlib's."""

import io

import numpy as np
import pytest

import rhs_fast as rhs


def two_peaks(mutation=0.03):
    return rhs.SGA([1, 0.5, 0.5, 1.1], mutation=mutation, crossover=0.8)


RESULTS = {
    "run": lambda: rhs.simulate(two_peaks(), 25, 100_000, rng=0),
    "simplex": two_peaks,
    "distribution": lambda: rhs.Chain(two_peaks(), 20).stationary(),
    "basins": lambda: rhs.basins(two_peaks(), 40_000, rng=0),
    "continuation": lambda: rhs.continuation(two_peaks, np.linspace(0.01, 0.1, 20)),
    "fixed_points": lambda: rhs.meta_chain(two_peaks()),
}


@pytest.mark.parametrize("name", RESULTS)
def test_picture(report, name):
    Figure, result = pytest.importorskip("matplotlib.figure").Figure, RESULTS[name]()

    def draw():
        getattr(rhs.plot, name)(result, ax=Figure().subplots()).figure.savefig(io.BytesIO())

    draw()
    report(f"`plot.{name}`", draw)
