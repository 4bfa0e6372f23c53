"""Large populations of two types: reference values, the choice of method, and awkward inputs."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import binom

import rhs_fast as rhs
from rhs_fast.chains.quadrature import refinement
from rhs_fast.chains.quadrature.grid import LEVELS, make_grid
from support import LONG

WF, FIXED, LOST = rhs.WrightFisher, rhs.contains(0, "all"), rhs.contains(1, "all")
BILLION = pytest.mark.skipif(not LONG, reason="takes a gigabyte")
MILD = WF([1.002, 1], 1e-5)


def both(G, r):
    return rhs.Chain(G, r, workers=1), rhs.Chain(G, r, "elimination", workers=1)


@pytest.mark.parametrize("level", range(LEVELS))
def test_a_grid_sums_a_binomial_up_to_a_cut(level):
    r, cut = 10**6, 300_400
    grid = make_grid(r, level, (cut,))
    assert grid.weights.min() > 0
    assert set(make_grid(r, level, (cut,), None, 7.0).nodes) < set(grid.nodes)
    for p in (1e-6, 1e-3, 0.3, 0.31):
        masses = np.exp(grid.mixture(np.array([[p, 1 - p]]), np.zeros(1)))
        assert_allclose(masses, grid.weights * binom.pmf(grid.nodes, r, p), 1e-9, 1e-200)
        assert_allclose(masses[grid.nodes < cut].sum(), binom.cdf(cut - 1, r, p), 1e-9)


@pytest.mark.parametrize(
    ("s", "r", "chance", "mean", "tolerance"),
    [
        (2**-14, 10**6, 1.220603588e-4, 176080.069, 4e-9),
        pytest.param(2**-24, 10**9, 1.1920928e-7, 1.7950400e8, 5e-8, marks=BILLION),
    ],
)
def test_fixation(s, r, chance, mean, tolerance):
    time = rhs.Chain(WF([1 + s, 1]), r).hitting_time(FIXED, [1, r - 1], LOST)
    assert_allclose([time.probability, time.conditional.mean], [chance, mean], tolerance)
    assert time.method == "quadrature"
    assert 0 < time.error < 1e-8


@pytest.mark.parametrize(
    ("s", "u", "r", "mean", "tolerance"),
    [
        (2**-15, 1e-9, 10**6, 5.27309246e33, 2e-9),
        pytest.param(2**-25, 1e-12, 10**9, 1.2903901e36, 5e-8, marks=BILLION),
    ],
)
def test_a_wait_against_selection_is_exponential(s, u, r, mean, tolerance):
    time = rhs.Chain(WF([1 - s, 1], u), r).hitting_time(FIXED, 1)
    assert_allclose([time.mean, time.quantile(0.5) / np.log(2)], mean, tolerance)


def test_stationary_mean():
    law = rhs.Chain(WF([1 - 2**-17, 1], 1e-7), 10**6).stationary()
    assert_allclose(law.mean[0], 0.0139107684, 5e-9)


def test_a_time_series_of_thousands_of_generations():
    r = 5000
    chain = rhs.Chain(WF([[1.002, 1.012], [1.012, 1]], 1e-6), r)
    law = chain.distribution(0, [1, r - 1])
    for t, k, n in [(780, 1, 22), (2660, 15, 20), (2840, 12, 20), (3180, 15, 36), (3300, 18, 38)]:
        law = chain.distribution(t - law.generation, law)
        law = law.condition(lambda counts, k=k, n=n: binom.pmf(k, n, counts[:, 0] / r))
    assert (law.method, round(law.total_log_likelihood, 4)) == ("quadrature", -15.1003)


def test_drift_halves_heterozygosity_as_it_should_while_the_size_changes():
    def size(t):
        return 20_000 if t < 3000 else 40 if t < 3005 else 10**5

    law = rhs.Chain(WF([1, 1]), size).distribution(4000, [0.5, 0.5])
    log = law.condition(lambda counts: counts.prod(axis=1) / 1e10).log_likelihood
    kept = np.log1p(-1 / np.array([20_000, 40, 10**5])) @ [3000, 5, 995]
    assert_allclose(log, np.log(0.25) + kept, 0, 1e-9)


def test_small_chains_and_rough_sets_stay_on_the_lattice():
    def even(counts):
        return counts[:, 0] % 2 == 0

    assert rhs.Chain(MILD, 2000).stationary().method == "elimination"
    assert rhs.Chain(MILD, 2000).cost().method == "elimination"
    chain = rhs.Chain(MILD, 2001)
    assert chain.stationary().method == chain.cost().method == "quadrature"
    assert chain.hitting_time(even, [1, 2000]).method == "elimination"
    assert_allclose(*(each.stationary().probability(even) for each in both(MILD, 2001)), 1e-11)


def test_one_odd_population_is_never_stepped_over():
    def apply(p):
        return np.where(np.abs(p[:, :1] - 1001 / 3000) < 1e-9, [0.9, 0.1], MILD(p))

    G = rhs.Heuristic.from_function(apply, 2, batched=True)
    for chains, target in (both(G, 3000), FIXED), (both(MILD, 3000), lambda c: c[:, 0] == 1777):
        ours, exact = (chain.hitting_time(target, 1) for chain in chains)
        assert ours.method == "quadrature"
        assert_allclose(ours.mean, exact.mean, ours.error)


@pytest.mark.parametrize("populations", [rhs.near([0.4, 0.6], 0.01), "optimum", ~LOST & ~FIXED])
def test_sets_and_conditions(populations):
    ours, exact = (chain.distribution(40, [1, 1199]) for chain in both(MILD, 1200))
    assert_allclose(ours.log_probability(populations), exact.log_probability(populations), 0, 1e-10)
    ours, exact = ours.condition(populations), exact.condition(populations)
    assert_allclose(ours.probabilities, exact.probabilities, ours.error, 1e-250)


def test_logarithms_beyond_doubles():
    ours, exact = (chain.distribution(9, [1, 1099]) for chain in both(WF([0.5, 1]), 1100))
    assert exact.log_probability(FIXED) < -1000
    assert_allclose(ours.log_probability(FIXED), exact.log_probability(FIXED), 1e-10)
    assert_allclose(ours.log_probabilities, exact.log_probabilities, 1e-8)


def test_a_heuristic_that_depends_on_time():
    def apply(p, t):
        return WF([1 + 0.05 * np.sin(t), 1], 1e-4)(p)

    G = rhs.Heuristic.from_function(apply, 2, batched=True, time_dependent=True)
    ours, exact = (chain.distribution(12, t=3) for chain in both(G, 1200))
    assert (ours.method, ours.generation) == ("quadrature", 15)
    assert_allclose(ours.probabilities, exact.probabilities, ours.error, 1e-250)


@pytest.mark.parametrize(("first", "then"), [(1500, 30), (30, 2500), (1500, 2500), (2500, 2500)])
def test_a_distribution_starts_a_chain_of_any_size(first, then):
    answers = []
    for before, after in zip(both(MILD, first), both(MILD, then), strict=True):
        start = before.distribution(10, [0.6, 0.4])
        time = after.hitting_time(rhs.contains(0, 0.62), start, LOST)
        law = after.quasi_stationary(FIXED, start)
        answers.append([time.probability, time.conditional.mean, *time.cdf([0, 1, 9]), law.decay])
    assert_allclose(*answers, 1e-9)


def test_structural_zeros_and_endless_times():
    chain = rhs.Chain(WF([1.001, 1]), 3000)
    assert chain.distribution(10**12, 1).log_probability(rhs.contains(0)) == -np.inf
    with pytest.raises(ValueError, match="impossible"):
        chain.distribution(10**12, 1).condition(FIXED)
    chance = chain.hitting_time(FIXED, [1, 2999]).probability
    assert_allclose(chain.distribution(10**30, [1, 2999]).mean[0], chance, 1e-9)
    assert_allclose(chain.stationary([1, 2999]).probability(FIXED), chance, 1e-9)
    assert chain.hitting_time(FIXED, chain.distribution(20, [1, 2999]).condition(FIXED)).mean == 0


def test_grids_that_disagree_give_way_to_the_lattice_or_raise(monkeypatch):
    chain, exact = both(MILD, 2500)
    law, time = chain.stationary(), chain.hitting_time(FIXED, 1)
    monkeypatch.setattr(refinement, "TOLERANCE", -1.0)
    assert_allclose(law.probabilities, exact.stationary().probabilities, 1e-13)
    assert time.std == exact.hitting_time(FIXED, 1).std
    assert chain.stationary().method == "elimination"
    with pytest.raises(rhs.ConvergenceError, match="finest grids differ"):
        rhs.Chain(MILD, 2500, "quadrature").stationary()


def test_results_pickle_and_go_on_answering():
    chain = rhs.Chain(MILD, 3000)
    time = chain.hitting_time(lambda counts: counts[:, 0] > 2000, [1, 2999], LOST).conditional
    assert pickle.loads(pickle.dumps(time)).quantile(0.5) == time.quantile(0.5)
    law = chain.distribution(0)
    for _ in range(25):
        law = chain.distribution(1, law).condition(lambda counts: counts[:, 0] / 3000)
    assert_allclose(pickle.loads(pickle.dumps(law)).probabilities, law.probabilities, 1e-12)


def test_bad_questions():
    chain = rhs.Chain(MILD, 10**6)
    with pytest.raises(ValueError, match="is empty"):
        chain.hitting_time(lambda counts: counts[:, 0] < 0)
    with pytest.raises(ValueError, match="1,000,001 states"):
        chain.distribution(1).condition([1, 2])
    with pytest.raises(ValueError, match="only distribution"):
        rhs.Chain(MILD, lambda t: 10**6).stationary()
    with pytest.raises(ValueError, match="cannot answer"):
        rhs.Chain(MILD, 100, "quadrature").eigenvalues()
    with pytest.raises(rhs.TooLargeError, match="r up to 2,000,000,000"):
        rhs.Chain(MILD, 10**10, "quadrature").stationary()


def test_a_smooth_bump_between_the_nodes_is_found():
    """Too gentle to show from one count to the next. The diffusion limit is right to O(height)."""
    r, width, height = 2 * 10**6, 10, 2e-7
    nodes = np.union1d(*(make_grid(r, level, (1, r)).nodes for level in (0, 1)))
    widest = np.diff(nodes).argmax()
    centre = nodes[widest : widest + 2].mean()

    class Bump(rhs.Heuristic):
        batched = True

        def apply(self, p):
            q = p.copy()
            q[..., 0] *= 1 + height * np.exp(-(((r * p[..., 0] - centre) / width) ** 2) / 2)
            return q / q.sum(axis=-1, keepdims=True)

    time = rhs.Chain(Bump(2), r, workers=1).hitting_time(FIXED, [1, r - 1])
    beyond = np.exp(-2 * height * width * np.sqrt(2 * np.pi))
    assert time.method == "quadrature"
    assert_allclose(time.probability, 1 / (centre + (r - centre) * beyond), rtol=1e-9)
