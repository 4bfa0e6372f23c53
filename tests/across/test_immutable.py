"""Nothing that answers questions can be changed once it is built."""

import copy
import inspect
import pickle
from functools import cache

import numpy as np
import pytest
from across.calls import COUNTS, FLIPS, TREE, A, F, P, family, sga, smooth, step

import rhs_fast as rhs


@cache
def examples():
    G, two = sga(), family(0.1)
    chain, run = rhs.Chain(G, 3), rhs.simulate(G, 30, 30, rng=0)
    audit = rhs.audit(step, sga(mutation=0.4), 3, populations=[COUNTS], generations=200, rng=0)
    points, walk = rhs.fixed_points(two), rhs.origin_fixation(sga(mutation=1e-9), 3)
    return [
        *(G, G.select, G @ G, rhs.Linear(A), rhs.Mixing(G.mixing_matrix())),
        *(rhs.Heuristic.from_function(smooth, 4), rhs.WrightFisher(np.eye(2) + 1, FLIPS)),
        *(rhs.Annealing(F, TREE, 1), rhs.BeamSearch(TREE, F, 2)),
        rhs.EvolutionStrategy(F, parents=2, mutation=0.1),
        *(rhs.Algorithm(G), rhs.Generational(), rhs.Plus(1), rhs.Comma(9), rhs.Moran()),
        *(rhs.Game(A, intensity=1, mutation=0.1), rhs.Imitation(A, beta=1, mutation=0.1)),
        *(rhs.Proportional(), rhs.Tournament(2), rhs.Ranking(2), rhs.Truncation(0.5)),
        *(G.mutation, rhs.LocusMutation(FLIPS), rhs.MaskMutation(P), rhs.OneFlip()),
        *(rhs.BitFlip(0.1), rhs.Flips(2), rhs.HeavyTailed(1.5)),
        *(rhs.OnePoint(1), rhs.TwoPoint(1), rhs.Uniform(1), rhs.GenePool(1)),
        *(rhs.GeneticMap([0.1]), rhs.MaskCrossover({"01": 1})),
        *(rhs.Landscape(F), rhs.Landscape.from_function(sum, 2), rhs.onemax(2), rhs.nk(3, 1)),
        *(rhs.royal_road(2, 2), rhs.leading_ones(2), rhs.Lattice(2, 2)),
        *(rhs.contains([1]), rhs.reaches(2), rhs.near(P, 0.1), ~rhs.contains(1) | "optimum"),
        rhs.normal_approximation(G, P, 30, 2),
        *(rhs.Partition([0, 1, 1, 2]), rhs.quotient(sga(crossover=0), "unitation")),
        *(rhs.compatibility(G, [0, 1, 1, 2]), rhs.Verdict(True, True)),
        *(chain, chain.stationary(), chain.hitting_time("optimum"), run),
        *(points, points[0], rhs.classify(two), rhs.basins(G, [P]), rhs.meta_chain(two)),
        *(rhs.continuation(family, [0.1, 0.2]), rhs.epochs(run, shortest=5)),
        *(walk, walk.paths("01"), rhs.Schedule([(G, 2)])),
        *(rhs.waiting_time(G, 3), rhs.tune(lambda: G, {"r": [1, 2]})),
        *(audit, *audit.findings[:1], rhs.estimate_heuristic(step, COUNTS, 3, 20, rng=0)),
    ]


CLASSES = [
    name
    for name in rhs.__all__
    if inspect.isclass(value := getattr(rhs, name)) and not issubclass(value, Exception)
]


@pytest.mark.parametrize("name", CLASSES)
def test_every_public_class_is_immutable(name):
    instances = [x for x in examples() if isinstance(x, getattr(rhs, name))]
    assert instances
    for instance in instances:
        attributes = getattr(instance, "_fields", None) or vars(instance)
        for attribute in [a for a in attributes if not a.startswith("_")]:
            with pytest.raises(AttributeError):
                setattr(instance, attribute, getattr(instance, attribute))
            with pytest.raises(AttributeError):
                delattr(instance, attribute)


def models():
    layers = ("landscapes", "populations", "heuristics", "algorithms")
    return [x for x in examples() if type(x).__module__.split(".")[1] in layers]


def test_a_model_names_the_way_to_a_changed_copy():
    for instance in models():
        with pytest.raises(AttributeError, match="build a new one with"):
            instance.temperature = 0.01
    with pytest.raises(AttributeError, match=r"SGA\(\.\.\.\)"):
        sga().mutation = 0.3


@pytest.mark.parametrize(
    "copied", [lambda x: x, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x, 4))]
)
def test_the_arrays_that_a_model_keeps_are_read_only(copied):
    for instance in map(copied, models()):
        for name in [a for a in dir(instance) if not a.startswith("_")]:
            first, second = getattr(instance, name), getattr(instance, name)
            if isinstance(first, np.ndarray) and np.shares_memory(first, second):
                assert not first.flags.writeable, (instance, name)


@pytest.mark.parametrize(
    ("build", "given"),
    [
        (sga, F),
        (lambda x: sga(mutation=x), [0.1, 0.2]),
        (lambda x: sga(mutation=rhs.LocusMutation(x)), FLIPS),
        (lambda x: sga(mutation=rhs.MaskMutation(x)), P),
        (lambda x: sga(crossover=rhs.GeneticMap(x)), [0.1]),
        (lambda x: sga(rhs.unitation(x)), F),
        (lambda x: sga(rhs.royal_road(2, 1, x)), [1, 2]),
        (rhs.Linear, A),
        (rhs.WrightFisher, [[1, 2], [2, 5]]),
        (lambda x: rhs.Annealing(x, TREE, 1), F),
        (lambda x: rhs.Annealing(F, x, 1), A),
        (lambda x: rhs.BeamSearch(TREE, x, 2), F),
    ],
)
def test_the_users_array_is_copied(build, given):
    array = np.array(given, float)
    G, untouched = build(array), build(array.copy())
    array.flat[0] = 0.77
    np.testing.assert_array_equal(G(G.uniform), untouched(G.uniform))


class Counting(rhs.Heuristic):
    def __init__(self):
        super().__init__(2)
        self.batched, self.calls = False, 0

    def apply(self, p):
        self.calls += 1
        return p


class Labelled(rhs.SGA):
    def __init__(self, name):
        super().__init__(F, mutation=0.1, crossover=0)
        self.name = name


def test_a_users_subclass_keeps_state_of_its_own():
    counting, labelled = pickle.loads(pickle.dumps((Counting(), Labelled("a"))))
    counting([1, 1])
    labelled.name = labelled.note = "b"
    assert (counting.calls, labelled.name) == (1, "b")
    for G, name in ((counting, "n"), (labelled, "mutation")):
        with pytest.raises(AttributeError, match=type(G).__name__):
            setattr(G, name, 0.3)
