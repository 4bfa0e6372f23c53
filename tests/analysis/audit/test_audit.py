import itertools
import math
import pickle

import numpy as np
import pytest

import rhs_fast as rhs
from reference.rules import elitist, genetic_rule, independent
from rhs_fast.analysis.audit.significance import _too_narrow, _too_wide


def ones(length):
    return 1.0 + np.bitwise_count(np.arange(2**length))


F = ones(4)
G = rhs.SGA(F, mutation=0.05, crossover=0.7)


def verdicts(result):
    return bool(result.mean), bool(result.spread)


@pytest.mark.parametrize("r", [1, 2, 7, 200])
def test_a_plain_genetic_algorithm_passes(r):
    result = rhs.audit(genetic_rule(F, 0.05, 0.7), G, r, rng=r)
    assert result and result.findings == () and not result.mean.proved
    assert result.spread.proved == (r == 1)
    assert (result.populations.sum(axis=1) == r).all()


@pytest.mark.parametrize("factor", [0.8, 1.2])
@pytest.mark.parametrize(
    ("length", "rate", "r"), [(3, 0.05, 1), (4, 0.01, 10), (3, 0.001, 100), (10, 0.1, 30)]
)
def test_a_mutation_rate_off_by_a_fifth(length, rate, r, factor):
    claimed, real = (
        rhs.SGA(ones(length), mutation=m, crossover=0.7) for m in (rate, rate * factor)
    )
    result = rhs.audit(independent(real), claimed, r, rng=0)
    assert verdicts(result) == (False, True)
    witness = result.mean.witness
    assert "mutat" in result.mean.reason and witness.population.max() == r
    assert (witness.observed > witness.expected) == (factor > 1)


@pytest.mark.parametrize(
    ("fitness", "shift", "r"), [(F, 0.5, 2), (F, 0.2, 20), (F + 100, 50, 200), (F - 1, 0.5, 20)]
)
def test_a_constant_subtracted_before_the_roulette(fitness, shift, r):
    claimed = rhs.SGA(fitness, mutation=0.05, crossover=0.7)
    real = rhs.SGA(np.maximum(fitness - shift, 0), mutation=0.05, crossover=0.7)
    result = rhs.audit(independent(real), claimed, r, rng=0)
    assert verdicts(result) == (False, True) and "check selection" in result.mean.reason


def test_a_roulette_that_subtracts_the_least_fitness_and_so_divides_by_zero():
    def step(counts, rng):
        weights = counts * (F - F.min())
        return rng.multinomial(20, G.mix(weights * (1 / float(weights.sum()))))

    mean = rhs.audit(step, G, 20, rng=0).mean
    assert not mean and "check selection" in mean.reason and "ZeroDivisionError" in mean.reason

    def otherwise_right(counts, rng):
        return 1 / 0 if counts[0] == 20 else rng.multinomial(20, G(counts))

    with pytest.raises(ZeroDivisionError):
        rhs.audit(otherwise_right, G, 20, rng=0)


def test_exactly_one_flip_where_a_rate_is_claimed():
    step = genetic_rule(F, None, 0.7, one_flip=True)
    result = rhs.audit(step, rhs.SGA(F, mutation=1 / 4, crossover=0.7), 20, rng=0)
    assert verdicts(result) == (False, True) and "check mutation" in result.mean.reason
    assert rhs.audit(step, rhs.SGA(F, mutation=rhs.OneFlip(), crossover=0), 1, rng=0)


@pytest.mark.parametrize("crossover", [0.6, rhs.TwoPoint(0.7), rhs.Uniform(0.7)])
def test_another_crossover(crossover):
    result = rhs.audit(independent(rhs.SGA(F, mutation=0.05, crossover=crossover)), G, 30, rng=0)
    assert verdicts(result) == (False, True) and "check crossover" in result.mean.reason


@pytest.mark.parametrize("selection", [rhs.Proportional(), rhs.Tournament(3)])
@pytest.mark.parametrize(("elites", "r"), [(1, 2), (2, 20), (2, 50), (1, 200), (10, 30)])
def test_elitism_is_named(elites, r, selection):
    claimed = rhs.SGA(F, mutation=0.05, crossover=0.7, selection=selection)
    mean = rhs.audit(elitist(claimed, elites), claimed, r, rng=0).mean
    assert not mean and "look for elitism" in mean.reason and "check" not in mean.reason


