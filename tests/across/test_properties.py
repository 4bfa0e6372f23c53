"""Seeded properties that hold for every heuristic, across operators and alphabets."""

import math
import pickle

import numpy as np
import pytest

import rhs_fast as rhs
from support import assert_relative

SHAPES = [(2, 2), (2, 2, 2), (3, 2), (2, 3, 4), (2,) * 5, (5, 5), (3,) * 4, (2,) * 7, (20, 2, 3)]
SEEDS = range(54)


class Model:
    """A random SGA, which can be built again with its loci reversed or its symbols renamed."""

    def __init__(self, seed, shapes=SHAPES):
        self.rng = rng = np.random.default_rng(seed)
        self.shape = shapes[seed % len(shapes)]
        self.fitness = rng.integers(1, 6, self.shape) + rng.random(self.shape) * (seed % 4 > 0)
        self.rates = 10.0 ** -rng.choice([1, 2, 30], len(self.shape))
        self.switches = rng.random(len(self.shape) - 1)
        self.mask = rng.integers(2, size=len(self.shape))
        self.kinds = rng.integers(3), rng.integers(7)
        self.matrices = [rng.dirichlet(np.ones(size), size) for size in self.shape]
        self.selection = [
            rhs.Proportional(),
            rhs.Tournament(3),
            rhs.Ranking(1.7),
            rhs.Truncation(0.37),
        ][rng.integers(4)]

    def build(self, step=1, symbols=None):
        symbols = symbols or [np.arange(size) for size in self.shape]
        matrices = [m[np.ix_(s, s)] for m, s in zip(self.matrices, symbols, strict=True)]
        mutation = [self.rates[::step], rhs.OneFlip(), rhs.LocusMutation(matrices[::step])]
        crossover = [
            0,
            0.7,
            rhs.TwoPoint(0.6) if len(self.shape) > 2 else 1,
            rhs.Uniform(0.8, 0.3),
            rhs.GeneticMap(self.switches[::step]),
            rhs.MaskCrossover({tuple(self.mask[::step]): 1}),
            rhs.GenePool(0.5),
        ]
        fitness = self.moved(self.fitness, step, symbols)
        return rhs.SGA(
            rhs.Landscape(fitness, self.shape[::step]),
            mutation=mutation[self.kinds[0]],
            crossover=crossover[self.kinds[1]],
            selection=self.selection,
        )

    def moved(self, x, step, symbols):
        table = x.reshape(self.shape)[np.ix_(*symbols)]
        return (table if step == 1 else table.T).ravel()

    def relabelling(self):
        return -1, [self.rng.permutation(size) for size in self.shape]

    def populations(self, rows):
        """Spread over a hundred orders of magnitude, and with zeros."""
        shape = rows, math.prod(self.shape)
        p = 10.0 ** -(self.rng.choice([1, 20, 100], (rows, 1)) * self.rng.random(shape))
        p[:, 1:] *= self.rng.random(shape)[:, 1:] < 0.8
        return p / p.sum(axis=1, keepdims=True)


def assert_on_simplex(x):
    assert x.min() >= 0
    np.testing.assert_allclose(x.sum(axis=-1), 1, rtol=1e-12)


@pytest.mark.parametrize("seed", SEEDS)
def test_flows_stay_on_the_simplex_in_any_layout(seed):
    model = Model(seed)
    G, p = model.build(), model.populations(37)
    batch = G(p)
    assert_on_simplex(batch)
    assert_on_simplex(G.orbit(p[:3], 20))
    assert_relative(batch, [G(row) for row in p], 1e-12)
    assert np.array_equal(G(np.asfortranarray(p)), batch)
    assert np.array_equal(pickle.loads(pickle.dumps(G))(p), batch)
    assert_relative(G.mix(G.select(p)), batch, 1e-12)


@pytest.mark.parametrize("seed", SEEDS)
def test_reversing_loci_and_renaming_symbols_commutes_with_g(seed):
    model = Model(seed)
    change, G = model.relabelling(), model.build()
    H = model.build(*change)
    for p in model.populations(6):
        assert_relative(H(model.moved(p, *change)), model.moved(G(p), *change), 1e-11)


@pytest.mark.parametrize("seed", range(9))
def test_translating_the_landscape_translates_the_flow(seed):
    model = Model(seed)
    shift, axes = [model.rng.integers(size) for size in model.shape], range(len(model.shape))
    masks = rhs.MaskMutation(model.populations(1)[0])

    def translated(x):
        return np.roll(x.reshape(model.shape), shift, tuple(axes)).ravel()

    G, H = (
        rhs.SGA(rhs.Landscape(f, model.shape), mutation=masks, crossover=0.5)
        for f in (model.fitness.ravel(), translated(model.fitness))
    )
    p = model.populations(1)[0]
    assert_relative(H.iterate(translated(p), 5), translated(G.iterate(p, 5)), 1e-11)


