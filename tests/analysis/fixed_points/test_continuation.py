"""Branches and bifurcations, against formulas and against the fixed points at each value."""

import pickle

import numpy as np
import pytest
from scipy.optimize import brentq

import rhs_fast as rhs
import support


def two_peaks(mutation):
    return rhs.SGA([1, 0.5, 0.5, 1.1], mutation=mutation, crossover=0.8)


@pytest.mark.parametrize("values", [np.linspace(0.2, 0, 11), np.geomspace(1e-9, 0.2, 9)])
def test_the_onset_of_bistability_is_a_fold(values):
    found = rhs.continuation(two_peaks, values)
    (fold,) = found.bifurcations
    assert found.folds == found.stability_changes == (fold,)
    assert fold.fixed_point.eigenvalues[0] == pytest.approx(1, abs=1e-7)
    assert [len(rhs.fixed_points(two_peaks(fold.value + d))) for d in (-1e-8, 1e-8)] == [3, 1]
    branch = found.branches[fold.branch]
    assert branch.values.max() == fold.value and branch.stable[0] != branch.stable[-1]
    for value, points in zip(values, found.fixed_points, strict=True):
        assert points.points == pytest.approx(rhs.fixed_points(two_peaks(value)).points, abs=1e-10)
    for value, x in zip(branch.values, branch.points, strict=True):
        assert two_peaks(value)(x) == pytest.approx(x, rel=1e-9, abs=0)
    assert repr(pickle.loads(pickle.dumps(found))) == repr(found)


def test_a_pitchfork():
    # At ½, dG is (1 - 2u) · 2 / (1 + h).
    found = rhs.continuation(lambda u: rhs.WrightFisher([[1, 0.5], [0.5, 1]], u), [0.01, 0.1, 0.3])
    (event,) = found.bifurcations
    assert event.kind == "branch point" and event.value == pytest.approx(0.125, abs=1e-7)
    assert [len(points) for points in found.fixed_points] == [3, 3, 1]


def test_branches_that_enter_the_simplex_through_a_vertex():
    found = rhs.continuation(
        lambda h: rhs.WrightFisher([[1, h], [h, 0.8]]), np.linspace(0.5, 1.5, 8)
    )
    assert [event.value for event in found.stability_changes] == pytest.approx([0.8, 1], abs=1e-7)
    assert [len(points) for points in found.fixed_points] == [3, 3, 3, 2, 3, 3, 3, 3]


def test_period_doubling_in_a_function_of_the_users():
    def logistic(a):
        return rhs.Heuristic.from_function(lambda x: [y := a * x[0] * x[1], 1 - y], 2)

    (event,) = rhs.continuation(logistic, [2, 3.5], start=[0.5, 0.5]).bifurcations
    assert event.kind == "flip" and event.value == pytest.approx(3, abs=1e-6)


def test_a_complex_pair_crosses_once():
    def rotation(gain):
        shift = np.roll(np.eye(3), 1, axis=0)

        def f(x):
            weights = np.exp(gain * (x @ shift))
            return weights / weights.sum(axis=1, keepdims=True)

        return rhs.Heuristic.from_function(f, 3, batched=True)

    (event,) = rhs.continuation(rotation, [1, 4], start="random").bifurcations
    assert event.kind == "torus" and event.value == pytest.approx(3, abs=1e-6)


def test_the_error_threshold():
    def family(mutation):
        return rhs.quotient(
            rhs.SGA(rhs.needle(20, 10), mutation=mutation, crossover=0), "unitation"
        )

    found = rhs.continuation(family, np.linspace(0.01, 0.2, 10))
    assert len(found.branches) == 1 and not found.bifurcations
    (threshold,) = found.thresholds
    assert threshold.value == pytest.approx(1 - 10 ** (-1 / 20), rel=0.03)


def needle_threshold(length):
    """The c at which a rare needle of twice the fitness just replaces itself.

    A line of its descendants is at the needle after t generations with a chance that is known, and
    each such visit doubles it: the threshold is where one visit is expected.
    """
    t = np.arange(1, 40 * length)

    def surplus(c):
        return (((1 + (1 - 2 * c / length) ** t) / 2) ** length - 2.0**-length).sum() - 1

    return brentq(surplus, 0.3, 1.2)