@pytest.mark.parametrize("seed", range(6))
def test_other_faults_are_not_called_elitism(seed):
    rng = np.random.default_rng(seed)
    fitness, r = 1 + 9 * rng.random(8), int(rng.choice([5, 30, 200]))
    claimed = rhs.SGA(fitness, mutation=0.02, crossover=0.7)
    real = rhs.SGA(fitness ** (1 + seed % 2), mutation=0.02 / (2 - seed % 2), crossover=0.7)
    mean = rhs.audit(independent(real), claimed, r, rng=seed).mean
    assert not mean and "elitism" not in mean.reason


def test_a_locus_that_never_mutates():
    real = rhs.SGA(F, mutation=[0.067, 0.067, 0.067, 0], crossover=0.7)
    result = rhs.audit(independent(real), G, 30, rng=0)
    assert "at locus 3" in result.mean.reason and "check mutation" in result.mean.reason


@pytest.mark.parametrize("r", [2, 40])
def test_a_right_mean_with_a_wrong_spread(r):
    both = rhs.audit(genetic_rule(F, 0.05, 0.7, both=True), G, r, rng=0)
    assert verdicts(both) == (True, False)
    clones = rhs.audit(independent(G, clump=r), G, r, rng=0)
    assert verdicts(clones) == (True, False) and "clumps" in clones.spread.reason

    def universal(counts, rng):
        return np.bincount(
            G(counts).cumsum().searchsorted((rng.random() + np.arange(r)) / r), None, 16
        )

    even = rhs.audit(universal, G, r, rng=0)
    assert verdicts(even) == (True, False) and "too evenly" in even.spread.reason


def test_universal_sampling_of_parents():
    claimed = rhs.SGA(F, mutation=0.05, crossover=0)
    step = genetic_rule(F, 0.05, 0, universal=True, both=True)
    assert verdicts(rhs.audit(step, claimed, 20, rng=0)) == (True, False)


def test_clumps_too_rare_to_be_seen_do_not_fail_the_mean():
    rare = rhs.SGA(F, mutation=1e-4, crossover=0.7)
    for seed in range(5):
        assert verdicts(rhs.audit(independent(rare, 5000), rare, 5000, rng=seed)) == (True, False)


def test_both_can_fail():
    step = genetic_rule(F, 0.06, 0.7, both=True)
    assert verdicts(rhs.audit(step, G, 20, rng=0)) == (False, False)


def test_one_impossible_child_is_a_proof():
    claimed = rhs.SGA(F, mutation=0, crossover=0.7)
    honest, calls = independent(claimed), itertools.count()

    def step(counts, rng):
        children = honest(counts, rng)
        if next(calls) == 17:
            children[[15, 5]] += -1, 1
        return children

    mean = rhs.audit(step, claimed, 10, rng=0).mean
    assert not mean and mean.proved and mean.witness.kind == "impossible"
    assert "are 0101" in mean.reason and mean.witness.population[15] == 10


def test_an_outcome_whose_chance_underflows_is_no_proof():
    claimed = rhs.SGA(F, mutation=1e-200, crossover=0.7)
    mean = rhs.audit(independent(G), claimed, 10, rng=0).mean
    assert not mean and not mean.proved


def test_a_pass_says_when_mutation_was_too_rare_to_measure():
    rare = rhs.SGA(F, mutation=1e-9, crossover=0.7)
    result = rhs.audit(independent(rare), rare, 50, rng=0)
    assert result and "too few" in result.mean.reason


@pytest.mark.parametrize(
    ("length", "rate", "r"), [(2, 0.3, 1), (2, 1e-3, 2), (8, 1e-3, 5), (3, 0.02, 10**6)]
)
def test_false_alarms_are_within_alpha(length, rate, r):
    H = rhs.SGA(ones(length), mutation=rate, crossover=0.7)
    step, starts = independent(H), [{0: r}, "random"]
    results = [
        verdicts(rhs.audit(step, H, r, rng=seed, alpha=0.1, generations=60, populations=starts))
        for seed in range(100)
    ]
    assert (np.sum(results, axis=0) >= 90).all()


