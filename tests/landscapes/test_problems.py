"""Real problems: minimising, infeasible members, noise, known optima, levels and schemata."""

import itertools
import pickle

import numpy as np
import pytest

import rhs_fast as rhs

COSTS = np.array([5.0, 3, np.inf, 4, 1, np.inf, 3, 2])
RULES = [
    rhs.Generational(),
    rhs.Generational(elite=1),
    rhs.Plus(1),
    rhs.Plus(distinct=True),
    rhs.Plus(2, survival=rhs.Ranking(1.5)),
    rhs.Comma(5),
    rhs.Moran(),
]
SCHEMES = [rhs.Tournament(2), rhs.Tournament(40), rhs.Ranking(1.8), rhs.Truncation(0.5)]


def cost(member):
    return (COSTS[4 * member[0] + 2 * member[1] + member[2]],)


def ga(fitness, selection=SCHEMES[0], mutation=0.1):
    return rhs.SGA(fitness, mutation=mutation, crossover=0.6, selection=selection)


MINIMISED = rhs.Landscape.from_function(cost, 3, minimize=True, optimum=1)
RANKS = rhs.Landscape(np.unique(-COSTS, return_inverse=True)[1])  # the same order, and finite
VALUE_OF_RANK = np.unique(COSTS)[::-1]


def test_a_minimised_landscape_shows_its_own_values():
    assert MINIMISED.values.tolist() == COSTS.tolist()
    assert MINIMISED.optima.tolist() == [4]
    assert MINIMISED.peaks.tolist() == RANKS.peaks.tolist()
    G = ga(MINIMISED)
    assert G.optima.tolist() == [4]
    assert G.mean_fitness([[1, 1, 0, 0, 0, 0, 0, 0], [1] * 8]).tolist() == [4, np.inf]
    assert pickle.loads(pickle.dumps(G)).mean_fitness(np.eye(8)[0]) == 5


@pytest.mark.parametrize("method", ["counts", "strings"])
@pytest.mark.parametrize("rule", RULES, ids=repr)
def test_runs_depend_on_order_alone_and_report_the_users_values(rule, method):
    for scheme, stride in itertools.product(SCHEMES, (1, 3)):
        own, ranked = (
            rhs.simulate(
                rhs.Algorithm(ga(f, scheme), rule), 4, 9, method=method, replicates=6, rng=1,
                record=stride,
            )
            for f in (MINIMISED, rhs.Landscape.from_function(RANKS.evaluate, 3))
        )  # fmt: skip
        assert np.array_equal(own.counts, ranked.counts)
        assert np.array_equal(own.best_fitness, VALUE_OF_RANK[ranked.best_fitness.astype(int)])
        assert np.array_equal(own.best_so_far, VALUE_OF_RANK[ranked.best_so_far.astype(int)])
        means = (own.counts * np.where(own.counts > 0, COSTS, 0)).sum(axis=-1) / 4
        assert np.array_equal(own.mean_fitness, means)


@pytest.mark.parametrize("rule", RULES, ids=repr)
def test_chains_depend_on_order_alone(rule):
    own, ranked = (rhs.Chain(rhs.Algorithm(ga(f), rule), 2) for f in (MINIMISED, RANKS))
    for a, b in [("optimum", "optimum"), (rhs.reaches(2.5), rhs.contains([4, 7]))]:
        assert own.hitting_time(a).mean == pytest.approx(ranked.hitting_time(b).mean, rel=1e-12)


@pytest.mark.parametrize("method", ["counts", "strings"])
@pytest.mark.parametrize("shape", [(1, 1), (2, 3)])
def test_strategies_minimise_and_cross_infeasible_plateaus(shape, method):
    own, ranked = (
        rhs.EvolutionStrategy(f, parents=shape[0], offspring=shape[1], mutation=0.2)
        for f in (MINIMISED, RANKS)
    )
    exact = rhs.Chain(ranked, 1).hitting_time("optimum").mean
    assert rhs.Chain(own, 1).hitting_time(rhs.reaches(1)).mean == pytest.approx(exact, rel=1e-12)
    run = rhs.simulate(own, 1, 999, until="optimum", replicates=300, method=method, rng=0)
    assert abs(run.hit_time.mean() - exact) < 4 * run.hit_time.std() / 300**0.5
    assert (run.best_so_far[:, -1] == 1).all() and not np.isnan(run.mean_fitness).any()


def test_quotients_and_fixed_points_report_the_users_values():
    f = rhs.Landscape.from_function(
        lambda x: 1 + sum(x) if sum(x) < 4 else np.inf, 4, minimize=True
    )
    G = rhs.SGA(f, mutation=0.1, crossover=0, selection=rhs.Tournament(2))
    Q = rhs.quotient(G, "unitation")
    assert rhs.quotient(G, "fitness").label(4) == "fitness 1"
    assert Q.mean_fitness([1, 1, 0, 0, 0]) == 1.5
    times = [rhs.Chain(H, 2).hitting_time(rhs.reaches(2)).mean for H in (G, Q)]
    assert times[0] == pytest.approx(times[1], rel=1e-12)
    assert rhs.simulate(Q, 5, 500, until="optimum", rng=0).best_fitness[-1] == 1
    assert [point.mean_fitness for point in rhs.fixed_points(Q)] == [np.inf]