@pytest.mark.parametrize("selection", [rhs.Tournament(2), rhs.Proportional()])
@pytest.mark.parametrize("length", [40, 50, 100, 200] if support.LONG else [70])
def test_a_threshold_sharper_than_rounding(length, selection):
    def family(c):
        G = rhs.SGA(rhs.needle(length, 2), mutation=c / length, crossover=0, selection=selection)
        return rhs.quotient(G, "unitation")

    found = rhs.continuation(family, np.linspace(0.3, 1.2, 4))
    assert len(found.branches) == 1 and not found.bifurcations
    (threshold,) = found.thresholds
    assert threshold.value == pytest.approx(needle_threshold(length), abs=3e-5)
    assert threshold.value == pytest.approx(length * (1 - 2 ** (-1 / length)), rel=0.02)


def test_a_threshold_at_which_the_point_jumps():
    """Survival of the flattest: two types that barely exchange members change places at 1."""

    def family(fitness):
        return rhs.Linear([[fitness, 1e-14], [1e-14, 1]])

    found = rhs.continuation(family, [0.6, 0.9, 1.7])
    (threshold,) = found.thresholds
    assert threshold.value == pytest.approx(1, abs=1e-4) and len(found.branches) == 1


@pytest.mark.parametrize("seed", range(3))
def test_a_closed_branch_round_any_one_value_is_found(seed):
    values = np.linspace(0, 1, 25)
    centre = values[1 + 4 * np.random.default_rng(seed).integers(6)] + 0.001
    fold = rhs.continuation(two_peaks, [0.05, 0.2]).folds[0].value

    def family(value):
        return two_peaks(fold + 0.02 * np.tanh(((value - centre) / 0.03) ** 2 - 1))

    found = rhs.continuation(family, values)
    assert [f.value for f in found.folds] == pytest.approx([centre - 0.03, centre + 0.03], abs=1e-6)


@pytest.mark.parametrize("height", [-1e-5, 1e-5])
def test_two_crossings_within_one_step(height):
    def family(t):  # dG at ½ passes 1 at a rate of 0.125
        return rhs.WrightFisher([[1, 0.5], [0.5, 1]], 0.125 - height + 0.1 * (t - 0.4321) ** 2)

    found = rhs.continuation(family, [0, 1], start=[0.5, 0.5])
    events = [event.value for event in (*found.bifurcations, *found.thresholds)]
    assert events == pytest.approx([0.4221, 0.4421] if height > 0 else [0.4321], abs=1e-4)


def test_a_branch_of_a_quotient_loses_its_stability_to_an_asymmetric_direction():
    def source(mutation):
        return rhs.SGA(rhs.jump(8, 3), mutation=mutation, crossover=rhs.Uniform(1))

    def family(mutation):
        return rhs.quotient(source(mutation), "unitation")

    found = rhs.continuation(family, [0.0075, 0.03], start="random")
    (event,) = found.stability_changes
    assert not found.branches[0].stable[0] and found.branches[0].stable[-1]
    x = family(event.value).partition.lift(event.fixed_point.point)
    assert abs(np.linalg.eigvals(source(event.value).jacobian(x))).max() == pytest.approx(1, 1e-7)


def test_crossover_makes_the_threshold_a_hysteresis_with_no_dense_matrix():
    found = rhs.continuation(
        lambda u: rhs.SGA(rhs.needle(9, 2), mutation=u, crossover=0.7), np.linspace(0.01, 0.08, 8)
    )
    low, high = (fold.value for fold in found.folds)
    for u, count in (low - 1e-4, 1), (low + 1e-4, 2), (high - 1e-4, 2), (high + 1e-4, 1):
        assert len(rhs.stable_points(rhs.SGA(rhs.needle(9, 2), mutation=u, crossover=0.7))) == count


@pytest.mark.parametrize("values", [[0.1], [0.1, 0.1], [0.1, 0.3, 0.2], [0, np.nan], 0.1, [0.5, 2]])
def test_bad_values(values):
    with pytest.raises(ValueError):
        rhs.continuation(two_peaks, values)


def test_a_branch_goes_round_the_corners_of_truncation():
    def family(mutation):
        selection = rhs.Truncation(0.5)
        return rhs.SGA([1, 0.5, 0.5, 1.1], mutation=mutation, crossover=0.9, selection=selection)

    values = np.linspace(0.01, 0.4, 6)
    for value, points in zip(values, rhs.continuation(family, values).fixed_points, strict=True):
        expected = rhs.stable_points(family(value)).points
        assert points.stable.points == pytest.approx(expected, abs=1e-9)
