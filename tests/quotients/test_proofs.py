"""A quotient is exact only if that is proved, and the built-in operators have proofs."""

import itertools

import numpy as np
import pytest

import rhs_fast as rhs
from reference.lumping import matrices, opaque
from support import assert_relative

RANKED = [rhs.Truncation(0.1), rhs.Tournament(2), rhs.Ranking(1.5)]


def ones(length):
    return np.bitwise_count(np.arange(1 << length)).astype(int)


def sga(fitness, mutation=0.01, crossover=0, selection=RANKED[0]):
    return rhs.SGA(fitness, mutation=mutation, crossover=crossover, selection=selection)


def agrees_on_small_populations(G, labels, r):
    """Compatibility by its definition, on every population of r members."""
    xi, seen = matrices(labels)[0], {}
    members = np.array(list(itertools.combinations_with_replacement(range(G.n), r)))
    x = np.eye(G.n)[members].sum(axis=1)
    return all(
        np.allclose(seen.setdefault(counts.tobytes(), image), image, rtol=1e-10, atol=0)
        for counts, image in zip(x @ xi.T, G(x) @ xi.T, strict=True)
    )


def test_one_string_that_outranks_its_class():
    v = ones(6) + 1.0
    v[0b110000] += 1.5
    G, start = sga(v), {"110000": 1, "000111": 1}
    with pytest.raises(ValueError, match="is not compatible"):
        rhs.quotient(G, "unitation")
    Q = rhs.quotient(G, rhs.coarsest_partition(G, "unitation"))
    time = rhs.Chain(Q, 2).hitting_time("optimum", start=start)
    assert time.mean == pytest.approx(368.01, abs=0.005)


@pytest.mark.parametrize("length", [4, 6, 8])
@pytest.mark.parametrize("selection", RANKED, ids=repr)
def test_a_changed_string_is_compatible_only_while_it_keeps_its_rank(length, selection):
    rng, labels = np.random.default_rng(length), ones(length)
    for change in (1e-13, 0.5, 1, 1.5):
        v = labels + 1.0
        v[rng.integers(1, len(v) - 1)] += change * rng.choice([-1, 1])
        G = sga(v, selection=selection)
        verdict = rhs.compatibility(G, labels).compatible
        assert verdict.proved and bool(verdict) == (change < 1)
        if length == 4:
            assert bool(verdict) == agrees_on_small_populations(G, labels, 2)


@pytest.mark.parametrize("selection", [*RANKED, rhs.Proportional()], ids=repr)
def test_a_slight_difference_is_not_a_tie(selection):
    v = np.abs(ones(6) - 3) + 1.0
    v[1] *= 1 + 1e-13
    with pytest.raises(ValueError, match="compatible with these classes"):
        rhs.quotient(sga(v, selection=selection), "unitation")


def test_chances_that_underflow_are_not_equal():
    ring, labels = [[1, 2], [0], [0]], [0, 1, 1]
    assert rhs.quotient(rhs.Annealing([2000, 0, 0], ring, 1), labels).compatible.proved
    verdict = rhs.compatibility(rhs.Annealing([2000, 0, 1000], ring, 1), labels).compatible
    assert not verdict
    assert len(rhs.coarsest_partition(rhs.Annealing([2000, 0, 1000], ring, 1), labels)) == 3
    valley = rhs.EvolutionStrategy([1, 0, 0, 0, 0, 0, 1, 2], mutation=1e-200)
    found = rhs.compatibility(valley, [0, 1, 2, 3, 4, 5, 0, 6]).compatible
    assert not (found and found.proved)
    G = rhs.EvolutionStrategy(np.r_[1, np.zeros(11), 1, 0, 0, 2], mutation=1e-200)
    with pytest.raises(ValueError, match="not proved"):
        rhs.quotient(G, np.where(np.arange(16) == 12, 0, np.arange(16)))


