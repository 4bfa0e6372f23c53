"""A user's fitness function is called as it was written, and noise is never tabulated."""

import itertools
import pickle
import time

import numpy as np
import pytest

import rhs_fast as rhs

from_function = rhs.Landscape.from_function


def ga(landscape):
    return rhs.SGA(landscape, mutation=0.01, crossover=0.7, selection=rhs.Tournament(2))


def functions_of_one_member(length):
    w = np.random.default_rng(length).random(length)
    return {
        "sum": sum,
        "DEAP": lambda x: (sum(x),),
        "a list of one": lambda x: [sum(x)],
        "NumPy": lambda x: x.sum(),
        "a list's method": lambda x: (x.count(1),),
        "indexing": lambda x: x[0] + 2 * x[-1],
        "branching": lambda x: 5 if x[0] else sum(x),
        "a penalty": lambda x: x @ w - max(0, x.sum() - 0.8 * length),
        "a bonus": lambda x: x @ w + 10 * x.all(),
        "a mean": lambda x: x @ w / len(x),
        "either way": lambda x: x @ w,
    }


@pytest.mark.parametrize("name", functions_of_one_member(1))
@pytest.mark.parametrize("length", [1, 2, 3, 4, 8, 9, 10, 100])
def test_a_function_of_one_member_gets_one_member(name, length):
    f = functions_of_one_member(length)[name]
    generator = np.random.default_rng(0)
    for m, vectorized in itertools.product({1, length, length + 1}, (None, False)):
        rows = generator.integers(2, size=(m, length))
        rows[0] = 1
        members = rows.tolist() if name == "a list's method" else rows
        expected = np.ravel([f(member) for member in members])
        actual = from_function(f, length, vectorized=vectorized).evaluate(rows)
        np.testing.assert_allclose(actual, expected, rtol=1e-14)


@pytest.mark.parametrize("r", [99, 100])
def test_sum_runs_like_onemax_even_when_r_is_the_length(r):
    runs = [rhs.simulate(ga(f), r, 5, rng=0) for f in (from_function(sum, 100), rhs.onemax(100))]
    np.testing.assert_array_equal(runs[0].best_fitness, runs[1].best_fitness)


@pytest.mark.parametrize("length", [4, 13])
def test_a_function_of_one_member_is_tabulated_and_pickles(length):
    landscape = pickle.loads(pickle.dumps(from_function(sum, length)))
    np.testing.assert_array_equal(landscape.values, rhs.onemax(length).values)


@pytest.mark.parametrize("noise", [0, 1])
def test_a_vectorized_function_keeps_its_batches(noise):
    shapes, generator = [], np.random.default_rng(0)

    def f(x):
        shapes.append(x.shape)
        return generator.normal(x @ np.arange(70.0), noise)

    rhs.simulate(ga(from_function(f, 70)), 70, 20, rng=0)
    assert shapes[-21:] == [(70, 70)] * 21
    assert all(len(shape) == 2 for shape in shapes)


def test_each_member_draws_its_own_noise():
    generator = np.random.default_rng(0)
    landscape = from_function(lambda x: x @ np.ones(6) + generator.normal(), 6)
    assert len(set(landscape.evaluate(np.ones((50, 6), int)))) == 50


def test_strings_outside_the_domain_do_not_spoil_the_trials():
    def f(x):
        return 1 / int(sum(x))

    assert from_function(f, 4).evaluate([[1, 1, 0, 0]] * 4).tolist() == [0.5] * 4


@pytest.mark.parametrize("vectorized", [None, False, True])
def test_the_functions_own_error_arrives(vectorized):
    with pytest.raises(KeyError):
        from_function(lambda x: {}["key"], 3, vectorized=vectorized).evaluate(np.eye(3, dtype=int))


def test_values_that_depend_on_the_batch_are_not_tabulated():
    secret = np.array([0, 1, 1, 0, 1, 0, 0, 0])

    def bonus(x):
        return x @ np.ones(8) + 20 * np.all(np.asarray(x) == secret)

    for f in (bonus, lambda x: x.sum(axis=1) / (1 + x.mean())):
        with pytest.raises(ValueError, match="vectorized=False"):
            from_function(f, 8).values  # noqa: B018
    assert from_function(bonus, 8, vectorized=False).optima.tolist() == [0b01101000]


NOISE = {
    "everywhere": lambda x, rng: rng.normal(size=len(x)),
    "tiny": lambda x, rng: 1e-9 * rng.normal(size=len(x)),
    "on one string": lambda x, rng: rng.random(len(x)) * (x[:, 1:].all(axis=1) > x[:, 0]),
    "rarely": lambda x, rng: rng.random(len(x)) < 0.01,
}


@pytest.mark.parametrize("kind", NOISE)
@pytest.mark.parametrize("length", [4, 10, 17])
def test_noise_is_never_frozen(kind, length):
    generator = np.random.default_rng(1)
    G = ga(from_function(lambda x: x.sum(axis=1) + NOISE[kind](x, generator), length))
    with pytest.raises(ValueError, match="noisy"):
        G(G.uniform)
    assert rhs.simulate(G, 2**17, 1, record=None, rng=0).method == "strings"


