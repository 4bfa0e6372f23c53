"""The exact chain of each replacement rule."""

import math
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import binom

import rhs_fast as rhs
from reference import next_population as literal

FITNESSES = [[1, 0.5, 0.7, 1.2], [1, 2, 2, 3], [2, 1, 2, 2], [1, 1, 1, 1]]
RULES = [
    (rhs.Generational(1), 2),
    (rhs.Generational(2), 1),
    (rhs.Plus(1), 1),
    (rhs.Plus(), 3),
    (rhs.Plus(4), 4),
    (rhs.Comma(3), 3),
    (rhs.Comma(4), 4),
    (rhs.Moran(), 1),
    (rhs.Plus(1, distinct=True), 1),
    (rhs.Plus(distinct=True), 3),
    (rhs.Plus(2, survival=rhs.Tournament(2)), 2),
    (rhs.Plus(2, survival=rhs.Truncation(0.5), distinct=True), 2),
]
EACH_RULE = [rule for rule, _ in RULES]


def trap(**options):
    return rhs.SGA(FITNESSES[0], **{"mutation": 0.02, "crossover": 0.8, **options})


@pytest.mark.parametrize(("rule", "offspring"), RULES, ids=repr)
@pytest.mark.parametrize(("fitness", "rate"), [*zip(FITNESSES, [1e-30, 0.1, 0, 0.3], strict=True)])
def test_against_every_outcome(rule, offspring, fitness, rate):
    G = rhs.SGA(fitness, mutation=rate, crossover=0.6)
    chain, expected = rhs.Chain(rhs.Algorithm(G, rule), 3), literal.matrix(G, rule, 3, offspring)
    assert_allclose(chain.matrix(), expected, rtol=1e-12)
    assert chain._model.transitions.matrix.nnz == np.count_nonzero(expected)


@pytest.mark.parametrize(("rule", "offspring"), [(rhs.Generational(), 3), *RULES[:7], *RULES[9:]])
@pytest.mark.parametrize("after", [False, True])
def test_both_children_against_every_outcome(rule, offspring, after):
    flips = np.array([[0.8, 0, 0, 0.2], [0, 0.8, 0.2, 0], [0, 0.2, 0.8, 0], [0.2, 0, 0, 0.8]])
    mutation = rhs.MaskMutation(flips[0])
    G = rhs.SGA([1, 2, 2, 3], mutation=mutation, crossover=0.6)
    if after:
        G = rhs.SGA([1, 2, 2, 3], mutation=mutation, crossover=0.6, mutate="after")

    def pairs(counts):
        return literal.pair_law(G.select(counts), flips, {0: 0.4, 1: 0.6}, after)

    expected = literal.matrix(G, rule, 3, offspring, pairs=pairs)
    assert_allclose(rhs.Chain(rhs.Algorithm(G, rule, children=2), 3).matrix(), expected, rtol=1e-12)


def test_both_children_are_independent_without_crossover():
    G = trap(crossover=0)
    assert (rhs.Chain(rhs.Algorithm(G, children=2), 4).matrix() == rhs.Chain(G, 4).matrix()).all()


@pytest.mark.parametrize(
    ("rule", "mean"),
    [
        (rhs.Generational(elite=1), 94.46701335),
        (rhs.Plus(1), 2533.037132),
        (rhs.Plus(8), 317.9919933),
        (rhs.Comma(12), 3648.069793),
        (rhs.Moran(), 1228.124861),
    ],
)
@pytest.mark.parametrize("method", ["auto", "iterative"])
def test_reference_values(rule, mean, method):
    chain = rhs.Chain(rhs.Algorithm(trap(), rule), 8, method)
    time = chain.hitting_time(rhs.contains("11", at_least=4), start="00")
    assert time.mean == pytest.approx(mean, rel=1e-9)


