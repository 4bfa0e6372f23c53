"""Evolution strategies and annealing on strings have the law of their matrices."""

import pickle

import numpy as np
import pytest
from scipy.stats import chisquare

import rhs_fast as rhs

F = np.array([1, 0, 1, 2, 0, 1, 1, 2])


def cooling(t):
    return 3 / (1 + t) ** 2


def table(digits):
    return F[digits @ [4, 2, 1]]


def strategy(parents, offspring, plus=True, fitness=F, mutation=0.2):
    return rhs.EvolutionStrategy(
        fitness, parents=parents, offspring=offspring, mutation=mutation, plus=plus
    )


@pytest.mark.parametrize(
    "G",
    [
        strategy(1, 1),
        strategy(1, 3, plus=False, mutation=rhs.OneFlip()),
        strategy(1, 600, mutation=0.001),
        strategy(2, 1),
        strategy(3, 2, fitness=F[:4]),
        strategy(5, 4, fitness=F[:4]),
        strategy(2, 3, plus=False),
        strategy(2, 2, fitness=rhs.Landscape(F[:6], (2, 3))),
        strategy(2, 2, fitness=rhs.Landscape.from_function(table, 3)),
        rhs.Annealing(F, "bit flips", 1),
        rhs.Annealing(F, "bit flips", cooling),
        rhs.Annealing(rhs.Landscape.from_function(table, 3), rhs.MaskMutation({3: 0.5, 4: 0.5}), 0),
    ],
    ids=repr,
)
def test_strings_have_the_law_of_the_matrix(G):
    runs = 20_000
    run = rhs.simulate(G, 1, 2, replicates=runs, method="strings", rng=0)
    assert run.method == "strings"
    for counts, law in zip(run.counts.sum(axis=0), G.orbit(G.uniform, 2), strict=True):
        assert not counts[law == 0].any()
        assert chisquare(counts[law > 0], runs * law[law > 0]).pvalue > 1e-4
    assert np.array_equal(run.final, run.counts[:, -1])
    np.testing.assert_allclose(run.mean_fitness, run.counts @ G.fitness, atol=1e-14)


@pytest.mark.parametrize("G", [strategy(2, 2), rhs.Annealing(F, "bit flips", 1)], ids=repr)
@pytest.mark.parametrize(
    "target",
    ["optimum", rhs.contains("111", "all"), rhs.near(np.eye(8)[3], 0.8), lambda c: c[:, 7] > 0],
)
def test_targets_speak_of_the_strings(G, target):
    exact = rhs.Chain(G, 1).hitting_time(target, start="010").cdf(4)
    run = rhs.simulate(G, 1, 4, start="010", until=target, replicates=4000, method="strings", rng=1)
    assert abs(run.hit.mean() - exact) < 0.03


@pytest.mark.parametrize(("parents", "offspring"), [(1, 1), (1, 4), (2, 1)])
def test_long_strings_take_as_long_as_their_quotient_says(parents, offspring):
    G = strategy(parents, offspring, fitness=rhs.onemax(70), mutation=1 / 70)
    exact = rhs.Chain(rhs.quotient(G, "unitation"), 1).hitting_time("optimum")
    run = rhs.simulate(
        G, 1, 10**5, until="optimum", record=None, by="unitation", replicates=500, rng=2
    )
    assert abs(run.hit_time.mean() - exact.mean) < 4 * exact.std / np.sqrt(500)
    assert (run.final.sum(axis=1) == parents).all() and run.final[:, 70].all()


def test_a_schedule_is_followed_to_the_generation():
    G = rhs.Annealing(rhs.onemax(200), "bit flips", lambda t: 1e300 if t % 997 == 0 else 0)
    ones = rhs.simulate(G, 1, 5000, start="0" * 200, rng=0).mean_fitness
    assert np.flatnonzero(np.diff(ones) > 0).tolist() == list(range(0, 5000, 997))


@pytest.mark.parametrize("method", ["counts", "strings"])
def test_the_last_parents_can_start_a_run(method):
    G = strategy(3, 2)
    first = pickle.loads(pickle.dumps(rhs.simulate(G, 1, 3, method=method, rng=0)))
    assert np.array_equal(rhs.simulate(G, 1, 0, start=first.members).final, first.final)
    assert first.deviation[0] == 0


def test_one_seed_gives_one_result_and_errors_reach_the_caller():
    G = strategy(3, 5, fitness=rhs.nk(100, 2, rng=0), mutation=0.01)
    one, two = (rhs.simulate(G, 1, 200, replicates=16, rng=3, workers=w) for w in (1, 2))
    assert np.array_equal(one.best_fitness, two.best_fitness)
    assert (np.diff(one.best_fitness) >= 0).all()
    broken = strategy(1, 1, fitness=rhs.Landscape.from_function(lambda d: {}["key"], 100))
    with pytest.raises(KeyError, match="key"):
        rhs.simulate(broken, 1, 5, replicates=50)


def test_a_quotient_of_several_parents_knows_the_fittest():
    Q = rhs.quotient(strategy(2, 1, fitness=rhs.onemax(30)), "unitation")
    run = rhs.simulate(Q, 1, 0, start={"3 ones": 1, "9 ones": 1}, by="fitness")
    assert (run.mean_fitness[0], run.best_fitness[0]) == (6, 9)
    assert np.flatnonzero(run.counts[0]).tolist() == [3, 9]


@pytest.mark.parametrize("sizes", [(1, 1), (3, 300)])
def test_a_function_sees_the_offspring_of_all_replicates_at_once(sizes):
    calls = []

    def ones(digits):
        calls.append(len(digits))
        return digits.sum(axis=1)

    runs = [
        rhs.simulate(strategy(*sizes, fitness=f, mutation=0.02), 1, 30, replicates=20, rng=0)
        for f in (rhs.Landscape.from_function(ones, 70, vectorized=True), rhs.onemax(70))
    ]
    assert len(calls) <= 61
    np.testing.assert_array_equal(runs[0].mean_fitness, runs[1].mean_fitness)
