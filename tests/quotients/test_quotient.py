import itertools
import pickle

import numpy as np
import pytest
from scipy import sparse

import rhs_fast as rhs
from reference.lumping import matrices, opaque
from rhs_fast.quotients.reduction import Reduction
from support import assert_relative

ONES = np.bitwise_count(np.arange(16))
ROAD = rhs.SGA(rhs.royal_road(2, 2).values + 1, mutation=0.05, crossover=0)


def refuted(G, by):
    verdict = rhs.compatibility(G, by).compatible
    xi = matrices(by)[0]
    x, y = verdict.witness
    assert not verdict and verdict.proved
    assert_relative(xi @ x, xi @ y, 1e-13)
    return not np.allclose(xi @ G(x), xi @ G(y), rtol=1e-10, atol=0)


@pytest.mark.parametrize("hide", [False, True])
@pytest.mark.parametrize(
    "G",
    [
        rhs.SGA(ONES + 1, mutation=0.1, crossover=0.5),
        rhs.SGA(ONES + 1, mutation=[1e-30, 1e-30, 1e-30, 2e-30], crossover=0),
        rhs.SGA(ONES, mutation=[1e-30] * 3 + [2e-30], crossover=0, selection=rhs.Tournament(3)),
        rhs.SGA(ONES + 1e-6 * (np.arange(16) == 5), mutation=0.1, crossover=0),
        rhs.SGA(ONES * (np.arange(16) != 5), mutation=0.1, crossover=0),
        rhs.SGA(ONES + 1, mutation=0, crossover=1e-25),
    ],
)
def test_even_a_slight_incompatibility_has_a_witness(G, hide):
    assert refuted(opaque(G) if hide else G, ONES)


def test_a_rare_move_that_breaks_invariance_is_not_lost_beside_staying():
    G = rhs.EvolutionStrategy(ROAD.fitness, mutation=1e-30)
    with pytest.raises(ValueError, match="not compatible") as error:
        rhs.quotient(G, "fitness")
    assert len(error.value.witness) == 2


def test_unequal_fitness_is_compatible_when_mutation_forgets_the_parent():
    G = rhs.SGA(np.arange(16), mutation=0.5, crossover=0)
    assert rhs.compatibility(G, ONES).compatible.proved
    Q = rhs.quotient(G, ONES)
    assert Q.fitness is None and Q.optima.tolist() == [4]


def test_inexact_crossover_is_not_refuted_by_its_own_noise():
    labels = np.arange(16) >> 2
    G = rhs.SGA(labels + 1, mutation=1e-12, crossover=rhs.Uniform(1, exact=False))
    assert rhs.compatibility(G, labels)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, sparse.linalg.aslinearoperator])
@pytest.mark.parametrize("least", [0, 1])
def test_linear_heuristics(form, least):
    A = rhs.SGA(ONES + least, mutation=0.1, crossover=0).matrix()
    G, (xi, lift) = rhs.Linear(form(A)), matrices(ONES)
    Q = rhs.quotient(G, "unitation")
    assert Q.compatible.proved
    assert_relative(Q.matrix(), xi @ A @ lift, 1e-13)
    assert refuted(G, np.arange(16) % 3)


def test_large_tables_are_decided_by_the_transpose_of_mutation():
    labels = np.arange(2**16) >> 13
    skewed = rhs.LocusMutation([[0.9, 0.1], [0.3, 0.7]])
    G = rhs.SGA(labels + 1, mutation=skewed, crossover=0, selection=rhs.Tournament(2))
    Q = rhs.quotient(G, labels)
    small = rhs.SGA(np.arange(8) + 1, mutation=skewed, crossover=0, selection=rhs.Tournament(2))
    assert Q.compatible.proved
    assert_relative(Q.iterate(Q.uniform, 5), small.iterate(small.uniform, 5), 1e-12)


def test_a_quotient_is_coarsened_again_with_its_classes_weighted():
    G = rhs.SGA(rhs.needle(4, 2), mutation=0.1, crossover=0)
    first = rhs.quotient(G, "unitation")
    with pytest.raises(ValueError, match="not compatible"):
        rhs.quotient(first, "fitness")
    direct = rhs.quotient(G, "fitness", approximate=True)
    for by in ("fitness", [0, 0, 0, 0, 1], ONES == 4):
        second = rhs.quotient(first, by, approximate=True)
        assert second.approximate and second.partition.sizes.tolist() == [15, 1]
        assert_relative(second.matrix(), direct.matrix(), 1e-14)
        assert_relative(second.uniform, [15 / 16, 1 / 16], 1e-14)
    assert rhs.quotient(first, "unitation").n == 5
    for by in ([0, 1], np.arange(16) % 2):
        with pytest.raises(ValueError, match="label the 5 classes"):
            rhs.quotient(first, by)


