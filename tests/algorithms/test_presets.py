"""The presets against the installed libraries, and what follows for certain from their laws."""

import pickle
from collections import Counter

import numpy as np
import pytest
from scipy import stats

import rhs_fast as rhs
from reference import libraries
from support import LONG

LENGTH, MOST, OURS = 12, 25, 4000  # bits; generations; replicates of a preset
SCALE = 10 if LONG else 1
ALIKE, APART = 1e-3, 1e-6  # p-values
TUTORIAL = {"cxpb": 0.5, "mutpb": 0.2, "indpb": 0.05}
WEIGHTS, VALUES = np.random.default_rng(1).integers(1, 20, (2, LENGTH))
BITS = rhs.onemax(LENGTH).digits(np.arange(2**LENGTH)).astype(int)
BLOCKS = BITS.reshape(-1, LENGTH // 3, 3).sum(axis=2)
TABLES = {
    "onemax": BITS.sum(axis=1),
    "trap": np.where(BLOCKS == 3, 4, 2 - BLOCKS).sum(axis=1),
    "knapsack": np.where(WEIGHTS.sum() // 2 >= BITS @ WEIGHTS, BITS @ VALUES, 0),
}
PLACES = 1 << np.arange(LENGTH)[::-1]

# A library's arguments and runs, and the nearest plain SGA's mutation, crossover and selection.
STANDARD = {
    "deap": (
        {"cxpb": 0.5, "mutpb": 0.2, "indpb": 0.3},
        120,
        (0.06, rhs.TwoPoint(0.5), rhs.Tournament(3)),
    ),
    "pymoo": ({}, 20, (1 / LENGTH, rhs.OnePoint(0.9), rhs.Tournament(2))),
    "pygad": ({"num_parents_mating": 3}, 60, (1 / LENGTH, rhs.OnePoint(1), None)),
}


def library_runs(name, problem, r, goal, most, count, options):
    pytest.importorskip(name)
    table, run = TABLES[problem], getattr(libraries, name)

    def f(member):
        return int(table[PLACES @ member])

    return [run(f, LENGTH, r, goal, most, seed, **options) for seed in range(count)]


def same(ours, theirs):
    """The p-value of Mann and Whitney's test, or 1 if all values are equal."""
    if np.ptp(np.append(ours, theirs)) == 0:
        return 1.0
    return stats.mannwhitneyu(np.round(ours, 9), np.round(theirs, 9)).pvalue


def waits(algorithm, r):
    """The hitting times, of which those past the end count as one value, and the evaluations."""
    runs = rhs.simulate(algorithm, r, MOST, until="optimum", replicates=OURS, record=None, rng=0)
    return np.where(runs.hit, runs.hit_time, MOST + 1), runs.evaluations[:, -1]


def library_waits(name, problem, r):
    (options, count, _), goal = STANDARD[name], TABLES[problem].max()
    runs = library_runs(name, problem, r, goal, MOST, count * SCALE, options)
    return [len(run) - (run[-1, 0] >= goal) for run in runs], [run[-1, 2] for run in runs]


@pytest.mark.parametrize("name", STANDARD)
def test_hitting_times_are_the_librarys_and_not_the_nearest_sgas(name):
    options, _, (mutation, crossover, selection) = STANDARD[name]
    preset, plain = [], []
    for problem, table in TABLES.items():
        for r in 7, 20:
            times, evaluations = library_waits(name, problem, r)
            ours = waits(getattr(rhs.presets, name)(table, **options), r)
            preset.append(same(ours[0], times))
            assert preset[-1] > ALIKE, (problem, r)
            assert same(ours[1], evaluations) > ALIKE, (problem, r)
            chosen = selection or rhs.Truncation(3 / r)
            G = rhs.SGA(table, mutation=mutation, crossover=crossover, selection=chosen)
            plain.append(same(waits(G, r)[0], times))
    assert stats.combine_pvalues(preset).pvalue > ALIKE
    assert sum(p < ALIKE for p in plain) >= (5 if LONG else 1)
    assert stats.combine_pvalues(np.maximum(plain, 1e-100)).pvalue < APART


@pytest.mark.parametrize(
    ("name", "r", "options"),
    [
        ("deap", 3, {"cxpb": 1, "mutpb": 0.1, "indpb": 0.5, "tournsize": 1, "mate": "cxOnePoint"}),
        ("deap", 4, {"cxpb": 0.5, "mutpb": 0.5, "indpb": 0}),
        ("deap", 8, {**TUTORIAL, "elite": 2, "mate": "cxUniform"}),
        ("deap", 8, {**TUTORIAL, "elite": 1, "tournsize": 2}),
        ("pymoo", 5, {"crossover": "TwoPointCrossover", "n_offsprings": 3, "prob_var": 0.02}),
        (
            "pymoo",
            5,
            {"crossover": "UniformCrossover", "crossover_prob": 0.5, "mutation_prob": 0.3},
        ),
        ("pymoo", 6, {"eliminate_duplicates": False, "prob_var": 0.02}),
        ("pygad", 8, {"parent_selection_type": "tournament", "crossover_type": "two_points"}),
        ("pygad", 8, {"parent_selection_type": "rank", "keep_elitism": 0}),
        ("pygad", 8, {"parent_selection_type": "rws", "mutation_probability": 0.02}),
        ("pygad", 8, {"parent_selection_type": "random", "keep_elitism": 0, "keep_parents": 2}),
        ("pygad", 8, {"crossover_probability": 0.3, "mutation_probability": 0.02}),
        ("pygad", 8, {"crossover_type": "uniform", "keep_elitism": 0, "keep_parents": 0}),
        ("pygad", 8, {"mutation_percent_genes": 30, "keep_elitism": 3}),
    ],
    ids=str,
)
def test_options_mean_what_they_do_in_the_library(name, r, options):
    options = {"num_parents_mating": 4, **options} if name == "pygad" else options
    count = SCALE * {"deap": 300, "pymoo": 30, "pygad": 60}[name]
    theirs = np.array(library_runs(name, "onemax", r, np.inf, 4, count, options))
    preset = getattr(rhs.presets, name)(TABLES["onemax"], **options)
    runs = rhs.simulate(preset, r, 4, replicates=10 * OURS, by="unitation", rng=0)
    ours = np.stack([runs.best_fitness, runs.mean_fitness, runs.evaluations], axis=-1)
    for gain in (lambda x: x[:, -1] - x[:, 0], lambda x: x[:, -1]):
        for mine, other in zip(gain(ours).T, gain(theirs).T, strict=True):
            assert same(mine, other) > ALIKE


def test_published_waits_on_onemax():
    """The libraries' own means, with their standard errors."""
    deap = rhs.presets.deap(rhs.onemax(100), **TUTORIAL)
    pymoo = rhs.presets.pymoo(rhs.onemax(100), crossover="TwoPointCrossover")
    for preset, r, mean, error in (
        (deap, 300, 38.5, 1),
        (deap, 50, 226, 12),
        (pymoo, 100, 32.3, 0.5),
    ):
        runs = rhs.simulate(preset, r, 5000, until="optimum", replicates=400, record=None, rng=0)
        assert runs.hit.all()
        assert abs(runs.hit_time.mean() - mean) < 3 * np.hypot(error, stats.sem(runs.hit_time))
        if r == 300:
            assert runs.evaluations.mean() == pytest.approx(7218, rel=3 * error / mean)


def each_preset(fitness):
    return [
        rhs.presets.deap(fitness, **TUTORIAL, elite=1),
        rhs.presets.pymoo(fitness, crossover="TwoPointCrossover"),
        rhs.presets.pygad(fitness, num_parents_mating=3, mutation_probability=0.01),
    ]


@pytest.mark.parametrize("length", [3, 64, 130])
@pytest.mark.parametrize("which", range(3))
def test_a_users_function_is_called_once_for_each_evaluation(which, length):
    calls = []

    def f(member):
        calls.append(1)
        return member.sum()

    landscape = rhs.Landscape.from_function(f, length, vectorized=False, noisy=True)
    preset, options = each_preset(landscape)[which], {"replicates": 5, "rng": 0}
    rhs.simulate(preset, 10, 0)
    calls.clear()
    runs = rhs.simulate(preset, 10, 30, **options)
    assert len(calls) == 5 * 10 + (runs.evaluations[:, -1] - runs.evaluations[:, 0]).sum()
    compiled = rhs.simulate(each_preset(rhs.onemax(length))[which], 10, 30, **options)
    assert compiled.members == runs.members
    np.testing.assert_array_equal(compiled.evaluations, runs.evaluations)
    means = [sum(x.count("1") * k for x, k in last.items()) / 10 for last in runs.members]
    np.testing.assert_allclose(runs.mean_fitness[:, -1], means)


@pytest.mark.parametrize("which", range(3))
def test_minimising_and_infeasible_members(which):
    def cost(x):
        return np.where(x[:, 0] == 1, np.inf, x.sum(axis=1))

    preset = each_preset(rhs.Landscape.from_function(cost, 16, minimize=True))[which]
    runs = rhs.simulate(preset, 21, 300, replicates=4, rng=0)
    assert (runs.best_so_far[:, -1] == 0).all()


def test_untouched_members_of_deap_keep_a_noisy_fitness():
    rng = np.random.default_rng(0)
    noise = rhs.Landscape.from_function(lambda x: rng.random(len(x)), 8, noisy=True)
    preset = rhs.presets.deap(noise, cxpb=0, mutpb=0, indpb=0.1)
    run = rhs.simulate(preset, 10, 40, rng=0)
    assert run.mean_fitness[-1] == pytest.approx(run.best_fitness[-1])
    assert run.best_fitness[-1] in run.best_fitness[:-1]
    assert run.evaluations[-1] == 10


def test_on_a_plateau_pymoo_keeps_the_old_and_pygad_the_last():
    flat, start = np.ones(16), {"0001": 1, "0110": 1, "1111": 1}
    assert rhs.simulate(rhs.presets.pymoo(flat), 3, 20, start=start, rng=0).members == start
    pygad = rhs.presets.pygad(flat, num_parents_mating=1, mutation_num_genes=4)
    for generations, members in (1, {"1111": 1, "0000": 2}), (2, {"0000": 1, "1111": 2}):
        assert rhs.simulate(pygad, 3, generations, start=start, rng=0).members == members


@pytest.mark.parametrize(("elite", "kept"), [(1, -1), (17, 0), (0, -1), (0, 5), (0, 0)])
def test_pygad_without_chance_has_the_same_members_and_evaluations(elite, kept):
    """Each child is the complement of one parent, so only the order decides the many ties."""
    GA = pytest.importorskip("pygad").GA
    options = {"num_parents_mating": 13, "keep_elitism": elite, "keep_parents": kept}
    options |= {"crossover_probability": 0, "mutation_num_genes": LENGTH}
    start = BITS[np.sort(np.random.default_rng(0).choice(len(BITS), 50, replace=False))]
    ga = GA(
        6,
        fitness_func=lambda ga, member, place: int(member.sum()),
        initial_population=start,
        gene_space=[0, 1],
        gene_type=int,
        suppress_warnings=True,
        **options,
    )
    ga.run()
    first, last = (Counter("".join(map(str, x)) for x in rows) for rows in (start, ga.population))
    run = rhs.simulate(rhs.presets.pygad(rhs.onemax(LENGTH), **options), 50, 6, start=dict(first))
    assert run.members == last
    assert run.evaluations[-1] == ga.num_fitness_evaluations


def test_pymoo_ignores_copies_and_fills_their_places():
    run = rhs.simulate(rhs.presets.pymoo(rhs.onemax(2)), 9, 5, start="01", rng=0)
    assert set(run.members) == {"00", "01", "10", "11"}
    assert run.evaluations[-1] == 4
    assert run.evaluations[0] == 1


@pytest.mark.parametrize(
    ("name", "options", "cuts"),
    [
        ("pymoo", {"crossover": "SinglePointCrossover"}, 1),
        ("pymoo", {"crossover": "TwoPointCrossover"}, 2),
        ("pygad", {"crossover_type": "single_point"}, 1),
    ],
)
def test_cuts_fall_evenly_across_words(name, options, cuts):
    """Of 130 zeros and 130 ones, a child changes its symbol only at the cuts."""
    if name == "pymoo":
        options = {**options, "crossover_prob": 1, "prob_var": 0, "n_offsprings": 1}
    else:
        options = {**options, "num_parents_mating": 2, "mutation_probability": 0}
    mixed = rhs.unitation([0] + [1] * 129 + [0])
    preset, start = getattr(rhs.presets, name)(mixed, **options), {"0" * 130: 1, "1" * 130: 1}
    runs = rhs.simulate(preset, 2, 1, start=start, replicates=4000, rng=0)
    children = [x for members in runs.members for x in members if x not in start]
    changes = np.diff([list(map(int, x)) for x in children]) != 0
    assert (changes.sum(axis=1) == cuts).all()
    assert changes.any(axis=0).all()
    assert stats.chisquare(changes.sum(axis=0)).pvalue > ALIKE
    assert (len(children) == 4000) == (name == "pymoo")  # PyGAD may cut before the first bit


def test_deaps_chain_agrees_with_its_runs():
    preset = rhs.presets.deap(rhs.onemax(3), cxpb=0.5, mutpb=0.5, indpb=0.2)
    exact = rhs.Chain(preset, 4).hitting_time("optimum", 0).mean
    in_python = rhs.presets.deap(
        rhs.Landscape.from_function(lambda x: x.sum(axis=1), 3), cxpb=0.5, mutpb=0.5, indpb=0.2
    )
    for algorithm, method in (preset, "counts"), (preset, "strings"), (in_python, "strings"):
        options = {"start": 0, "replicates": OURS, "record": None, "method": method, "rng": 0}
        times = rhs.simulate(algorithm, 4, 1000, until="optimum", **options).hit_time
        assert stats.ttest_1samp(times, exact).pvalue > ALIKE


@pytest.mark.parametrize("preset", each_preset(rhs.onemax(3)), ids=repr)
def test_what_has_no_exact_form_is_refused(preset):
    for question in (
        lambda: rhs.Chain(preset, 4),
        lambda: rhs.simulate(preset, 4, 1, method="counts"),
        lambda: rhs.embedding.open_breeder(preset, 4),
    ):
        with pytest.raises(ValueError, match="only simulate on strings"):
            question()
    with pytest.raises(ValueError, match="simulate with by="):
        rhs.quotient(preset, "unitation")
    with pytest.raises(ValueError, match="keeps one size"):
        rhs.simulate(preset, lambda t: 4 + t, 3)


@pytest.mark.parametrize("preset", each_preset(rhs.onemax(70)), ids=repr)
def test_presets_pickle_and_show_as_their_call(preset):
    again = eval(repr(preset), {"presets": rhs.presets, "onemax": rhs.onemax})
    runs = [
        rhs.simulate(algorithm, 8, 20, replicates=3, rng=0, workers=workers).members
        for algorithm, workers in [(preset, 1), (pickle.loads(pickle.dumps(preset)), 2), (again, 1)]
    ]
    assert runs[0] == runs[1] == runs[2]


def test_errors_name_the_cause():
    with pytest.raises(ValueError, match="needs its length"):
        rhs.presets.pymoo(sum)
    with pytest.raises(ValueError, match="at least 2 bits"):
        rhs.presets.pymoo([1, 2])
    pygad = rhs.presets.pygad(rhs.onemax(4), num_parents_mating=5, keep_elitism=0)
    for r, message in (4, "num_parents_mating is 5"), (5, "no place for offspring"):
        with pytest.raises(ValueError, match=message):
            rhs.simulate(pygad, r, 1)
    with pytest.raises(ValueError, match="operators of its own"):
        rhs.simulate(rhs.Algorithm(pygad.heuristic, pygad.replacement), 9, 1)