def other_heuristics(rng):
    f, W = 1 + rng.random(8), 1 + rng.random((8, 8))
    levels = rhs.unitation(1 + rng.random(12))
    yield rhs.Linear(W)
    yield rhs.WrightFisher(W + W.T, 0.01, 0.4)
    yield rhs.WrightFisher(f[:5], rng.dirichlet(np.ones(5), 5))
    yield rhs.Annealing(f, "bit flips", 0.01)
    yield rhs.EvolutionStrategy(f[:4], parents=2, offspring=3, mutation=0.1)
    yield rhs.Mixing(rhs.SGA(f, mutation=0.1, crossover=1).mixing_matrix()) @ rhs.Linear(W)
    yield rhs.Heuristic.from_function(lambda p: (f * p**2) / (f @ p**2), 8)
    for crossover in (0, rhs.Uniform(0.7), rhs.GenePool(0.7)):
        G = rhs.SGA(levels, mutation=0.05, crossover=crossover, selection=rhs.Tournament(2))
        yield rhs.quotient(G, "unitation")
    yield rhs.quotient(rhs.SGA(f, mutation=0.1, crossover=1), "unitation", approximate=True)


def assert_adjoint(G, rng):
    p = rng.dirichlet(np.full(G.n, 5))
    u, v = rng.standard_normal((2, G.n))
    J = G.differential(p)
    np.testing.assert_allclose(u @ (J @ v), (J.T @ u) @ v, rtol=1e-10, atol=1e-12)
    np.testing.assert_allclose(J @ p, 0, atol=1e-9)  # G is blind to scale
    np.testing.assert_allclose(J.T @ np.ones(G.n), 0, atol=1e-9)  # and keeps the total
    step = 1e-6 * p * (v - p @ v)
    np.testing.assert_allclose(G(p + step) - G(p - step), 2 * (J @ step), atol=1e-13)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_differential_and_its_adjoint_agree_with_g(seed):
    model = Model(seed)
    assert_adjoint(model.build(), model.rng)


def test_so_do_those_of_the_other_heuristics():
    rng = np.random.default_rng(0)
    for G in other_heuristics(rng):
        assert_adjoint(G, rng)
        assert_on_simplex(G.orbit(rng.dirichlet(np.full(G.n, 0.1), 5), 10))


@pytest.mark.parametrize("seed", range(24))
def test_chains_are_stochastic_and_blind_to_relabelling(seed):
    model = Model(seed, SHAPES[:3])
    change, G, r = model.relabelling(), model.build(), 3 + seed % 2
    chain, other = rhs.Chain(G, r), rhs.Chain(model.build(*change), r)
    Q, states = chain.matrix(), chain.lattice.states()
    assert_on_simplex(Q)
    assert_relative(Q @ states, r * G(states), 1e-11)  # Thm 2
    assert_relative(Q[1], rhs.transition_probability(G, states[1], states, r), 1e-11)
    x, v = model.rng.random((2, len(Q)))
    assert_relative(x @ (chain.operator() @ v), (x @ chain.operator()) @ v, 1e-12)
    assert_relative(chain.operator() @ v, Q @ v, 1e-12)
    for ask in (lambda c: c.stationary("random"), lambda c: c.distribution(4)):
        assert_on_simplex(ask(chain).probabilities)
        assert_relative(ask(other).mean, model.moved(ask(chain).mean, *change), 1e-9)
    first, second = chain.hitting_time("optimum"), other.hitting_time("optimum")
    assert_relative([first.mean, first.sf(5)], [second.mean, second.sf(5)], 1e-9)


@pytest.mark.parametrize("seed", range(8))
def test_fixed_points_are_blind_to_relabelling(seed):
    model = Model(seed, SHAPES[:3])
    change, G = model.relabelling(), model.build()
    H, late = model.build(*change), G.iterate(G.uniform, 20_000)
    if np.abs(G(late) - late).max() > 1e-4:  # one flip in every child can make the flow swing
        with pytest.raises(rhs.ConvergenceError, match="cycle"):
            rhs.fixed_point(H)
        return
    point = rhs.fixed_point(G).point
    assert_on_simplex(point)
    assert_relative(rhs.fixed_point(H).point, model.moved(point, *change), 1e-7)


def sga(length, crossover=0.7, **options):
    fitness = 1 + np.random.default_rng(length).random(2**length)
    return rhs.SGA(fitness, mutation=0.02, crossover=crossover, **options)


def run(G, r, workers, **options):
    result = rhs.simulate(G, r, 4, rng=1, workers=workers, **options)
    return [result.mean_fitness, result.final]


def long_strings(**options):
    return rhs.SGA(rhs.onemax(150), mutation=0.01, **options)


def rows(count, n):
    return np.random.default_rng(0).dirichlet(np.ones(n), count)


