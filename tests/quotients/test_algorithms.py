"""Quotients of a heuristic with a replacement rule."""

import pytest

import rhs_fast as rhs

PLAIN = rhs.SGA(rhs.onemax(3), mutation=0.1, crossover=0)
CROSSING = rhs.SGA(rhs.onemax(3), mutation=0.1, crossover=rhs.Uniform(1))
BLIND = rhs.SGA(range(1, 9), mutation=0.1, crossover=0, selection=rhs.Tournament(1))


@pytest.mark.parametrize(
    "algorithm",
    [
        rhs.Algorithm(PLAIN),
        rhs.Algorithm(PLAIN, rhs.Generational(1), children=2),
        rhs.Algorithm(PLAIN, rhs.Plus(2)),
        rhs.Algorithm(PLAIN, rhs.Plus(2, survival=rhs.Ranking(1.5))),
        rhs.Algorithm(PLAIN, rhs.Comma(5)),
        rhs.Algorithm(PLAIN, rhs.Moran()),
        rhs.Algorithm(BLIND, rhs.Moran()),
    ],
    ids=repr,
)
def test_the_classes_have_the_same_hitting_time(algorithm):
    reduced = rhs.quotient(algorithm, "unitation")
    assert rhs.compatibility(algorithm, "unitation")
    assert (reduced.heuristic.n, reduced.replacement) == (4, algorithm.replacement)
    whole, small = (
        rhs.Chain(each, 3).hitting_time(rhs.contains("111", 2)) for each in (algorithm, reduced)
    )
    assert (small.mean, small.std) == pytest.approx((whole.mean, whole.std), rel=1e-11)


@pytest.mark.parametrize(
    ("algorithm", "reason"),
    [
        (rhs.Algorithm(PLAIN, rhs.Plus(distinct=True)), "need not be equal"),
        (rhs.Algorithm(BLIND, rhs.Plus()), "Refine the classes by fitness"),
        (rhs.Algorithm(CROSSING, rhs.Plus()), "invariance is not enough"),
        (rhs.Algorithm(CROSSING, children=2), "children=1"),
    ],
)
def test_rules_that_do_not_carry_over(algorithm, reason):
    assert not rhs.compatibility(algorithm, "unitation")
    with pytest.raises(ValueError, match=reason):
        rhs.quotient(algorithm, "unitation")


def test_a_model_says_that_it_is_one():
    model = rhs.quotient(rhs.Algorithm(CROSSING, rhs.Plus()), "unitation", approximate=True)
    assert rhs.Chain(model, 3).hitting_time("optimum").approximate


def test_long_strings_agree_with_the_strategy():
    f = rhs.jump(40, 3)
    G = rhs.SGA(f, mutation=1 / 40, crossover=0, selection=rhs.Tournament(1))
    plus = rhs.quotient(rhs.Algorithm(G, rhs.Plus(3)), "unitation")
    strategy = rhs.EvolutionStrategy(f, parents=2, offspring=3, mutation=1 / 40)
    expected = rhs.Chain(rhs.quotient(strategy, "unitation"), 1).hitting_time("optimum").mean
    assert rhs.Chain(plus, 2).hitting_time("optimum").mean == pytest.approx(expected, rel=1e-11)