def test_a_second_quotient_inherits_the_limits_of_the_first():
    folded = np.minimum(np.arange(1001), np.arange(1001)[::-1])
    f = rhs.unitation(1 + (folded - 500.0) ** 2)
    exact = rhs.quotient(rhs.quotient(rhs.SGA(f, mutation=0.001, crossover=0), "unitation"), folded)
    assert exact.n == 501 and exact.compatible.proved and "exact)" in repr(exact)
    flows = rhs.quotient(rhs.SGA(rhs.onemax(9), mutation=0.1, crossover=rhs.Uniform(1)), "fitness")
    with pytest.raises(ValueError, match="only for flows"):
        rhs.simulate(rhs.quotient(flows, np.arange(10)), 5, 1)
    assert rhs.quotient(rhs.quotient(ROAD, "fitness", approximate=True), [0, 0, 0]).approximate


def test_classes_have_names_fitness_and_optima():
    Q = rhs.quotient(rhs.SGA(rhs.trap(3), mutation=0.1, crossover=0), "unitation")
    assert [Q.label(i) for i in range(4)] == ["0 ones", "1 one", "2 ones", "3 ones"]
    assert Q.index("2 ones") == Q.index("101") == Q.index("2") == Q.index(2) == 2
    assert (Q.fitness.tolist(), Q.optima.tolist()) == ([2, 1, 0, 3], [3])
    run = rhs.simulate(Q, 4, 2, start="111", by="fitness", rng=0)
    assert (run.counts[0].tolist(), run.mean_fitness[0]) == ([0, 0, 0, 4], 3)
    with pytest.raises(ValueError, match="not a class"):
        Q.index("five")
    mixed = rhs.quotient(ROAD, np.where(ONES > 2, "high", "low"), approximate=True)
    assert (mixed.label(0), mixed.optima) == ("high", None)
    assert_relative(mixed.fitness, [11 / 5, 13 / 11], 1e-15)


def test_lifts_of_the_users_own():
    labels = ROAD.fitness
    xi = matrices(labels)[0]
    weights = np.random.default_rng(0).random(16) * (ONES != 1)
    L = (xi * weights / (xi @ weights)[:, None]).T
    p = np.array([0.5, 0.3, 0.2])
    for G in (
        ROAD,
        rhs.Annealing(labels, "bit flips", 1),
        rhs.SGA(labels, mutation=0, crossover=1),
    ):
        for options in [{"approximate": given} for given in (weights, L, L.dot)] + [
            {"approximate": True, "lift": sparse.csr_array(L)}
        ]:
            Q = rhs.quotient(G, labels, **options)
            assert Q.approximate
            assert_relative(Q(p), xi @ G(L @ p), 1e-13)
    for options, message in [
        ({"lift": L}, "approximate=True"),
        ({"approximate": L + 0.1}, "own class"),
        ({"approximate": weights[1:]}, "16 weights"),
        ({"approximate": lambda y: np.ones(16)}, "share"),
        ({"approximate": "yes"}, "True, False or a lift"),
    ]:
        with pytest.raises(ValueError, match=message):
            rhs.quotient(ROAD, labels, **options)(p)


def test_a_time_that_was_not_sampled_is_tested_when_it_comes():
    tame, wild = (rhs.SGA(ONES + 1, mutation=0.1, crossover=rate) for rate in (0, 1))
    G = rhs.Heuristic.from_function(
        lambda p, t: (wild if t == 7 else tame)(p), 16, time_dependent=True
    )
    Q = rhs.quotient(G, ONES, assume=True)
    assert not Q.compatible.proved
    assert_relative(Q.iterate(Q.uniform, 7), Q.partition.project(G.iterate(G.uniform, 7)), 1e-13)
    with pytest.raises(ValueError, match="not exact at t = 7"):
        Q.iterate(Q.uniform, 8)


