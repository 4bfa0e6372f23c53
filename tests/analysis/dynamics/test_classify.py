"""The paper's properties, Lyapunov functions, convergence and basins: Thms 7 to 10."""

import pickle

import numpy as np
import pytest

import rhs_fast as rhs

FITNESS = [1, 0.5, 0.5, 1.1]
TWO_PEAKS = rhs.SGA(FITNESS, mutation=0.03, crossover=0.8)
NAMES = "ergodic absorbing regular focused hyperbolic normal logarithmically_convergent".split()  # noqa: SIM905


def summary(G, r=None):
    """A letter for each verdict, in capitals if it is proved."""
    found = rhs.classify(G, r)
    verdicts = [getattr(found, name) for name in NAMES]
    assert all(verdict or verdict.witness is not None for verdict in verdicts)
    assert repr(pickle.loads(pickle.dumps(found))) == repr(found)
    return "".join(("ft", "FT")[verdict.proved][bool(verdict)] for verdict in verdicts)


def logistic(a):
    def f(x):
        first = a * x[:, :1] * x[:, 1:] + 0.01
        return np.hstack([first, 1 - first])

    return rhs.Heuristic.from_function(f, 2, batched=True)


@pytest.mark.parametrize(
    "G, expected",
    [
        (rhs.SGA(FITNESS, mutation=0.03, crossover=0), "TFTTTTT"),
        (rhs.SGA(FITNESS, mutation=1e-200, crossover=0), "TFTTTTT"),
        (TWO_PEAKS, "TFTtTtt"),
        (rhs.Heuristic.from_function(TWO_PEAKS, 4, batched=True), "TFttttt"),
        (rhs.SGA(FITNESS, mutation=0, crossover=0.8), "FTTtTtt"),
        (rhs.SGA(FITNESS, mutation=0.5, crossover=0.8), "TFftTtt"),
        (rhs.SGA([1, 1, 1, 1], mutation=0, crossover=0.8), "FTTtFFt"),
        (rhs.SGA([0, 1, 2, 3], mutation=0.01, crossover=0), "TFFFFFt"),
        (rhs.SGA(FITNESS, mutation=0.03, crossover=0.8, selection=rhs.Truncation(0.5)), "TFfFFFt"),
        (rhs.Linear([[0, 1], [2, 0]]), "FFTFfFf"),
        (rhs.SGA(rhs.nk(10, 1, rng=0), mutation=0.01, crossover=0.5), "TFttttt"),
    ],
)
def test_verdicts_and_which_are_proved(G, expected):
    assert summary(G) == expected


def test_a_recessive_allele_dies_out_too_slowly():
    G = rhs.WrightFisher([[1, 1], [1, 0.5]])
    assert summary(G) == "FTTtFFf"
    coarse, fine = rhs.convergence_time(G, None, [1e-3, 1e-4])
    assert fine / coarse == pytest.approx(10, rel=0.02)


def test_the_witness_of_a_cycle_is_the_cycle():
    G = logistic(3.2)
    cycle = rhs.classify(G).focused.witness
    assert G(cycle) == pytest.approx(cycle[::-1], abs=1e-12) and np.ptp(cycle[:, 0]) > 0.1


def test_a_cycle_that_repels_is_found_too():
    def steep(x):  # a deviation from ½ changes sign, and grows only if it is a little over ¼
        d = x[:, :1] - 0.5
        d = -d * (0.5 + 8 * d**2) * (d**2 < 0.09)
        return np.hstack([0.5 + d, 0.5 - d])

    verdict = rhs.classify(rhs.Heuristic.from_function(steep, 2, batched=True)).focused
    assert not verdict and sorted(verdict.witness[:, 0]) == pytest.approx([0.25, 0.75])


