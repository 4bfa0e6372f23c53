"""§5 and §6, theorem by theorem. Thms 16 and 17 are in test_partition.py."""

import itertools

import numpy as np
import pytest

import rhs_fast as rhs
from reference.lumping import matrices, opaque
from reference.operators import SELECTIONS
from support import assert_relative

ONES = np.bitwise_count(np.arange(8))
FIRST_TWO = np.arange(8) >> 1  # a schema: the last locus is not looked at
RING = [[(j - 1) % 6, (j + 1) % 6] for j in range(6)]

COMPATIBLE = {
    "unitation": (rhs.SGA(rhs.trap(3), mutation=0.05, crossover=0), ONES, 3),
    "tiny mutation": (rhs.SGA(rhs.onemax(3), mutation=1e-20, crossover=0), ONES, 2),
    "schema": (rhs.SGA(np.repeat([1, 0.5, 0.4, 2], 2), mutation=0.02, crossover=0.7), FIRST_TWO, 3),
    "ranks": (
        rhs.SGA(
            FIRST_TWO % 3,
            mutation=[0.1, 0.2, 0.3],
            crossover=rhs.GenePool(1),
            selection=rhs.Truncation(0.5),
        ),
        FIRST_TWO,
        3,
    ),
    "diploid": (rhs.WrightFisher([[1, 2, 2], [2, 3, 3], [2, 3, 3]], 0.1), np.array([0, 1, 1]), 5),
    "annealing": (rhs.Annealing([0, 1, 3, 2, 3, 1], RING, 0.5), np.array([0, 1, 2, 3, 2, 1]), 1),
    "own": (opaque(rhs.SGA(rhs.trap(3), mutation=0.05, crossover=0)), ONES, 2),
}


@pytest.mark.parametrize("name", COMPATIBLE)
def test_theorem_14_the_full_chain_lumped_is_the_quotients_chain(name):
    G, labels, r = COMPATIBLE[name]
    Q, xi = rhs.quotient(G, labels, assume=name == "own"), matrices(labels)[0]
    fine, coarse = rhs.Chain(G, r), rhs.Chain(Q, r)
    owner = coarse.lattice.rank(fine.lattice.states() @ xi.T.astype(int))
    lumps = owner[:, None] == np.arange(coarse.lattice.size)
    for k in (1, 3):
        full, small = (np.linalg.matrix_power(chain.matrix(), k) for chain in (fine, coarse))
        assert_relative(full @ lumps, small[owner], 1e-12)
    p = np.random.default_rng(0).dirichlet(np.ones(G.n))
    assert_relative(G.orbit(p, 20) @ xi.T, Q.orbit(xi @ p, 20), 1e-12)
    assert not Q.approximate
    assert Q.compatible.proved == (name != "own") != Q.assumed


def test_theorem_14_for_several_parents():
    G = rhs.EvolutionStrategy([1, 1, 0, 0, 2, 2, 3, 3], parents=2, offspring=3, mutation=0.1)
    xi = matrices(FIRST_TWO, 2)[0]
    Q = rhs.quotient(G, FIRST_TWO)
    assert_relative(xi @ G.matrix(), Q.matrix() @ xi, 1e-12)
    times = (rhs.Chain(H, 1).hitting_time("optimum").mean for H in (G, Q))
    assert_relative(*times, 1e-12)


def test_theorem_15_the_quotient_of_a_composition_is_the_composition_of_quotients():
    g = COMPATIBLE["schema"][0]
    h = rhs.SGA(FIRST_TWO + 1, mutation=0.1, crossover=rhs.Uniform(1), selection=rhs.Ranking(2))
    verdict = rhs.compatibility(g @ h, FIRST_TWO).compatible
    assert verdict and verdict.proved and "Thm 15" in verdict.reason
    p = np.random.default_rng(1).dirichlet(np.ones(4), 5)
    xi, lift = matrices(FIRST_TWO)
    parts = rhs.quotient(g, FIRST_TWO) @ rhs.quotient(h, FIRST_TWO)
    assert_relative(rhs.quotient(g @ h, FIRST_TWO)(p), parts(p), 1e-13)
    assert_relative(parts(p), g(h(p @ lift.T)) @ xi.T, 1e-13)


@pytest.mark.parametrize("selection", SELECTIONS)
@pytest.mark.parametrize("crossover", [0, 0.6])
@pytest.mark.parametrize("by_fitness", [False, True])
def test_theorem_18_the_maximum_entropy_model(selection, crossover, by_fitness):
    rng = np.random.default_rng(2)
    f = rng.integers(4, size=16)
    labels = f if by_fitness else rng.integers(4, size=16)
    G = rhs.SGA(f, mutation=0.03, crossover=crossover, selection=SELECTIONS[selection][0])
    xi, lift = matrices(labels)
    p = np.vstack([np.eye(4), rng.dirichlet(np.ones(4), 3)])
    J = xi @ G.jacobian(lift @ p[-1]) @ lift
    for H in (G, opaque(G), rhs.Heuristic.from_function(lambda x: x, 16) @ G):
        Q = rhs.quotient(H, labels, approximate=True)
        assert Q.approximate
        assert_relative(Q(p), G(p @ lift.T) @ xi.T, 1e-13)
        np.testing.assert_allclose(Q.jacobian(p[-1]), J, atol=1e-8)
        np.testing.assert_allclose(Q.differential(p[-1]).T @ np.eye(4), J.T, atol=1e-8)