@pytest.mark.parametrize(("r", "generations", "total"), [(2, 40, 40), (2, 60, 6), (3, 30, 21)])
@pytest.mark.parametrize("test", [_too_wide, _too_narrow])
def test_spread_p_values_are_valid_by_enumeration(test, r, generations, total):
    outcomes = []
    for rest in itertools.product(range(total // 2 + 1), repeat=r - 1):
        singles = total - np.dot(rest, range(2, r + 1))
        times = [generations - singles - sum(rest), singles, *rest]
        if min(times) >= 0:
            ways = math.factorial(generations) // math.prod(map(math.factorial, times))
            ways *= math.prod(math.comb(r, x) ** int(m) for x, m in enumerate(times))
            log_p = test(np.repeat(np.arange(r + 1.0), times), r)
            outcomes.append((log_p, ways / math.comb(r * generations, total)))
    log_p, chance = np.array(sorted(outcomes)).T
    assert chance.sum() == pytest.approx(1)
    assert (np.log(chance.cumsum()) <= log_p + 1e-9).all()


def test_by_compares_classes_only():
    claimed = rhs.SGA(F, mutation=0.05, crossover=0)
    honest, smallest = independent(claimed), 2 ** np.bitwise_count(np.arange(16)).astype(int) - 1

    def sorts_bits(counts, rng):
        return np.bincount(smallest, honest(counts, rng), 16)

    assert not rhs.audit(sorts_bits, claimed, 30, rng=0, generations=200).mean
    for by in ("fitness", "unitation", F, rhs.Partition(F)):
        assert rhs.audit(sorts_bits, claimed, 30, by, 0, generations=100)
    faulty = independent(rhs.SGA(F, mutation=0.06, crossover=0))
    result = rhs.audit(faulty, claimed, 30, "unitation", 0)
    assert verdicts(result) == (False, True) and "class" in result.mean.reason


@pytest.mark.parametrize(
    "H",
    [
        rhs.SGA(rhs.onemax(3), mutation=0.1, crossover=0.5, selection=rhs.Truncation(0.5)),
        rhs.SGA(rhs.Landscape(np.arange(12) + 1, (3, 1, 4)), mutation=0.1, crossover=0.5),
        rhs.SGA([0, 0], mutation=0.1, crossover=0),
        rhs.WrightFisher([[1, 0.5], [0.5, 1.2]], [[0.9, 0.1], [0.2, 0.8]]),
        rhs.WrightFisher([1, 2, 3]),
        rhs.Linear([[0, 1, 2], [0, 3, 1], [0, 1, 1]]),
        rhs.Heuristic.from_function(lambda p: p**2 / (p @ p), 5),
        rhs.Heuristic.from_function(lambda p: p, 1),
        rhs.BeamSearch([[1, 2, 3], [], [], []], [0, 1, 2, 6], width=2),
        G.mix @ G.select,
    ],
    ids=lambda H: type(H).__name__,
)
def test_any_heuristic(H):
    assert rhs.audit(independent(H), H, 6, rng=0, generations=200)
    noisy = rhs.Heuristic.from_function(lambda p: 0.8 * H(p) + 0.2 * np.eye(H.n)[0], H.n)
    assert verdicts(rhs.audit(independent(noisy), H, 6, rng=0, generations=200)) == (H.n == 1, True)


def test_a_roulette_is_not_asked_to_divide_by_zero():
    H = rhs.SGA(F - 1, mutation=0.05, crossover=0.7)
    result = rhs.audit(genetic_rule(F - 1, 0.05, 0.7), H, 10, rng=0, generations=50)
    assert result and (result.populations @ (F - 1) > 0).all()


def test_quotients():
    real = rhs.SGA(rhs.onemax(200), mutation=0.006, crossover=0)
    claimed = rhs.SGA(rhs.onemax(200), mutation=0.005, crossover=0)
    real, claimed = (rhs.quotient(H, "unitation") for H in (real, claimed))
    assert rhs.audit(independent(claimed), claimed, 30, rng=0)
    assert verdicts(rhs.audit(independent(real), claimed, 30, rng=0)) == (False, True)
    assert not rhs.audit(independent(real), claimed, 30, "fitness", 0)


@pytest.mark.parametrize(
    ("family", "by"),
    [
        (lambda x: rhs.EvolutionStrategy(F, mutation=0.1 * x), None),
        (lambda x: rhs.EvolutionStrategy(F, parents=2, offspring=3, mutation=0.1 * x), None),
        (lambda x: rhs.EvolutionStrategy(F, parents=2, offspring=3, mutation=0.1 * x), "fitness"),
        (lambda x: rhs.Annealing(F, "bit flips", x), None),
    ],
)
def test_searches_with_one_member(family, by):
    assert rhs.audit(independent(family(1)), family(1), 1, by, 0)
    assert not rhs.audit(independent(family(1.2)), family(1), 1, by, 0).mean
    with pytest.raises(ValueError, match=r"\br\b"):
        rhs.audit(independent(family(1)), family(1), 2)


def test_by_speaks_of_the_strings_in_a_multiset():
    H = rhs.EvolutionStrategy(rhs.onemax(2), parents=2, offspring=2, mutation=0.2)
    members, honest = rhs.Lattice(4, 2).members().tolist(), independent(H)
    merged = [members.index([1 if i == 2 else i for i in pair]) for pair in members]

    def step(counts, rng):
        return np.bincount([merged[honest(counts, rng).argmax()]], minlength=10)

    assert rhs.audit(step, H, 1, "unitation", 0, generations=300)
    assert not rhs.audit(step, H, 1, rng=0, generations=300)


def test_time_dependence():
    H = rhs.Heuristic.from_function(lambda p, t: (p + t) / (1 + 2 * t), 2, time_dependent=True)
    with pytest.raises(ValueError, match="give t="):
        rhs.audit(independent(H, t=1), H, 50)
    assert rhs.audit(independent(H, t=1), H, 50, t=1, rng=0)
    assert not rhs.audit(independent(H, t=1), H, 50, t=2, rng=0)


def test_results_repeat_and_pickle_and_step_may_change_its_argument():
    honest = genetic_rule(F, 0.1, 0.7)

    def in_place(counts, rng):
        counts[:] = honest(counts, rng)
        return counts

    forms = [honest, in_place, lambda c, g: honest(c, g).tolist(), lambda c, g: honest(c, g) / 10]
    starts = ["0110", {0: 5, 15: 5}]
    results = [rhs.audit(f, G, 10, rng=3, populations=starts, generations=200) for f in forms]
    assert len({repr(x) for x in [*results, pickle.loads(pickle.dumps(results[0]))]}) == 1
    assert not results[0] and results[0].generations.tolist() == [200, 200]


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (None, "returned None"),
        (4, "single value"),
        ("1111", "real numbers"),
        (np.array([4]), "4 entries"),
        (np.array([[1, 1, 1, 1]]), "one generation"),
        (np.array([1, 1, 1, 2]), "sum to 5"),
        (np.array([1, 0, 0, 0]), "sum to 1"),
        (np.array([0, 0, 0, 0]), "step's result"),
        (np.array([5, -1, 0, 0]), "negative"),
        (np.array([2**62, -(2**62), 0, 4]), "negative"),
        (np.array([np.nan, 1, 1, 1]), "(?i)nan"),
        (np.array([0.1, 0.2, 0.3, 0.4]), "whole counts"),
    ],
)
def test_what_step_returns_is_checked(result, message):
    calls = itertools.count()
    with pytest.raises(ValueError, match=message):
        H = rhs.WrightFisher([1, 2, 3, 4])
        rhs.audit(lambda counts, rng: result if next(calls) == 50 else counts, H, 4)


