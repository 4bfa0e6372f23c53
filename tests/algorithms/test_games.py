"""Game and Imitation: flows, runs and exact chains, against literal transcriptions."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import rhs_fast as rhs
from reference import games

STAG_HUNT = [[3, 0], [2, 2]]
THREE = np.array([[0.3, -1, 1.2], [1.5, -0.2, -1], [-0.7, 1.1, 0.1]])


def fixation(process, r, **options):
    fixed, lost = rhs.contains(0, "all"), rhs.contains(1, "all")
    return rhs.Chain(process, r, **options).hitting_time(fixed, [1, r - 1], lost)


def flows(n, rng):
    payoff, mutation = rng.normal(size=(n, n)), rng.dirichlet(np.ones(n), n)
    yield (
        rhs.Game(payoff, intensity=1.7, mutation=mutation),
        lambda p: games.game(payoff, 1.7, mutation, p / p.sum()),
    )
    yield (
        rhs.Imitation(payoff, beta=1.7, mutation=0.1).heuristic,
        lambda p: games.imitation_flow(payoff, 1.7, 0.1, p / p.sum()),
    )


@pytest.mark.parametrize("n", [2, 3, 11])
def test_maps_and_their_differentials(n):
    rng = np.random.default_rng(n)
    for G, literal in flows(n, rng):
        points = np.vstack([rng.dirichlet(np.ones(n), 5), np.eye(n)[:1]])
        assert_allclose(G(points), [literal(p) for p in points], rtol=1e-13)
        for p in points[-2:]:
            J = np.array([slope(literal, p, e) for e in np.eye(n)]).T
            assert_allclose(G.jacobian(p), J, atol=1e-8)
            assert_allclose(G.differential(p).T @ points[0], J.T @ points[0], atol=1e-8)


def slope(f, p, direction):
    return (f(p + 1e-6 * direction) - f(p - 1e-6 * direction)) / 2e-6


def test_a_rate_of_mutation_is_shared_among_the_other_types():
    assert_allclose(rhs.Game(THREE, intensity=1, mutation=0.1)([0, 1, 0]), [0.05, 0.9, 0.05])


def test_strong_selection_neither_overflows_nor_loses_a_rare_type():
    G = rhs.Game([[800, 800], [0, 0]], intensity=1, mutation=0)
    assert_allclose(G([0, 1]), [0, 1])
    assert_allclose(np.log(G([1e-200, 1])[1]), 200 * np.log(10) - 800, rtol=1e-14)


def test_a_common_offset_changes_nothing():
    plain, shifted = (np.array(STAG_HUNT) + offset for offset in (0, 1e15))
    for make in (
        lambda payoff: rhs.Game(payoff, intensity=0.3, mutation=0.01),
        lambda payoff: rhs.Imitation(payoff, beta=0.3, mutation=0.01),
    ):
        assert_allclose(rhs.Chain(make(shifted), 30).matrix(), rhs.Chain(make(plain), 30).matrix())


def test_fixed_points_of_a_stag_hunt():
    game = rhs.Game(STAG_HUNT, intensity=0.5, mutation=0)
    for G in game, rhs.Imitation(STAG_HUNT, beta=0.5, mutation=0).heuristic:
        shares = sorted(x.point[0] for x in rhs.fixed_points(G))
        assert_allclose(shares, [0, 2 / 3, 1], atol=1e-9)
    assert game.mean_fitness([1, 1]) == 7 / 4


def test_quadrature_agrees_with_the_whole_lattice():
    G = rhs.Game(STAG_HUNT, intensity=0.01, mutation=0)
    grid, whole = (fixation(G, 2500, method=m).probability for m in ("quadrature", "elimination"))
    assert_allclose(grid, whole, rtol=1e-8)


@pytest.mark.parametrize(("beta", "mutation"), [(1.3, 0.1), (0, 0), (40, 1e-30), (2, 1)])
def test_imitation_matrix(beta, mutation):
    chain = rhs.Chain(rhs.Imitation(THREE, beta=beta, mutation=mutation), 5)
    Q = games.imitation_matrix(THREE, beta, mutation, chain.lattice.states())
    assert_allclose(chain.matrix(), Q.astype(float), rtol=1e-13)


@pytest.mark.parametrize(("n", "r"), [(2, 20), (3, 12), (5, 4)])
def test_imitation_matrix_is_that_of_egttools(n, r):
    egt = pytest.importorskip("egttools")
    payoff = np.random.default_rng(n).normal(size=(n, n))
    game = egt.games.Matrix2PlayerGameHolder(n, payoff)
    theirs = egt.analytical.PairwiseComparison(r, game).calculate_transition_matrix(1.5, 0.01)
    chain = rhs.Chain(rhs.Imitation(payoff, beta=1.5, mutation=0.01), r)
    order = [egt.calculate_state(r, x.astype(np.uint64)) for x in chain.lattice.states()]
    assert_allclose(chain.matrix(), theirs.toarray()[np.ix_(order, order)], rtol=1e-11)


def test_the_rare_end_of_a_stag_hunt():
    law = rhs.Chain(rhs.Imitation(STAG_HUNT, beta=5, mutation=1e-6), 200).stationary()
    assert_allclose(law.probability(rhs.contains(0, "all")), 9.0467e-217, rtol=1e-5)


@pytest.mark.parametrize("mutation", [1e-3, 1e-100, 5e-324])
@pytest.mark.parametrize("beta", [1, 3000])
@pytest.mark.parametrize("payoff", [THREE, np.diag([1, 2, 3.5]) + THREE / 9])
def test_stationary_laws_far_below_the_doubles(payoff, beta, mutation):
    chain = rhs.Chain(rhs.Imitation(payoff, beta=beta, mutation=mutation), 8)
    states, law = chain.lattice.states(), chain.stationary()
    right = games.log_stationary(games.imitation_matrix(payoff, beta, mutation, states))
    assert_allclose(law.log_probabilities, right, rtol=0, atol=1e-10)


@pytest.mark.parametrize(("beta", "r"), [(0, 7), (0.1, 2), (1, 100), (5000, 40)])
def test_fixation_under_imitation(beta, r):
    wait = fixation(rhs.Imitation(STAG_HUNT, beta=beta, mutation=0), r)
    assert_allclose(wait.log_probability, games.log_fixation(STAG_HUNT, beta, r), rtol=1e-12)


def test_morans_process_without_self_play_fixes_as_imitation_does():
    r, payoff = 50, np.array(STAG_HUNT)
    others = (r * payoff - payoff.diagonal()[:, None]) / (r - 1)
    process = rhs.Algorithm(rhs.Game(others, intensity=2, mutation=0), rhs.Moran())
    assert_allclose(fixation(process, r).log_probability, games.log_fixation(payoff, 2, r))


@pytest.mark.parametrize(
    ("process", "start", "generations"),
    [
        (rhs.Imitation(THREE, beta=2, mutation=0.15), [2, 1, 1], 6),
        (rhs.Imitation(THREE, beta=2, mutation=0.01), [4, 0, 0], 150),  # with leaps
        (rhs.Game(THREE, intensity=1, mutation=0.1), [2, 1, 1], 3),
        (rhs.Algorithm(rhs.Game(THREE, intensity=1, mutation=0.1), rhs.Moran()), [2, 1, 1], 6),
    ],
)
def test_runs_follow_the_chain(process, start, generations):
    chain, count = rhs.Chain(process, 4), 30000
    run = rhs.simulate(process, 4, generations, start=start, replicates=count, record=None, rng=0)
    seen = np.bincount(chain.lattice.rank(run.counts[:, -1]), minlength=chain.lattice.size)
    expected = count * chain.distribution(generations, start).probabilities
    assert stats.chisquare(seen, expected).pvalue > 1e-3


def test_a_large_population_of_imitators_follows_its_flow():
    process = pickle.loads(pickle.dumps(rhs.Imitation(THREE, beta=2, mutation=0.01)))
    run = rhs.simulate(process, 4000, 6000, start=[0.6, 0.3, 0.1], record=2000, rng=0)
    assert abs(run.counts[-1] / 4000 - [0.6, 0.3, 0.1]).max() > 0.1
    assert run.deviation.max() < 0.05


IMITATION = rhs.Imitation(STAG_HUNT, beta=1, mutation=0.1)
GAME = rhs.Game(STAG_HUNT, intensity=1, mutation=0.1)


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (lambda: rhs.Game([[1, 2]], intensity=1, mutation=0), "square"),
        (lambda: rhs.Game(THREE, intensity=1, mutation=np.eye(2)), "a rate or a matrix"),
        (lambda: rhs.Imitation(THREE, beta=1e9, mutation=0), "lower beta"),
        (lambda: rhs.Algorithm(GAME, rhs.Plus(1)), "changes with the population"),
        (lambda: rhs.Algorithm(GAME, rhs.Generational(elite=1)), "changes with the population"),
        (lambda: rhs.Algorithm(GAME, IMITATION.replacement), "no other G"),
        (lambda: rhs.Chain(IMITATION, 1), "at least 2"),
        (lambda: rhs.simulate(IMITATION, lambda t: 5 + t, 3), "constant"),
        (lambda: rhs.Chain(IMITATION, lambda t: 5 + t).distribution(3), "constant"),
        (lambda: rhs.quotient(IMITATION, [0, 0], approximate=True), "payoffs"),
        (lambda: rhs.fixed_points(IMITATION), r"\.heuristic"),
    ],
)
def test_refusals(call, reason):
    with pytest.raises(ValueError, match=reason):
        call()


def test_an_algorithm_points_to_its_heuristic():
    with pytest.raises(AttributeError, match=r"\.heuristic\.orbit"):
        _ = rhs.Algorithm(GAME, rhs.Moran()).orbit
    assert not hasattr(IMITATION, "rubbish")