@pytest.mark.parametrize("crossover", [rhs.Uniform(0.9), rhs.GenePool(1)], ids=repr)
@pytest.mark.parametrize("hide", [False, True])
def test_theorem_19_invariance_makes_flows_exact_and_nothing_else(crossover, hide):
    G = rhs.SGA(rhs.jump(6, 2), mutation=0.02, crossover=crossover)
    G = opaque(G) if hide else G
    verdicts = rhs.compatibility(G, "unitation")
    assert not verdicts.compatible and bool(verdicts.invariant) == verdicts.invariant.proved != hide
    Q = rhs.quotient(G, "unitation", assume=hide)
    p = np.random.default_rng(3).dirichlet(np.ones(7))
    assert_relative(Q.partition.project(G.orbit(Q.partition.lift(p), 30)), Q.orbit(p, 30), 1e-12)
    assert not Q.approximate
    for r in (1, 10):  # one member crosses with itself, and not with its class
        with pytest.raises(ValueError, match="exact only for flows"):
            rhs.Chain(Q, r)
    lifted = rhs.quotient(G, "unitation", approximate=True)
    assert lifted.approximate and rhs.simulate(lifted, 10, 2, rng=0).counts.shape == (3, 7)


@pytest.mark.parametrize("offspring", [1, 3])
@pytest.mark.parametrize("tabulated", [False, True])
def test_theorem_19_with_one_member(offspring, tabulated):
    f = rhs.leading_ones(6)
    G = rhs.EvolutionStrategy(f.values if tabulated else f, offspring=offspring, mutation=0.2)
    Q = rhs.quotient(G, "fitness")
    ours, full = (rhs.Chain(H, 1).hitting_time("optimum") for H in (Q, G))
    assert_relative([ours.mean, ours.std, ours.sf(300)], [full.mean, full.std, full.sf(300)], 1e-12)
    with pytest.raises(ValueError, match="cannot stand for its class"):
        rhs.simulate(Q, 1, 5, start="000000")


@pytest.mark.parametrize("selection", SELECTIONS)
def test_theorem_20_selection_is_compatible_with_a_dominated_fitness(selection):
    f, labels = np.array([2, 0, 2, 1, 0, 2, 1, 1]), np.array([0, 1, 0, 2, 1, 3, 2, 4])
    select = rhs.SGA(f, mutation=0, crossover=0, selection=SELECTIONS[selection][0]).select
    assert rhs.quotient(opaque(select), labels, assume=True).compatible
    verdicts = rhs.compatibility(select, labels)
    assert verdicts.fitness_dominated and verdicts.compatible
    verdicts = rhs.compatibility(select, ONES)
    i, j = verdicts.fitness_dominated.witness
    assert ONES[i] == ONES[j] and f[i] != f[j]
    assert bool(verdicts.compatible) == (selection == "truncation 1")


def test_theorem_21_over_every_partition_of_a_small_space():
    space = rhs.Landscape(np.ones(6), (2, 3))
    digits = space.digits(np.arange(6))
    plus = space.indices((digits[:, None] + digits) % (2, 3))
    rng, sufficient = np.random.default_rng(4), 0
    for labels in map(np.array, itertools.product(*map(range, range(1, 7)))):
        if (labels[1:] > np.maximum.accumulate(labels)[:-1] + 1).any():
            continue
        mu = rng.random(6)[labels]
        G = rhs.SGA(space, mutation=rhs.MaskMutation(mu / mu.sum()), crossover=0)
        verdicts = rhs.compatibility(G, labels)

        def overlap(i, h, k, labels=labels):
            return np.count_nonzero(labels[plus[i, labels == labels[h]]] == labels[k])

        uniform = all(
            overlap(i, h, k) == overlap(labels.tolist().index(labels[i]), h, k)
            for i, h, k in itertools.product(range(6), repeat=3)
        )
        assert verdicts.mutation_dominated and bool(verdicts.translation_uniform) == uniform
        if uniform:
            sufficient += 1
            assert verdicts.compatible
        else:
            i, j, h, k = verdicts.translation_uniform.witness
            assert labels[i] == labels[j] and overlap(i, h, k) != overlap(j, h, k)
    assert sufficient > 4


def test_theorem_21_is_not_necessary_and_holds_for_unitation_at_any_length():
    verdicts = rhs.compatibility(COMPATIBLE["schema"][0].mix, FIRST_TWO)
    assert verdicts.compatible and not verdicts.mutation_dominated
    verdicts = rhs.compatibility(rhs.SGA(rhs.trap(500), mutation=0.01, crossover=0), "unitation")
    for name in ("fitness_dominated", "mutation_dominated", "translation_uniform", "compatible"):
        assert getattr(verdicts, name) and getattr(verdicts, name).proved


def test_theorem_22_the_model_converges_as_mutation_falls():
    errors = []
    for rate in (1e-2, 1e-3, 1e-4):
        G = rhs.SGA(rhs.royal_road(3, 3), mutation=rate, crossover=0)
        Q = rhs.quotient(G, "fitness", approximate=True)
        p = np.bincount([0b111000000, 0b111011011, 0b110111111], minlength=512) / 3
        project = Q.partition.project
        errors.append(np.abs(project(G.orbit(p, 5)) - Q.orbit(project(p), 5)).max())
    assert errors[0] > 5 * errors[1] > 25 * errors[2]