def test_an_error_in_step_names_the_population():
    with pytest.raises(ZeroDivisionError, match=r"given the counts .*\{0: 2, 15: 2\}"):
        rhs.audit(lambda counts, rng: 1 / 0, G, 4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"step": G.uniform}, "step must be a function"),
        ({"G": np.sqrt}, "must be a heuristic"),
        ({"G": rhs.Heuristic.from_function(lambda p: -p, 2)}, "undefined at every"),
        ({"r": 0}, "at least 1"),
        ({"r": 2**63}, "at most"),
        ({"alpha": 0}, "alpha"),
        ({"alpha": np.nan}, "alpha"),
        ({"generations": 1}, "at least 2"),
        ({"by": [0, 1]}, "labels 2"),
        ({"populations": []}, "empty"),
        ({"populations": [1] * 16}, "sum to 16"),
        ({"rng": "seed"}, "rng"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        rhs.audit(**{"step": independent(G), "G": G, "r": 4} | arguments)


def test_limits():
    assert rhs.audit(independent(G), G, 10**9, rng=0)
    with pytest.raises(rhs.TooLargeError, match="smaller r"):
        rhs.audit(independent(G), G, 10**12)
    long = rhs.SGA(rhs.onemax(100), mutation=0.01, crossover=0)
    with pytest.raises(rhs.TooLargeError):
        rhs.audit(independent(G), long, 10, members=False)
