"""Path costs and the meta-level chain, against the exact chain: Thm 11."""

import itertools
import math
import pickle
from fractions import Fraction

import numpy as np
import pytest
from scipy.integrate import quad

import rhs_fast as rhs
import support
from rhs_fast.analysis.metastability.tributaries import cheapest_tributary

TWO_PEAKS = rhs.SGA([1, 0.5, 0.5, 1.1], mutation=0.03, crossover=0.8)
THREE_ALLELES = [[1, 0.6, 0.5], [0.6, 1.1, 0.65], [0.5, 0.65, 1.05]]
LOSSY = [[0.995, 0.005], [0.08, 0.92]]
# Each with the population sizes at which its exact chain is solved.
LANDSCAPES = {
    "two alleles": (rhs.WrightFisher([[1, 0.7], [0.7, 1.05]], 0.02), (500, 1000, 1500)),
    "three stable points": (rhs.WrightFisher(THREE_ALLELES, 0.03), (50, 64, 78)),
    "the fittest is fragile": (
        rhs.SGA([1, 0.4, 0.4, 1.2], mutation=rhs.LocusMutation([LOSSY] * 2), crossover=1),
        (16, 20, 24),
    ),
    "tournament": (
        rhs.SGA([3, 1, 2, 4], mutation=0.02, crossover=1, selection=rhs.Tournament(2)),
        (16, 20, 24),
    ),
}


def nearest(meta, indices, radius=0.15):
    """The populations that are beside one of these stable points."""
    points = meta.fixed_points.points[indices]
    return lambda counts: (
        np.linalg.norm(counts[:, None] / counts[0].sum() - points, axis=2).min(axis=1) < radius
    )


def rate(sizes, logarithms):
    """The ρ in ρ r + a + b / r."""
    return np.linalg.solve([[r, 1, 1 / r] for r in sizes], logarithms)[0]


def test_path_cost_is_the_papers_sum():
    path = np.random.default_rng(0).dirichlet(np.ones(4), 6)
    expected = sum(v @ np.log(v / TWO_PEAKS(u)) for u, v in itertools.pairwise(path))
    assert rhs.path_cost(TWO_PEAKS, path) == pytest.approx(expected, rel=1e-13)
    assert rhs.path_cost(TWO_PEAKS, [path, path]) == pytest.approx([expected] * 2)
    assert 0 <= rhs.path_cost(TWO_PEAKS, TWO_PEAKS.orbit(path[0], 30)) < 1e-25
    assert rhs.path_cost(TWO_PEAKS, path[:1]) == 0
    assert rhs.path_cost(TWO_PEAKS.select, [[1, 0, 0, 0], [3, 1, 0, 0]]) == np.inf
    with pytest.raises(ValueError, match="sequence of populations"):
        rhs.path_cost(TWO_PEAKS, path[0])


@pytest.mark.parametrize("exponent", [20, 140, 155, 162, 200, 300])
@pytest.mark.parametrize("crossover", [0, 0.6])
def test_path_cost_where_g_underflows(exponent, crossover):
    """Against the sum over parents, masks and mutations in fractions, which have no range."""
    rng, rate = np.random.default_rng(exponent), 10.0**-exponent
    G = rhs.SGA(1 + rng.random(8), mutation=rate, crossover=crossover)
    x, y = np.append(rng.dirichlet([1, 1]), np.zeros(6)), rng.dirichlet(np.ones(8))
    unmutated = rhs.SGA(G.fitness, mutation=0, crossover=crossover)(x)
    cost = 0
    for j in range(8):
        flips = [(i ^ j).bit_count() for i in range(8)]
        chance = sum(Fraction(unmutated[i]) * Fraction(rate) ** flips[i] for i in range(8))
        cost += y[j] * (math.log(y[j]) - math.log(chance.numerator) + math.log(chance.denominator))
    assert rhs.path_cost(G, [x, y]) == pytest.approx(cost, rel=1e-12)
    assert rhs.path_cost(G, [[x, y], [x, y]]) == pytest.approx([cost] * 2, rel=1e-12)


def test_an_underflow_is_never_an_infinite_cost():
    jump = [[1, 0, 0, 0], [0, 0, 0, 1]]
    G = rhs.SGA([1, 2, 3, 4], mutation=1e-200, crossover=0)
    assert rhs.path_cost(G, jump) == pytest.approx(400 * math.log(10))
    lopsided = rhs.LocusMutation([[[1, 1e-200], [0.5, 0.5]], [[1, 0], [0.5, 0.5]]])
    assert rhs.path_cost(rhs.SGA([1, 2, 3, 4], mutation=lopsided, crossover=0), jump) == np.inf
    ones = rhs.quotient(rhs.SGA(rhs.onemax(3), mutation=1e-200, crossover=0), "unitation")
    with pytest.raises(rhs.ConvergenceError, match="finite"):
        rhs.path_cost(ones, jump)