@pytest.mark.parametrize("by", ["unitation", np.minimum(ONES, 4 - ONES)])
def test_annealing_under_a_schedule(by):
    G = rhs.Annealing(np.abs(ONES - 2.0), "bit flips", [4, 2, 1, 0.5, 0.1].__getitem__)
    Q = rhs.quotient(G, by)
    assert_relative(Q.iterate(Q.uniform, 5), Q.partition.project(G.iterate(G.uniform, 5)), 1e-13)
    assert Q.optima.tolist() == [2]
    assert rhs.simulate(Q, 1, 5, rng=0).counts.shape == (6, Q.n)


@pytest.mark.parametrize(
    "G",
    [
        ROAD,
        rhs.SGA(rhs.onemax(40), mutation=0.1, crossover=rhs.Uniform(1)),
        rhs.SGA(ONES, mutation=0.1, crossover=0.5, selection=rhs.Ranking(2)),
        rhs.EvolutionStrategy(rhs.leading_ones(70), mutation=0.1),
        rhs.EvolutionStrategy(rhs.trap(9), parents=2, mutation=0.1),
        rhs.Annealing(rhs.trap(70), "bit flips", 1),
    ],
    ids=repr,
)
def test_quotients_and_verdicts_pickle(G):
    Q = rhs.quotient(G, "fitness", approximate=True)
    expected = Q(Q.uniform)
    assert_relative(pickle.loads(pickle.dumps(Q))(Q.uniform), expected, 0)
    verdicts = rhs.compatibility(G, "fitness")
    assert repr(pickle.loads(pickle.dumps(verdicts))) == repr(verdicts)


@pytest.mark.parametrize(
    "G",
    [
        rhs.WrightFisher([1, 2, 0.5, 3], 0.1, 0.6),
        rhs.WrightFisher([1, 2, 0], [[0.9, 0.1, 0], [0, 1, 0], [0.2, 0.3, 0.5]]),
        rhs.SGA([1, 2, 3, 4], mutation=0.1, crossover=1) @ rhs.Linear(np.tri(4)),
        rhs.Mixing(
            rhs.SGA(rhs.Landscape(np.ones(9), 3), mutation=0.1, crossover=1).mixing_matrix(), 3
        ),
        rhs.quotient(rhs.SGA(rhs.trap(5), mutation=0.1, crossover=rhs.Uniform(1)), "fitness"),
        rhs.quotient(rhs.SGA(np.arange(16), mutation=0.1, crossover=1), ONES, approximate=True),
    ],
    ids=repr,
)
def test_quadratic_forms(G):
    f, T = G.rhs_algebra.quadratic_form()
    p = np.random.default_rng(0).dirichlet(np.ones(G.n))
    y = f * p / (f @ p)
    np.testing.assert_allclose(T @ y @ y, G(p), atol=1e-14)
    np.testing.assert_allclose(T, T.swapaxes(1, 2), atol=1e-15)


def test_two_crossovers_have_no_quadratic_form():
    G = rhs.SGA([1, 2, 3, 4], mutation=0.1, crossover=1)
    assert (G @ G).rhs_algebra.quadratic_form() is None


# The coarsest compatible refinement


def same_classes(a, b):
    return np.array_equal(a[:, None] == a, b[:, None] == b)


@pytest.mark.parametrize("rate", [0.05, 1e-30])
@pytest.mark.parametrize(
    "kind", ["sga", "own", "tournament", "strategy", "two parents", "schedule"]
)
def test_a_royal_road_refines_into_the_multisets_of_its_blocks_ones(rate, kind):
    f = rhs.royal_road(2, 2 if kind == "two parents" else 3)
    sga = rhs.SGA(f, mutation=rate, crossover=0)
    G = {
        "sga": sga,
        "own": opaque(sga),
        "tournament": rhs.SGA(f, mutation=rate, crossover=0, selection=rhs.Tournament(2)),
        "strategy": rhs.EvolutionStrategy(f, offspring=2, mutation=rate),
        "two parents": rhs.EvolutionStrategy(f, parents=2, mutation=rate),
        "schedule": rhs.Annealing(f, "bit flips", lambda t: 1 / (1 + t)),
    }[kind]
    partition = rhs.coarsest_partition(G, f.values, assume=kind == "own")
    blocks = np.sort(f.digits(np.arange(f.n)).reshape(f.n, 2, -1).sum(axis=2))
    assert same_classes(partition.classes, blocks @ [4, 1])
    assert repr(rhs.quotient(G, partition, assume=kind == "own")).endswith("exact)")


