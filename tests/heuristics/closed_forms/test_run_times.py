"""Published run times of hill climbers, and annealing's equilibrium, from the exact chain."""

import numpy as np
import pytest

import rhs_fast as rhs
from rhs_fast.heuristics.closed_forms.mutation import IndependentBits
from support import assert_relative


def run_time(G, by=None, **options):
    return rhs.Chain(G if by is None else rhs.quotient(G, by), 1).hitting_time("optimum", **options)


@pytest.mark.parametrize("by", [None, "unitation"])
def test_one_flip_on_a_royal_road_block(by):
    G = rhs.EvolutionStrategy(rhs.royal_road(1, 8), mutation=rhs.OneFlip())
    assert run_time(G, by).mean == pytest.approx(301.20476, abs=1e-5)


def test_onemax():
    G = rhs.EvolutionStrategy(rhs.onemax(100), mutation=0.01)
    assert run_time(G, "unitation").mean == pytest.approx(1069.5385, abs=1e-4)
    G = rhs.EvolutionStrategy(rhs.onemax(1000), mutation=0.001)
    expansion = np.e * 1000.5 * np.log(1000) - 1.89254 * 1000 + 0.5979
    assert run_time(G, "unitation").mean == pytest.approx(expansion, abs=0.05)


@pytest.mark.parametrize(("length", "rate"), [(7, 0.3), (100, 0.016), (1000, 0.001), (400, 0.2)])
def test_leading_ones(length, rate):
    G = rhs.EvolutionStrategy(rhs.leading_ones(length), mutation=rate)
    exact = ((1 - rate) ** (1 - length) - (1 - rate)) / (2 * rate**2)
    assert_relative(run_time(G, "fitness").mean, exact, 1e-12)


def test_a_wide_jump_waits_for_one_mutation():
    G = rhs.EvolutionStrategy(rhs.jump(1000, 20), mutation=0.001)
    assert_relative(run_time(G, "unitation").mean, 1 / (0.001**20 * 0.999**980), 1e-12)


@pytest.mark.parametrize("by", ["unitation", "fitness"])
@pytest.mark.parametrize("offspring", [1, 7])
def test_a_wait_beyond_the_range_of_doubles_has_a_logarithm(by, offspring):
    G = rhs.EvolutionStrategy(rhs.jump(400, 150), offspring=offspring, mutation=1 / 400)
    exact = 150 * np.log(400) - 250 * np.log1p(-1 / 400) - np.log(offspring)
    assert run_time(G, by).log_mean == pytest.approx(exact, abs=1e-10)


def test_logarithms_of_mutation_agree_with_its_chances():
    levels = IndependentBits(rhs.onemax(60), np.array([[0.9, 0.1], [0.3, 0.7]]))
    moves = levels.rows().tocoo()
    np.testing.assert_allclose(levels.logs(moves.row, moves.col), np.log(moves.data), atol=1e-12)


def test_runs_and_the_chain_count_generations_alike():
    Q = rhs.quotient(rhs.EvolutionStrategy(rhs.onemax(3), mutation=rhs.OneFlip()), "unitation")
    exact = rhs.Chain(Q, 1).hitting_time("optimum")
    assert exact.cdf(0) == pytest.approx(1 / 8)
    for G in (Q, Q.source):
        times = rhs.simulate(
            G, 1, 500, replicates=20_000, until="optimum", record=None, rng=0
        ).hit_time
        assert abs(times.mean() - exact.mean) < 4 * exact.std / np.sqrt(len(times))
        assert np.mean(times == 0) == pytest.approx(1 / 8, abs=0.01)


@pytest.mark.parametrize("temperature", [1, 0.02, 0.002, 1e-4])
@pytest.mark.parametrize(
    "neighbors", ["bit flips", [[(j - 1) % 64, (j + 1) % 64] for j in range(64)]]
)
def test_annealing_settles_into_the_boltzmann_distribution(temperature, neighbors):
    f = np.random.default_rng(0).random(64)
    f[[7, 40]] = -0.001, -0.002  # two wells, whose balance depends on the rarest moves
    logs = -(f - f.min()) / temperature
    logs -= np.log(np.exp(logs).sum())
    stationary = rhs.Chain(rhs.Annealing(f, neighbors, temperature), 1).stationary()
    np.testing.assert_allclose(stationary.log_probabilities[::-1], logs, rtol=0, atol=1e-11)