@pytest.mark.parametrize("rule", EACH_RULE, ids=repr)
@pytest.mark.parametrize("fitness", [[1, 0.5, 0.7, 1.2], [1, 0.5, 1.2, 1.2]])
def test_every_question(rule, fitness):
    G = rhs.SGA(fitness, mutation=0.1, crossover=0.5)
    chain = pickle.loads(pickle.dumps(rhs.Chain(rhs.Algorithm(G, rule), 3)))
    Q, states = chain.matrix(), chain.lattice.states()
    first, inside = (states[:, 0] == 3).astype(float), states[:, 3] == 0
    A = Q[np.ix_(inside, inside)]
    time = chain.hitting_time(rhs.contains("11"), start="00")
    if time.probability > 1 - 1e-12:
        steps = np.linalg.solve(np.eye(len(A)) - A, np.ones(len(A)))
        assert time.mean == pytest.approx(first[inside] @ steps)
    later = first @ np.linalg.matrix_power(Q, 7)
    assert_allclose(chain.distribution(7, "00").probabilities, later, rtol=1e-10)
    assert time.sf(7) == pytest.approx((first[inside] @ np.linalg.matrix_power(A, 7)).sum())
    limit = first @ np.linalg.matrix_power(Q, 2**20)
    assert_allclose(chain.stationary("00").probabilities, limit, atol=1e-8)
    assert_allclose(abs(chain.eigenvalues(3)), np.sort(abs(np.linalg.eigvals(Q)))[:-4:-1], 1e-6)
    law = chain.quasi_stationary(rhs.contains("11"), "00")
    x = law.probabilities[inside]
    assert_allclose(x @ A, x * (1 - law.decay), atol=1e-9)
    assert_allclose(chain.operator() @ later, Q @ later)
    assert_allclose(chain.sparse(0).toarray(), Q)
    assert chain.is_ergodic == (np.linalg.matrix_power(Q > 0, 64)).all()
    assert chain.cost().fits


@pytest.mark.parametrize("rule", [rhs.Generational(1), rhs.Plus(), rhs.Comma(4), RULES[-1][0]])
def test_the_size_may_change(rule):
    G, sizes = rhs.SGA([1, 2, 2, 3], mutation=0.1, crossover=0.6), [3, 2, 3]
    law = np.eye(20)[-1]
    for r, following in ((3, 2), (2, 3)):
        law = law @ literal.matrix(G, rule, r, rule.rhs_offspring(following), following)
    found = rhs.Chain(rhs.Algorithm(G, rule), lambda t: sizes[t + 1] if t else 2)
    found = found.distribution(2, rhs.Chain(G, 3).distribution(0, "00"))
    assert_allclose(found.probabilities, law, rtol=1e-12)
    assert_allclose(found._refined().value.floats(), law, rtol=1e-12)


def test_steps_beyond_the_range_of_a_double():
    # Comma(r) is the paper's rule, and the only way up is for all 20 offspring to mutate.
    G = rhs.SGA([1, 0], mutation=1e-30, crossover=0)
    for rule, mutants in ((rhs.Comma(20), 20), (rhs.Comma(30), 30)):
        time = rhs.Chain(rhs.Algorithm(G, rule), 20).hitting_time(rhs.contains("1", "all"), "0")
        assert time.log_mean == pytest.approx(mutants * 30 * math.log(10), rel=1e-13)
    chain = rhs.Chain(rhs.Algorithm(G, rhs.Generational(1)), 20)
    time = chain.hitting_time(rhs.contains("1", 19), "0")
    assert time.log_mean == pytest.approx(19 * 30 * math.log(10), rel=1e-13)


def test_a_law_that_underflows_is_not_taken_for_zero():
    G = rhs.SGA([1, 0, 0, 2], mutation=1e-200, crossover=0)
    chain = rhs.Chain(rhs.Algorithm(G, rhs.Plus(1)), 2)
    assert len(chain.closed_classes) == 1
    with pytest.raises(rhs.ConvergenceError):
        chain.hitting_time("optimum", "00").log_mean  # noqa: B018


@pytest.mark.parametrize("offspring", [200, 500, 10**9])
@pytest.mark.parametrize("plus", [False, True])
def test_two_types_are_a_binomial_cut_off_at_r(offspring, plus):
    r, G = 200, rhs.SGA([2, 1], mutation=0.01 if offspring < 1e9 else 2e-7, crossover=0)
    rule = rhs.Plus(offspring) if plus else rhs.Comma(offspring)
    Q = rhs.Chain(rhs.Algorithm(G, rule), r).matrix()
    for k in (0, 1, 50, 150, 199):
        g, needed = G([k, r - k])[0], np.arange(r + 1) - k * plus
        row = np.append(
            binom.pmf(needed[:-1], offspring, g), binom.sf(needed[-1] - 1, offspring, g)
        )
        assert_allclose(Q[k], row, rtol=2e-11, atol=1e-250)