@pytest.mark.parametrize(
    "G",
    [
        rhs.SGA(rhs.Landscape([1, 1, 1, 2, 2, 2], (2, 3)), mutation=0.1, crossover=1),
        rhs.SGA(rhs.Landscape([1, 2, 2, 1, 1, 1], (2, 3)), mutation=0.1, crossover=0.5),
        rhs.SGA(rhs.Landscape([1, 2, 2, 0, 3, 3], (2, 3)), mutation=0, crossover=0),
        rhs.BeamSearch([[1, 2], [3], [4], [5], [5], []], [1, 2, 2, 3, 3, 4], 6),
    ],
    ids=repr,
)
def test_the_refinement_is_the_coarsest_of_all(G):
    start = np.array([0, 0, 0, 0, 0, 1])
    found = rhs.coarsest_partition(G, start).classes
    assert rhs.compatibility(G, found)
    for labels in itertools.product(*map(range, range(1, 6))):
        if (np.diff(np.maximum.accumulate(labels)) <= 1).all() and rhs.compatibility(
            G, [*labels, 9]
        ):
            assert len(set(zip([*labels, 9], found, strict=True))) == len(set(labels)) + 1


def test_long_strings_are_refined_within_their_closed_form():
    G = rhs.SGA(rhs.needle(200, 2), mutation=0.01, crossover=0)
    partition = rhs.coarsest_partition(G, "fitness")
    assert len(partition) == 201 and not rhs.quotient(G, partition).approximate
    assert rhs.coarsest_partition(G, "unitation").by == "unitation"


LOCI = rhs.LocusMutation([[0.9, 0.1], [1e-20, 1]])


@pytest.mark.parametrize(
    "G",
    [
        rhs.EvolutionStrategy(ONES % 3, mutation=0.1),
        rhs.EvolutionStrategy(ONES % 3, offspring=3, mutation=LOCI, plus=False),
        rhs.EvolutionStrategy(ONES % 3, parents=2, offspring=2, mutation=[0, 0.1, 0.2, 1]),
        rhs.Annealing(ONES % 3, LOCI, lambda t: 1 / (1 + t)),
    ],
)
def test_a_few_rows_are_those_of_the_matrix(G):
    types = np.array([9, 2, 15, 2])
    assert_relative(G.rhs_kernel.rows(types, 3), G.rhs_kernel.matrix(3)[types].toarray(), 1e-14)


@pytest.mark.parametrize(
    "G",
    [
        rhs.EvolutionStrategy(rhs.leading_ones(17), offspring=2, mutation=0.1, plus=False),
        rhs.Annealing(rhs.leading_ones(17), LOCI, 1.0),
    ],
)
def test_a_refusal_needs_no_matrix(G):
    with pytest.raises(ValueError, match="is not compatible"):
        rhs.quotient(G, "fitness")


def test_a_few_rows_refute_nothing_that_holds():
    ones = np.bitwise_count(np.arange(512))
    halves = 10 * ones + np.bitwise_count(np.arange(512) % 16)
    G = rhs.EvolutionStrategy(halves % 7, offspring=3, mutation=0.01)
    verdicts = rhs.compatibility(G, halves)
    assert verdicts.compatible and verdicts.invariant and verdicts.invariant.proved
    assert refuted(G, ones)


@pytest.mark.parametrize("mutation", [1e-30, 0.3, rhs.OneFlip(), LOCI, np.linspace(0.1, 0.2, 10)])
def test_the_proof_by_neighbours_agrees_with_the_matrix(mutation, monkeypatch):
    G, strings = rhs.SGA(np.ones(1024), mutation=mutation, crossover=0), np.arange(1024)
    halves = np.sort(np.bitwise_count([strings >> 5, strings % 32]), axis=0).T @ [10, 1]
    for labels in (halves, np.where(strings == 33, 12, halves), strings % 24):
        ours = Reduction(G, labels)
        verdicts = bool(ours.compatible), bool(ours.invariant)
        with monkeypatch.context() as patch:
            patch.setattr("rhs_fast.quotients.theorems.mutates_by_class", lambda *_: False)
            theirs = Reduction(G, labels)
            assert verdicts == (bool(theirs.compatible), bool(theirs.invariant))


def test_many_classes_of_long_strings_are_proved_compatible():
    G = rhs.SGA(rhs.royal_road(3, 6), mutation=0.01, crossover=0)
    ones = np.bitwise_count((np.arange(2**18)[:, None] >> [0, 6, 12]) % 64)
    verdict = rhs.compatibility(G, ones @ [1, 7, 49]).compatible
    assert verdict and verdict.proved