@pytest.mark.parametrize("method", ["counts", "strings"])
@pytest.mark.parametrize("minimize", [False, True])
def test_annealing_minimises_once(minimize, method):
    G = rhs.Annealing(
        rhs.Landscape.from_function(sum, 6, minimize=minimize), "bit flips", temperature=0.3
    )
    run = rhs.simulate(G, 1, 999, start="111111", until=rhs.reaches(1), method=method, rng=0)
    assert run.hit and run.best_so_far[-1] == 1
    with pytest.raises(ValueError, match="finite"):
        rhs.simulate(
            rhs.Annealing(rhs.Landscape(-COSTS), "bit flips", temperature=1), 1, 99, method=method
        )


def test_proportional_selection_refuses():
    with pytest.raises(ValueError, match="cannot minimise"):
        ga(MINIMISED, rhs.Proportional())
    with pytest.raises(ValueError, match="cannot minimise"):
        rhs.Algorithm(ga(MINIMISED), rhs.Plus(survival=rhs.Proportional()))
    with pytest.raises(ValueError, match="infeasible"):
        ga([1, -np.inf], rhs.Proportional())
    f = rhs.Landscape.from_function(lambda x: 1 if x[0] else -np.inf, 50)
    with pytest.raises(ValueError, match="infeasible"):
        rhs.simulate(ga(f, rhs.Proportional()), 20, 3, rng=0)


@pytest.mark.parametrize(("value", "minimize"), [(np.inf, False), (-np.inf, True), (np.nan, True)])
def test_other_values_that_are_not_finite_are_refused(value, minimize):
    f = rhs.Landscape.from_function(lambda x: value if x[0] else 1, 50, minimize=minimize)
    with pytest.raises(ValueError, match="finite"):
        rhs.simulate(ga(f), 20, 3, rng=0)


def test_tables_hold_infeasible_genotypes():
    rows = {"AC": 1.0, "AD": -np.inf, "GD": 2.0}
    assert rhs.Landscape.from_table(rows, missing=-np.inf).values.tolist() == [
        1,
        -np.inf,
        -np.inf,
        2,
    ]
    assert rhs.Landscape.from_table(rows, missing="lowest").values.tolist() == [1, -np.inf, 1, 2]


@pytest.mark.parametrize("minimize", [False, True])
def test_a_known_optimum_needs_no_table(minimize):
    best = 0 if minimize else 4
    f = rhs.Landscape.from_function(
        lambda x: sum(0.1 * bit for bit in x), 40, optimum=best, minimize=minimize
    )
    run = rhs.simulate(ga(f, mutation=0.01), 40, 999, until="optimum", rng=0)
    assert run.hit and ("0" if minimize else "1") * 40 in run.members
    with pytest.raises(ValueError, match=r"optimum is 2\.0"):
        rhs.Chain(
            ga(rhs.Landscape.from_function(sum, 3, optimum=2, minimize=minimize)), 2
        ).hitting_time("optimum")


def test_noise_is_drawn_for_each_offspring_and_an_elite_keeps_its_value():
    rng, drawn = np.random.default_rng(0), []

    def noise(rows):
        drawn.extend(values := rng.normal(size=len(rows)))
        return values

    f = rhs.Landscape.from_function(noise, 2, vectorized=True, noisy=True)
    algorithm = rhs.Algorithm(ga(f, mutation=0), rhs.Generational(elite=1))
    run = rhs.simulate(algorithm, 5, 20, start="00", rng=0)
    assert len(drawn) == run.evaluations[-1] == 5 + 20 * 4
    assert np.array_equal(run.best_fitness, np.maximum.accumulate(drawn)[4::4])


@pytest.mark.parametrize(
    "f",
    [
        lambda x: sum(x) + (x[0] and x[5] and not x[1] and not x[2] and x[3] and np.sum(x == 1)),
        lambda x: float(sum(x[:3] + x[3:]) + max(2 * x)),
        lambda x: (sum(w * bit for w, bit in enumerate(x[::-1])),),
        lambda x: sum(x) + (~(x[0] == 1) if list(x[1:]) == [1, 0, 0, 1, 0] else 0),
        lambda x: (list(x[3:]) == [0, 1, 0] and x[:3].sort()) or x[0] + sum(x),
    ],
)
def test_a_member_is_an_array_in_rare_branches_too(f):
    members = np.array(list(itertools.product((0, 1), repeat=6)))
    expected = np.ravel([f(member) for member in members])
    assert np.array_equal(rhs.Landscape.from_function(f, 6, vectorized=False).values, expected)