#: Each is large enough to be shared among threads.
SHARED_WORK = {
    "a batch": lambda w: sga(4)(rows(100_003, 16), workers=w),
    "a batch of flows": lambda w: sga(9).iterate(rows(101, 512), 30, workers=w),
    "an orbit": lambda w: sga(3, selection=rhs.Ranking(2)).orbit(rows(9001, 8), 9, workers=w),
    "a long vector": lambda w: sga(19)(rows(1, 2**19)[0], workers=w),
    "uniform crossover": lambda w: sga(13, rhs.Uniform(1))(rows(1, 2**13)[0], workers=w),
    "samples": lambda w: rhs.sample(rows(1, 50)[0], 1000, 10_000, rng=1, workers=w),
    "a long sample": lambda w: rhs.sample(rows(1, 2**19)[0], 10**7, rng=1, workers=w),
    "states": lambda w: rhs.Lattice(8, 16).states(workers=w),
    "runs on counts": lambda w: run(sga(5), 500, w, replicates=3001, method="counts"),
    "one run on counts": lambda w: run(sga(18), 10**7, w, method="counts", by="unitation"),
    "runs on strings": lambda w: run(sga(9), 100, w, replicates=501, method="strings"),
    "one run on strings": lambda w: run(long_strings(crossover=1), 10**5, w, by="unitation"),
    "a gene pool": lambda w: run(
        long_strings(crossover=rhs.GenePool(1), selection=rhs.Truncation(0.3)),
        10**5,
        w,
        by="fitness",
    ),
    "walks": lambda w: run(rhs.Annealing(rows(1, 8)[0], "bit flips", 1), 1, w, replicates=10**5),
    "Q": lambda w: rhs.Chain(sga(2), 18, workers=w).matrix(),
    "sparse Q": lambda w: rhs.Chain(sga(2), 18, workers=w).sparse().data,
    "products": lambda w: rhs.Chain(sga(3), 9, workers=w).distribution(2).probabilities,
    "elimination": lambda w: (
        rhs.Chain(sga(2), 15, "elimination", workers=w).stationary().probabilities
    ),
    "iteration": lambda w: (
        rhs.Chain(sga(3), 6, "iterative", workers=w).hitting_time("optimum").mean
    ),
    "fixed points": lambda w: rhs.fixed_points(sga(3), "complex", workers=w).points,
    "stable points": lambda w: rhs.stable_points(sga(7), 6, workers=w).points,
    "basins": lambda w: rhs.basins(sga(3, 1), 3000, rng=1, workers=w).labels,
    "meta-level chain": lambda w: (
        rhs.meta_chain(rhs.SGA([1, 0.5, 0.5, 1.1], mutation=0.01, crossover=1), workers=w).costs
    ),
}


@pytest.mark.parametrize("name", SHARED_WORK)
def test_the_number_of_workers_changes_no_bit(name):
    alone = SHARED_WORK[name](1)
    for workers in (2, 5):
        np.testing.assert_equal(SHARED_WORK[name](workers), alone)


def test_work_done_in_parts_is_whole():
    road = rhs.royal_road(5, 5, [1, 2, 4, 8, 16])
    some = np.random.default_rng(0).integers(road.n, size=10_000) | 0b1111101111011111
    assert np.array_equal(road.values[some], road.evaluate(road.digits(some)))
    start = {"0" * 150: 100_000, "01" * 75: 1, "1" * 150: 99_999}
    copied = rhs.simulate(long_strings(crossover=0), 200_000, 0, start=start, replicates=2)
    assert copied.members == [start, start]


@pytest.mark.parametrize("compiled", [True, False])
def test_half_precision_gives_what_its_normalised_rows_give(compiled):
    G = rhs.SGA([1, 0.5, 0.5, 1.2], mutation=0.01, crossover=0.8)
    G = G if compiled else rhs.Heuristic.from_function(G, 4) @ G
    half = np.float16([[0.1, 0.2, 0.3, 0.4], [0.3, 0.3, 0.3, 0.1]])
    full = half / half.sum(axis=1, keepdims=True, dtype=float)
    for ask in (
        G,
        lambda p: G.iterate(p, 3),
        lambda p: G.orbit(p, 3),
        lambda p: G.jacobian(p[0]),
        lambda p: rhs.path_cost(G, p),
        lambda p: rhs.noise(G, p, 10),
        lambda p: rhs.discrepancy(p[0], p[1]),
        lambda p: rhs.normal_approximation(G, p[0], 10).covariance,
        lambda p: rhs.convergence_time(G, p, 1e-3),
        lambda p: rhs.fixed_point(G, p[0]).point,
        lambda p: rhs.basins(G, p).limits,
        lambda p: rhs.Chain(G, 3).distribution(1, rhs.drawn_from(p[0])).mean,
        lambda p: rhs.simulate(G, 10, 3, start=rhs.drawn_from(p[0]), rng=0).counts,
        lambda p: rhs.sample(p, 10, rng=0),
    ):
        np.testing.assert_allclose(ask(half), ask(full), rtol=1e-8, atol=1e-10)