def test_moran_fixation_in_a_large_population():
    r, s = 100_000, 1e-4
    moran = rhs.Algorithm(rhs.SGA([1, 1 + s], mutation=0, crossover=0), rhs.Moran())
    fixed, lost = rhs.contains("1", "all"), rhs.contains("0", "all")
    time = rhs.Chain(moran, r).hitting_time(fixed, {"0": r - 1, "1": 1}, avoid=lost)
    log = math.log(1 + s)
    assert time.probability == pytest.approx(math.expm1(-log) / math.expm1(-r * log), rel=1e-10)


def test_a_strategy_is_plus_or_comma_without_selection():
    f, mutate = (
        [1, 2, 2, 3],
        rhs.SGA([1, 2, 2, 3], mutation=0.1, crossover=0, selection=rhs.Tournament(1)),
    )
    for plus, rule in ((True, rhs.Plus(5)), (False, rhs.Comma(5))):
        strategy = rhs.EvolutionStrategy(f, parents=3, offspring=5, mutation=0.1, plus=plus)
        expected = rhs.Chain(strategy, 1).matrix()[::-1, ::-1]
        assert_allclose(rhs.Chain(rhs.Algorithm(mutate, rule), 3).matrix(), expected, rtol=1e-12)


@pytest.mark.parametrize("rule", [*EACH_RULE[::2], rhs.Moran()], ids=repr)
@pytest.mark.parametrize("length", [6, 2000])
def test_chains_that_are_too_large_are_refused(rule, length):
    rule = rhs.Comma(50) if isinstance(rule, rhs.Comma) else rule
    G = rhs.SGA(rhs.onemax(length), mutation=0.01, crossover=0.5)
    chain = rhs.Chain(rhs.Algorithm(G, rule), 7)
    assert not chain.cost().fits
    with pytest.raises(rhs.TooLargeError, match="simulate"):
        chain.hitting_time("optimum")


def test_sizes_that_a_rule_cannot_fill_are_refused():
    with pytest.raises(ValueError, match="too few offspring"):
        rhs.Chain(rhs.Algorithm(trap(), rhs.Comma(2)), 3).matrix()
    with pytest.raises(ValueError, match="cannot vary"):
        rhs.Chain(rhs.Algorithm(trap(), rhs.Moran()), lambda t: 3 + t).distribution(3)
    with pytest.raises(ValueError, match="children=1"):
        rhs.Chain(rhs.Algorithm(trap(crossover=rhs.GenePool(1)), children=2), 3).matrix()


@pytest.mark.parametrize("question", [rhs.fixed_points, rhs.classify])
def test_questions_about_the_flow_ask_for_the_heuristic(question):
    with pytest.raises(ValueError, match=r"\.heuristic"):
        question(rhs.Algorithm(trap(), rhs.Plus()))


@pytest.mark.parametrize(("rule", "r"), [(rhs.Plus(2), 5), (rhs.Plus(2, distinct=True), 2)])
def test_a_start_of_another_size(rule, r):
    first = rhs.Chain(trap(), 3).distribution(1)
    law = first.probabilities @ literal.matrix(trap(), rule, 3, 2, r)
    found = rhs.Chain(rhs.Algorithm(trap(), rule), r).distribution(1, first)
    assert_allclose(found.probabilities, law, rtol=1e-12)


@pytest.mark.parametrize("rule", [rhs.Plus(2), rhs.Generational(4), rhs.Moran()])
def test_a_start_that_is_too_small_is_refused(rule):
    first = rhs.Chain(trap(), 3).distribution(1)
    with pytest.raises(ValueError, match=r"too few|no place|cannot vary"):
        rhs.Chain(rhs.Algorithm(trap(), rule), 6).distribution(1, first)