@pytest.mark.parametrize("r", [1, 2, 3])
@pytest.mark.parametrize(
    "G",
    [
        TWO_PEAKS,
        rhs.SGA(FITNESS, mutation=0, crossover=0.5),
        rhs.SGA(FITNESS, mutation=1, crossover=0.5),
        rhs.SGA(FITNESS, mutation=[0.1, 0], crossover=0.5),
        rhs.SGA(FITNESS, mutation=rhs.OneFlip(), crossover=0),
        rhs.SGA(FITNESS, mutation=rhs.OneFlip(), crossover=0.5),
        rhs.Linear([[1, 1, 0], [0, 0, 1], [0, 1, 0]]),
    ],
)
def test_recurrence_agrees_with_the_chain(G, r):
    found, chain = rhs.classify(G, r), rhs.Chain(G, r)
    assert found.ergodic.proved and bool(found.ergodic) == chain.is_ergodic
    assert found.absorbing.proved and bool(found.absorbing) == chain.is_absorbing


def test_theorem_7_mean_fitness_rises_under_selection_alone():
    G = rhs.WrightFisher([[1, 0.7, 0.2], [0.7, 0.9, 1.3], [0.2, 1.3, 0.6]])
    for phi in G.mean_fitness, lambda p: -G.mean_fitness(p):
        verdict = rhs.check_lyapunov(G, phi, 300, rng=0)
        assert verdict and not verdict.proved
    assert (rhs.basins(G, 1000, rng=0).labels >= 0).all()


def test_functions_that_are_not_lyapunov():
    verdict = rhs.check_lyapunov(TWO_PEAKS, TWO_PEAKS.mean_fitness, rng=0)
    assert not verdict and verdict.proved
    assert TWO_PEAKS.mean_fitness(TWO_PEAKS(verdict.witness)) < verdict.witness @ FITNESS
    assert not rhs.check_lyapunov(TWO_PEAKS, lambda p: 1.0, 50)
    assert not rhs.check_lyapunov(TWO_PEAKS, np.sum, 50)
    for phi in lambda p: np.nan, lambda p: p, 3:
        with pytest.raises(ValueError, match="phi"):
            rhs.check_lyapunov(TWO_PEAKS, phi, 5)


def test_theorem_8_a_large_population_follows_the_flow():
    start = np.array([1, 3, 3, 3]) / 10
    worst = {
        r: rhs.simulate(TWO_PEAKS, r, 20, start=start, replicates=400, rng=1).deviation.max(axis=1)
        for r in (100, 10_000, 1_000_000)
    }
    within = [(deviation < 0.02).mean() for deviation in worst.values()]
    assert within[0] < 0.05 < within[1] < within[2] == 1
    assert worst[10_000].mean() / worst[1_000_000].mean() == pytest.approx(10, rel=0.1)


def test_theorem_9_the_steady_state_gathers_near_the_fixed_points():
    G = rhs.WrightFisher([[1, 0.6], [0.6, 1.05]], 0.03)
    found = rhs.classify(G, 10)
    assert found.ergodic and found.focused
    low, high, saddle = (rhs.near(x, 0.05) for x in found.fixed_points.points)
    away = [
        rhs.Chain(G, r).stationary().probability(~(low | high | saddle)) for r in (20, 200, 2000)
    ]
    assert away[0] > 0.3 > away[1] > 1e-4 > away[2]
    absorbing = rhs.SGA(FITNESS, mutation=0, crossover=0.8)
    assert rhs.classify(absorbing, 8).absorbing
    law = rhs.Chain(absorbing, 8).stationary("random")
    assert law.probability(lambda counts: counts.max(axis=1) == 8) == pytest.approx(1, abs=1e-14)


def test_theorem_10_time_grows_with_the_logarithm_of_the_distance():
    assert rhs.classify(TWO_PEAKS).logarithmically_convergent
    starts = np.random.default_rng(0).dirichlet(np.ones(4), (50, 1))
    times = rhs.convergence_time(TWO_PEAKS, starts, [1e-4, 1e-8, 1e-12])
    found = rhs.basins(TWO_PEAKS, starts)
    rates = np.array([abs(p.eigenvalues[0]) for p in found.fixed_points])[found.labels]
    assert abs(np.diff(times) - np.log(1e-4) / np.log(rates)).max() < 2