def test_a_noisy_run_has_the_law_that_it_has_on_strings():
    generator, ends = np.random.default_rng(0), []
    for method in ("auto", "strings"):
        G = ga(from_function(lambda x: x.sum(axis=1) + generator.normal(0, 3, len(x)), 10))
        run = rhs.simulate(G, 500, 60, replicates=30, method=method, rng=len(ends), record=None)
        ends.append(run.mean_fitness[:, -1])
    error = np.hypot(*np.std(ends, axis=1)) / np.sqrt(30)
    assert abs(ends[0].mean() - ends[1].mean()) < 4 * error < 0.3


def test_exact_questions_refuse_a_noisy_function_and_runs_do_not():
    landscape = from_function(lambda x: x.sum(axis=1), 3, noisy=True)
    G = ga(landscape)
    for question in (
        lambda: landscape.optima,
        lambda: rhs.Chain(G, 2).stationary(),
        lambda: rhs.fixed_point(G, G.uniform),
        lambda: rhs.quotient(G, "fitness"),
        lambda: rhs.simulate(G, 99, 2, method="counts"),
        lambda: rhs.simulate(G, 99, 2, until="optimum"),
    ):
        with pytest.raises(ValueError, match="noisy"):
            question()
    for search, r in (
        (G, 99),
        (rhs.WrightFisher(landscape, 0.1), 99),
        (rhs.EvolutionStrategy(landscape, mutation=0.1), 1),
        (rhs.EvolutionStrategy(landscape, parents=2, offspring=3, mutation=0.1), 1),
        (rhs.Annealing(landscape, "bit flips", 1), 1),
    ):
        run = rhs.simulate(search, r, 5, by="unitation", until=rhs.contains("111"), rng=0)
        assert run.method == "strings"


def test_a_function_declared_free_of_noise_is_evaluated_once():
    rows = []

    def f(x):
        rows.append(len(x))
        return x.sum(axis=1)

    assert from_function(f, 5, vectorized=True, noisy=False).values[-1] == 5
    assert rows == [32]


def test_a_function_without_noise_still_runs_on_counts():
    assert rhs.simulate(ga(from_function(sum, 6)), 10**12, 3).method == "counts"


SECRET = np.arange(40) % 3 // 2
RARE_TERMS = {
    "a method": lambda x: (x == SECRET).all(),
    "a function": lambda x: np.array_equal(x, SECRET),
    "a list": lambda x: x.tolist() == SECRET.tolist(),
    "a count": lambda x: np.count_nonzero(x - SECRET) == 0,
    "a branch": lambda x: 1 if np.where(x == SECRET, 0, 1).sum() == 0 else 0,
}


@pytest.mark.parametrize("term", RARE_TERMS)
def test_a_bonus_that_no_trial_string_earns_is_paid(term):
    landscape = from_function(lambda x: x @ np.ones(40) + 100 * RARE_TERMS[term](x), 40)
    assert landscape.evaluate([1 - SECRET, SECRET]).tolist() == [27, 113]


def test_a_function_that_works_either_way_keeps_its_batches():
    shapes = []

    def f(x):
        shapes.append(x.shape)
        return x @ np.ones(np.size(x, -1)) + np.all(x == SECRET, axis=-1)

    assert from_function(f, 40).evaluate([1 - SECRET, SECRET]).tolist() == [27, 14]
    assert shapes[-1] == (2, 40)


def test_noise_is_sought_as_long_in_a_slow_function(monkeypatch):
    clock, tables = itertools.count(step=3600), itertools.count()

    def f(x):
        return x.sum(axis=1) + (next(tables) == 50)

    with monkeypatch.context() as patch:
        patch.setattr(time, "monotonic", lambda: next(clock))
        with pytest.raises(ValueError, match="noisy"):
            from_function(f, 4, vectorized=True).values  # noqa: B018


def test_a_function_written_for_deap_gets_lists():
    def joined(x):
        return (len(x[:2] + x[2:4]) if x[0] == 1 and sum(x) == 1 else 0,)

    assert from_function(joined, 40).evaluate([[0] * 40, [1] + [0] * 39]).tolist() == [0, 4]


def test_a_function_that_reads_lists_and_arrays_differently_is_asked_about():
    def f(x):
        return (len(x[:2] + x[2:4]),)

    with pytest.raises(ValueError, match=r"f\(list\(x\)\), or lambda x: f\(np.array\(x\)\)"):
        from_function(f, 4).evaluate([[0, 1, 0, 1]])
    assert from_function(lambda x: f(list(x)), 4).evaluate([[0, 1, 0, 1]]).tolist() == [4]
    assert from_function(lambda x: f(np.array(x)), 4).evaluate([[0, 1, 0, 1]]).tolist() == [2]