def test_the_chain_where_g_underflows():
    rare, rarer = (
        rhs.meta_chain(rhs.SGA([1, 0.5, 0.5, 1.1], mutation=rate, crossover=0.8)).costs
        for rate in (1e-100, 1e-200)
    )
    assert np.isfinite(rarer).all() and rarer == pytest.approx(rare, rel=1e-5)


@pytest.mark.parametrize("G", [TWO_PEAKS, rhs.Heuristic.from_function(TWO_PEAKS, 4, batched=True)])
def test_the_reference_costs(G):
    meta = rhs.meta_chain(G)
    low, high = np.argsort(meta.fixed_points.points[:, 3])
    assert 0.1487 < meta.costs[low, high] < 0.1488 and 0.3256 < meta.costs[high, low] < 0.3257
    assert meta.dominant == high and meta.ties == ()
    assert meta.tributary_costs[high] == meta.costs[low, high]
    for i, j in itertools.product(range(2), repeat=2):
        path = meta.paths[i][j]
        assert np.array_equal(path[[0, -1]], meta.fixed_points.points[[i, j]])
        assert rhs.path_cost(G, path) == meta.costs[i, j]
    odds = np.exp(-500 * (meta.costs[high, low] - meta.costs[low, high]))
    assert meta.stationary(500)[low] == pytest.approx(odds, rel=1e-12, abs=0)
    assert meta.stationary(10**18)[high] == 1
    assert repr(pickle.loads(pickle.dumps(meta))) == repr(meta)


@pytest.mark.parametrize("name", LANDSCAPES)
def test_costs_are_the_growth_rates_of_exact_waiting_times(name):
    G, sizes = LANDSCAPES[name]
    meta = rhs.meta_chain(G)
    count = len(meta.costs)
    assert count == (3 if name == "three stable points" else 2)
    chains = [rhs.Chain(G, r) for r in sizes]
    for i in range(count):
        others, x = np.arange(count) != i, meta.fixed_points[i].point
        times = [
            chain.hitting_time(nearest(meta, others), chain.lattice.nearest(x)).log_mean
            for chain in chains
        ]
        tolerance = 1e-4 if G.n == 2 else 0.03
        assert rate(sizes, times) == pytest.approx(meta.costs[i, others].min(), rel=tolerance)


@pytest.mark.parametrize("name", LANDSCAPES)
def test_theorem_11_the_steady_state_gathers_at_the_dominant_point(name):
    G, sizes = LANDSCAPES[name]
    meta = rhs.meta_chain(G)
    laws = [rhs.Chain(G, r).stationary() for r in sizes]
    assert laws[-1].probability(nearest(meta, [meta.dominant])) > 0.9
    for i in set(range(len(meta.costs))) - {meta.dominant}:
        rarity = [-np.log(law.probability(nearest(meta, [i], 0.3))) for law in laws]
        gap = meta.tributary_costs[i] - meta.tributary_costs[meta.dominant]
        assert rate(sizes, rarity) == pytest.approx(gap, rel=1e-4 if G.n == 2 else 0.06)
    fittest_peak = meta.fixed_points.points[:, G.optima[0]].argmax()
    assert (meta.dominant == fittest_peak) == (name != "the fittest is fragile")


def test_weak_selection_gives_the_diffusions_potential():
    G = rhs.WrightFisher([[1, 0.98], [0.98, 1.005]], 5e-4)
    meta, saddle = rhs.meta_chain(G), rhs.fixed_points(G)[2].point[0]
    for i, found in enumerate(meta.fixed_points):
        barrier, _ = quad(
            lambda x: 2 * (x - G([x, 1 - x])[0]) / (x - x * x), found.point[0], saddle
        )
        assert meta.costs[i, 1 - i] == pytest.approx(barrier, rel=0.005)


def test_ties_are_ties():
    meta = rhs.meta_chain(rhs.SGA([1, 0.5, 0.5, 1], mutation=0.03, crossover=0.8))
    assert meta.dominant is None and meta.ties == (0, 1) and "tie" in repr(meta)
    assert meta.stationary(100) == pytest.approx([0.5, 0.5], abs=1e-3)
    assert rhs.meta_chain(rhs.SGA([1, 0.5, 0.5, 1.001], mutation=0.03, crossover=0.8)).dominant == 0