def test_convergence_time_is_the_first_arrival():
    end = rhs.fixed_point(TWO_PEAKS, "01").point
    distances = np.linalg.norm(TWO_PEAKS.orbit([0, 1, 0, 0], 200) - end, axis=1)
    for delta in 10, 0.1, 1e-10:
        assert rhs.convergence_time(TWO_PEAKS, "01", delta) == (distances < delta).argmax()
    with pytest.raises(ValueError, match="delta"):
        rhs.convergence_time(TWO_PEAKS, "01", 0)
    with pytest.raises(rhs.ConvergenceError):
        rhs.convergence_time(logistic(3.2), None, 0.1)


@pytest.mark.parametrize(
    "G",
    [
        TWO_PEAKS,
        rhs.Heuristic.from_function(TWO_PEAKS, 4, batched=True),
        rhs.SGA([1, 0.01, 0.01, 300], mutation=1e-5, crossover=1),
        rhs.SGA(FITNESS, mutation=0.03, crossover=0.8, selection=rhs.Truncation(0.7)),
        rhs.SGA(rhs.nk(5, 3, rng=2), mutation=0.003, crossover=0.9),
    ],
)
def test_basins_agree_with_long_iteration(G):
    starts = np.random.default_rng(0).dirichlet(np.full(G.n, 0.2), (20, 50))
    found = rhs.basins(G, starts, workers=2)
    assert found.labels.shape == (20, 50) and found.sizes.sum() == 1000
    assert len(found.fixed_points) > 1
    assert abs(found.limits - G.iterate(starts, 3000)).max() < 1e-6
    assert np.array_equal(found.labels, rhs.basins(G, starts, workers=1))


def test_basins_on_the_faces_of_the_simplex():
    G, grid = rhs.SGA([1, 0.5, 0.6, 1.1], mutation=0, crossover=0.8), rhs.Lattice(4, 20).states()
    found = pickle.loads(pickle.dumps(rhs.basins(G, grid)))
    assert abs(found.limits - G.iterate(grid, 2000)).max() < 1e-12
    assert sum(not p.stable for p in found.fixed_points) == 2


def test_basins_without_limits():
    found = rhs.basins(rhs.Linear([[0, 1], [2, 0]]), 1000, rng=0)
    assert (found.labels == -1).all() and "1,000 with no limit" in repr(found)
    assert rhs.basins(TWO_PEAKS, np.empty((0, 4))).labels.shape == (0,)
    with pytest.raises(ValueError, match="continuum"):
        rhs.basins(rhs.SGA([1, 1], mutation=0, crossover=0), 5000, rng=0)


@pytest.mark.parametrize("compiled", [True, False])
def test_convergence_times_of_a_batch_are_those_of_each_orbit(compiled):
    G = rhs.SGA([1, 0.5, 0.5, 1.1], mutation=0.03, crossover=0.8)
    starts = np.random.default_rng(0).dirichlet(np.ones(4), 300)
    orbits, deltas = G.orbit(starts, 400), np.array([[2], [1e-2], [1e-9]])
    expected = (np.linalg.norm(orbits - orbits[-1], axis=-1)[:, None] < deltas).argmax(axis=0)
    model = G if compiled else rhs.Heuristic.from_function(G, 4, batched=True)
    assert np.array_equal(rhs.convergence_time(model, starts, deltas), expected)


def test_a_batch_that_rounding_holds_away_is_given_up():
    G = rhs.SGA([1, 1, 1, 1.001], mutation=1e-4, crossover=0.8)
    starts = np.random.default_rng(0).dirichlet(np.ones(4), 64)
    with pytest.raises(rhs.ConvergenceError, match="rounding keeps it away"):
        rhs.convergence_time(G, starts, 1e-15)


def test_an_eigenvalue_that_only_rounds_to_one_proves_nothing():
    G = rhs.WrightFisher([[1, 1], [1, 0.5]], [[1, 0], [1e-20, 1]])
    hyperbolic = rhs.classify(G).hyperbolic
    assert hyperbolic.holds or not hyperbolic.proved