@pytest.mark.parametrize("method", ["counts", "strings"])
@pytest.mark.parametrize("rule", [rhs.Generational(), rhs.Plus(1), rhs.Moran()], ids=repr)
def test_levels_and_schemata_are_the_sets_that_they_list(rule, method):
    f = rhs.Landscape(np.random.default_rng(0).integers(9, size=(3, 2, 5)))
    texts = [f.genotype(i) for i in range(f.n)]
    matches = [t for t in texts if t[0] + t[2] == "23" or t[1:] == "14" or t == "000"]
    for short, listed in [
        (rhs.contains(["2*3", "*14", 0], 2), rhs.contains(matches, 2)),
        (
            ~rhs.reaches(8) & rhs.contains("1**"),
            ~rhs.contains(f.values >= 8) & rhs.contains(range(10, 20)),
        ),
    ]:
        a, b = (
            rhs.simulate(
                rhs.Algorithm(ga(f), rule), 4, 40, until=x, replicates=40, method=method, rng=2
            )
            for x in (short, listed)
        )
        assert np.array_equal(a.hit_time, b.hit_time, equal_nan=True) and a.hit.any()
        assert a._backend.tests_target


def test_levels_and_schemata_on_long_strings():
    G = ga(rhs.onemax(200), rhs.Tournament(3), 0.005)
    schema = "*" * 60 + "1" * 10 + "*" * 129 + "1"
    run = rhs.simulate(G, 30, 999, until=rhs.contains(schema, 0.9), rng=0)
    assert sum(n for text, n in run.members.items() if text[60:70] + text[-1] == "1" * 11) >= 27
    run = rhs.simulate(G, 30, 999, until=rhs.reaches(170), rng=0)
    assert run.hit_time == np.argmax(run.best_fitness >= 170) > 0
    for bad, why in [
        (rhs.reaches(201), "empty"),
        (rhs.reaches(0), "universal"),
        (rhs.contains("*" * 200), "universal"),
        (rhs.contains("1*"), "2 loci"),
        (rhs.contains("2" + "*" * 199), "alphabet"),
    ]:
        with pytest.raises(ValueError, match=why):
            rhs.simulate(G, 30, 9, until=bad)


def test_a_schema_of_a_quotient_must_be_a_union_of_classes():
    G = rhs.SGA([1, 1, 2, 2], mutation=0.1, crossover=0)
    Q = rhs.quotient(G, [0, 0, 1, 1])
    times = [rhs.Chain(H, 3).hitting_time(rhs.contains("1*", 3)).mean for H in (G, Q)]
    assert times[0] == pytest.approx(times[1], rel=1e-12)
    with pytest.raises(ValueError, match="only part"):
        rhs.Chain(Q, 3).hitting_time(rhs.contains("*1"))


@pytest.mark.parametrize("rule", [rhs.Generational(), rhs.Plus(1)], ids=repr)
@pytest.mark.parametrize("noisy", [None, False])
@pytest.mark.parametrize("minimize", [False, True])
def test_reuse_and_a_changed_argument_change_no_run(minimize, noisy, rule):
    calls, infeasible = [], np.inf if minimize else -np.inf

    def batch(rows):
        return np.where(rows[:, :3].all(axis=1), infeasible, rows.sum(axis=1))

    def f(member):
        calls.append(1)
        value = infeasible if all(member[:3]) else member.sum()
        member[:] = 0
        return value

    a, b = (
        rhs.simulate(
            rhs.Algorithm(ga(x, mutation=0.002), rule), 20, 2000 // rule.rhs_offspring(20), rng=0
        )
        for x in (
            rhs.Landscape.from_function(f, 40, noisy=noisy, minimize=minimize),
            rhs.Landscape.from_function(batch, 40, vectorized=True, minimize=minimize),
        )
    )
    assert np.array_equal(a.mean_fitness, b.mean_fitness) and a.members == b.members
    assert len(calls) < 500 if noisy is False else len(calls) >= a.evaluations[-1]


@pytest.mark.parametrize("chance", [1, 0.02, 1e-4])
def test_noise_that_was_not_declared_is_drawn_for_every_offspring(chance):
    rng, calls = np.random.default_rng(0), []

    def f(member):
        calls.append(1)
        return member[0] + (rng.random() < chance) * rng.normal()

    G = ga(rhs.Landscape.from_function(f, 40, vectorized=False), mutation=0)
    assert rhs.simulate(G, 20, 300, rng=0).evaluations[-1] <= len(calls)


def test_a_function_that_changes_late_in_a_run_is_followed():
    calls = itertools.count()
    f = rhs.Landscape.from_function(lambda member: next(calls) > 3000, 40, vectorized=False)
    run = rhs.simulate(ga(f, mutation=0), 20, 200, rng=0)
    assert (run.mean_fitness[100], run.mean_fitness[-1]) == (0, 1)