def test_a_function_of_the_users_needs_their_word():
    tame = sga(ones(4))
    G = rhs.Heuristic.from_function(lambda p: p if 0.4 < p[3] < 0.4001 else tame(p), 16)
    for ask in (rhs.quotient, rhs.coarsest_partition):
        with pytest.raises(ValueError, match=r"not proved.*assume=True"):
            ask(G, "unitation")
    Q = rhs.quotient(G, rhs.coarsest_partition(G, "unitation", assume=True), assume=True)
    assert Q.assumed and not Q.compatible.proved and "assumed exact" in repr(Q)
    assert rhs.quotient(Q, np.arange(5)).assumed
    assert rhs.quotient(G, "unitation", approximate=True).approximate
    with pytest.raises(ValueError, match="is not compatible"):
        rhs.quotient(opaque(sga(ones(4), crossover=1)), "unitation", assume=True)


def test_a_schedule_is_proved_only_for_all_temperatures():
    late = rhs.Annealing([1, 0, 0.5], [[1, 2], [0], [0]], lambda t: float(t > 1000))
    with pytest.raises(ValueError, match="not proved"):
        rhs.quotient(late, [0, 1, 1])
    for f in (rhs.unitation(np.abs(np.arange(1201) - 600.0)), np.abs(ones(6) - 3)):
        G = rhs.Annealing(f, "bit flips", lambda t: 1 / (1 + t))
        assert rhs.quotient(G, "fitness").compatible.proved


@pytest.mark.parametrize("length", [5, 9])
@pytest.mark.parametrize("selection", RANKED[:2], ids=repr)
def test_built_in_operators_are_proved_on_both_sides_of_128_types(length, selection):
    rng, strings = np.random.default_rng(length), np.arange(1 << length)
    schema, halves = strings >> 2, 10 * ones(length)[strings >> 2] + ones(length)[strings % 4]
    masks = rng.random(length + 1)[ones(length)]
    linked = rhs.MaskCrossover({0: 0.5, 3: 0.5})
    gaps = rhs.GeneticMap(rng.random(length - 1))
    cases = [
        *((schema, rng.random(length), c, True) for c in (0.5, rhs.TwoPoint(1), gaps)),
        (schema, 1e-200, rhs.GenePool(0.5), True),
        (halves, rhs.OneFlip(), linked, True),
        (ones(length), rhs.MaskMutation(masks / masks.sum()), 0, True),
        (halves, rhs.LocusMutation([[0.9, 0.1], [1e-200, 1]]), 0, True),
        (halves, 0.01, rhs.Uniform(1, 0.3), False),
        (halves, 0.01, rhs.GenePool(1), False),
    ]
    for labels, mutation, crossover, compatible in cases:
        G = sga(rng.random(labels.max() + 1)[labels], mutation, crossover, selection)
        Q, (xi, lift) = rhs.quotient(G, labels), matrices(labels)
        assert repr(Q).endswith("exact)" if compatible else "exact for flows)")
        p = rng.dirichlet(np.ones(G.n))
        p = p if compatible else lift @ xi @ p
        np.testing.assert_allclose(Q.iterate(xi @ p, 3), xi @ G.iterate(p, 3), 1e-10, 1e-200)