def test_a_symmetry_of_the_landscape_is_one_of_the_costs():
    fitness = np.full(16, 0.5)
    fitness[[0, 3, 12, 15]] = 1.05, 1, 1, 1.05  # unchanged by complementing, and by reversing
    meta = rhs.meta_chain(rhs.SGA(fitness, mutation=1e-6, crossover=0.9))
    order = np.argsort(meta.fixed_points.points.argmax(axis=1))
    costs = meta.costs[np.ix_(order, order)]
    assert costs == pytest.approx(costs[::-1, ::-1], rel=1e-4)
    assert costs == pytest.approx(costs[np.ix_([0, 2, 1, 3], [0, 2, 1, 3])], rel=1e-4)
    assert (costs[:, None] <= costs[:, :, None] + costs + 1e-7).all()
    assert sorted(meta.ties) == sorted(order[[0, 3]])


def test_one_stable_point():
    meta = rhs.meta_chain(rhs.SGA([1, 2, 3, 4], mutation=0.01, crossover=0))
    assert meta.dominant == 0 and meta.stationary(10).tolist() == [1]


def test_it_says_which_condition_fails():
    fitness = [1, 0.5, 0.5, 1.1]
    truncation = rhs.SGA(fitness, mutation=0.1, crossover=0.8, selection=rhs.Truncation(0.5))
    logistic = rhs.Heuristic.from_function(lambda x: [a := 3.2 * x[0] * x[1] + 0.01, 1 - a], 2)
    for G, condition in (
        (rhs.SGA(fitness, mutation=0, crossover=0.8), "interior"),
        (truncation, "differentiable"),
        (logistic, "focused"),
    ):
        with pytest.raises(ValueError, match=condition):
            rhs.meta_chain(G)
    lethal = rhs.meta_chain(rhs.SGA([1, 0, 0.5, 1.1], mutation=0.03, crossover=0.8))
    assert not lethal.conditions["smooth"] and "not smooth" in repr(lethal)
    with pytest.raises(TypeError):
        lethal.conditions["smooth"] = lethal.conditions["interior"]


@pytest.mark.parametrize("seed", range(20))
def test_tributaries_against_every_tree(seed):
    costs = np.random.default_rng(seed).random((5, 5))
    costs += costs.T * (seed % 2)  # which makes cycles of cheapest edges common
    choices = np.array(list(itertools.product(range(5), repeat=5)))
    for root in range(5):
        trees = ends = choices[choices[:, root] == root]
        for _ in range(4):
            ends = np.take_along_axis(trees, ends, axis=1)
        trees, others = trees[(ends == root).all(axis=1)], np.arange(5) != root
        successors = np.where(others, cheapest_tributary(costs, root), root)
        assert (trees == successors).all(axis=1).any()
        least = costs[np.arange(5), trees][:, others].sum(axis=1).min()
        assert costs[np.arange(5), successors][others].sum() == pytest.approx(least)


def test_a_path_does_not_stop_short_in_a_long_shallow_valley():
    fitness = np.full(16, 0.5)
    fitness[[0, 3, 12, 15]] = 1, 1.05, 1.1, 1.02
    meta = rhs.meta_chain(rhs.SGA(fitness, mutation=0.01, crossover=0.9))
    assert meta.costs[0, 1] == pytest.approx(0.303122, rel=1e-5)


def test_a_climb_may_begin_in_a_basin_that_its_pass_does_not_touch():
    G = rhs.SGA(rhs.nk(4, 3, rng=0), mutation=0.005, crossover=0.8)
    meta = rhs.meta_chain(G)
    assert meta.costs[0, 2] == pytest.approx(0.377467, rel=1e-5)  # a straight path: 0.394718
    assert meta.costs[0, 2] < 0.8 * (meta.costs[0, 1] + meta.costs[1, 2])
    with pytest.raises(AttributeError, match="meta_chain"):
        meta.costs = None
    assert not meta.costs.flags.writeable and not meta.paths[0, 2].flags.writeable


@pytest.mark.skipif(not support.LONG, reason="about ten seconds")
def test_a_path_does_not_stay_with_the_pass_that_the_straight_line_meets():
    meta = rhs.meta_chain(rhs.SGA(rhs.nk(6, 3, rng=0), mutation=0.002, crossover=0.8))
    assert meta.costs[3, 4] < 0.11057  # the straight line leads to 0.14225


@pytest.mark.parametrize("length", [8, 12])
def test_twin_peaks_without_crossover_have_one_stable_point(length):
    fitness = rhs.unitation(1 + abs(np.arange(length + 1) - length // 2))
    meta = rhs.meta_chain(rhs.SGA(fitness, mutation=0.01, crossover=0))
    assert meta.dominant == 0 and meta.stationary(10).tolist() == [1]
    x = meta.fixed_points[0].point
    assert x == pytest.approx(x[::-1], rel=1e-6)