def test_verdicts_agree_with_the_definition_on_random_cases():
    rng, proved = np.random.default_rng(1), 0
    crossovers = [0, 0.5, rhs.Uniform(1), rhs.GenePool(1), rhs.MaskCrossover({1: 1})]
    partitions = [ones(3), np.arange(8) >> 1, np.arange(8) % 2, ones(3) % 2, ones(3) % 3]
    partitions += [ones(3)[np.arange(8) >> 1], ones(3) // 3]
    for _ in range(120):
        labels = partitions[rng.integers(len(partitions))]
        f = rng.integers(4, size=4)[labels] + (rng.random(8) < 0.04) * rng.choice([0.5, 1])
        mutation = [0, 0.1, 0.5, rhs.OneFlip(), [0.1, 0.1, 0.3]][rng.integers(5)]
        crossover, selection = rng.choice(crossovers), rng.choice([*RANKED, rhs.Proportional()])
        G = sga(f, mutation, crossover, selection)
        if rng.random() < 0.2:
            G = rhs.WrightFisher(1 + np.outer(f, f), mutation, crossover)
        verdicts, (xi, lift) = rhs.compatibility(G, labels), matrices(labels)
        if verdicts.compatible.proved:
            proved += 1
            assert bool(verdicts.compatible) == agrees_on_small_populations(G, labels, 3)
        if verdicts.invariant and verdicts.invariant.proved:
            image = G(rng.dirichlet(np.ones(len(xi)), 20) @ lift.T)
            assert_relative(image @ xi.T @ lift.T, image, 1e-11)
    assert proved > 115


def test_parity_is_proved_invariant_under_a_gene_pool():
    G = sga(ones(5) % 2 + 1, crossover=rhs.GenePool(0.7))
    assert repr(rhs.quotient(G, ones(5) % 2)).endswith("exact for flows)")


def test_the_advice_of_a_refusal_works():
    G = rhs.EvolutionStrategy(rhs.leading_ones(19), offspring=2, mutation=0.1, plus=False)
    with pytest.raises(ValueError, match=r"\. Use simulate on G itself"):
        rhs.quotient(G, "fitness")
    with pytest.raises(rhs.TooLargeError, match="use simulate with by="):
        rhs.quotient(G, "fitness", approximate=True)
    assert rhs.simulate(G, 1, 2, by="fitness", rng=0).counts.shape == (3, 20)
    own = sga(rhs.Landscape.from_function(lambda digits: digits.sum(axis=-1), 100))
    with pytest.raises(rhs.TooLargeError, match='by="unitation"'):
        rhs.simulate(own, 4, 2, by="fitness")
    assert rhs.simulate(own, 4, 2, by="unitation", rng=0).best_fitness.shape == (3,)


def test_folded_classes_of_long_strings_are_proved():
    f = rhs.unitation(np.abs(np.arange(401) - 200.0))
    strategy = rhs.EvolutionStrategy(f, offspring=2, mutation=1e-3)
    for G in (strategy, rhs.quotient(strategy, "unitation"), sga(f, 1e-3)):
        assert rhs.quotient(G, "fitness").compatible.proved
    for crossover in (rhs.Uniform(1), rhs.GenePool(1)):
        assert "exact for flows" in repr(rhs.quotient(sga(f, 1e-3, crossover), "fitness"))


@pytest.mark.parametrize("masks", [3, 1 << 16])
def test_a_strategy_with_masks_is_refused_without_its_matrix(masks, monkeypatch):
    law = np.random.default_rng(0).random(1 << 16) * (np.arange(1 << 16) < masks)
    G = rhs.EvolutionStrategy(rhs.onemax(16), mutation=rhs.MaskMutation(law / law.sum()))
    monkeypatch.delattr(rhs.EvolutionStrategy, "_transitions")
    monkeypatch.delattr(rhs.MaskMutation, "_step")
    with pytest.raises(ValueError, match="is not compatible"):
        rhs.quotient(G, "unitation")


def test_quotients_and_partitions_are_immutable():
    Q = rhs.quotient(sga(rhs.onemax(4)), "unitation")
    for partition in (Q.partition, rhs.Partition([0, 1, 1])):
        for name in ("labels", "by", "classes", "sizes"):
            with pytest.raises(AttributeError, match="Partition"):
                setattr(partition, name, None)
    with pytest.raises(AttributeError, match=r"quotient\("):
        Q.approximate = True
    assert not Q.optima.flags.writeable


@pytest.mark.parametrize(("length", "back"), [(4, 0.3), (4, 1e-170), (10, 0.3)])
def test_biased_mutation_does_not_keep_ignored_loci_uniform(length, back):
    G = sga(np.ones(1 << length), rhs.LocusMutation([[0.9, 0.1], [back, 1 - back]]))
    verdicts = rhs.compatibility(G, np.arange(1 << length) >> 2)
    assert verdicts.compatible and not verdicts.invariant and verdicts.invariant.proved


def test_what_is_merely_unrefuted_is_not_true():
    verdicts = rhs.compatibility(opaque(sga(ones(3) + 1.0)), ones(3))
    assert not verdicts and not verdicts.compatible.proved
    assert not rhs.quotient(opaque(sga(ones(3) + 1.0)), ones(3), approximate=True).compatible
    assert not verdicts.invariant and not verdicts.invariant.proved


def test_a_subclass_may_have_attributes_named_like_the_operators():
    class Own(rhs.Heuristic):
        mutation, crossover = 0.1, 0.7

        def apply(self, p):
            return 0.9 * p + 0.1 * p[::-1]

    Q = rhs.quotient(Own(8), "unitation", assume=True)
    np.testing.assert_allclose(Q([1, 0, 0, 0]), [0.9, 0, 0, 0.1])
