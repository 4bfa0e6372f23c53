"""Sampling, the lattice and the multinomial law, each beside its fastest peer."""

import itertools
import math
from functools import partial

import numpy as np
import pytest
from scipy import linalg, special, stats

import rhs_fast as rhs
from peers.runs import numpy_jacobian, sga_pair
from rhs_fast.populations.targets import bind

REGIMES = [(4, 100), (16, 100), (256, 1000), (65536, 1000), (65536, 10**6), (2**20, 10**9)]
UNTUNED = [(2, 10**4), (3, 10**6), (37, 5), (100, 10**4), (1000, 10**5), (5000, 10**12)]


def laws(n, rows, concentration=1.0):
    return np.random.default_rng(0).dirichlet(np.full(n, concentration), rows)


def numpy_sampler(p, r, rng):
    """The faster of NumPy's two ways."""
    n = p.shape[-1]
    if n > 1000 and r < n:
        return "choice + bincount", lambda: np.array(
            [np.bincount(rng.choice(n, r, p=row), minlength=n) for row in p]
        )
    return "multinomial", lambda: rng.multinomial(r, p)


def check_noise(counts, p, r):
    """Thm 3, within a wide margin."""
    assert (counts.sum(axis=-1) == r).all()
    assert ((counts - r * p) ** 2).sum() / (r * p * (1 - p)).sum() == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize(
    ("n", "r", "concentration"),
    [(n, r, 1.0) for n, r in REGIMES + UNTUNED] + [(256, 10**5, 0.05), (4096, 10**6, 0.05)],
)
def test_sample(compare, n, r, concentration):
    p, rng = laws(n, max(1, 2**18 // n), concentration), np.random.default_rng(1)
    name, peer = numpy_sampler(p, r, rng)
    check_noise(rhs.sample(p, r, rng=rng), p, r)
    check_noise(peer(), p, r)
    job = f"`sample`, n = {n}, r = {r:g}, {len(p)} {'skewed ' * (concentration < 1)}p"
    compare(job, lambda: rhs.sample(p, r, rng=rng, workers=1), f"NumPy {name}", peer)


@pytest.mark.parametrize(("n", "r"), [(2, 10), (4, 100), (16, 100)])
def test_one_small_sample(compare, n, r):
    p, rng = laws(n, None), np.random.default_rng(1)
    assert rhs.sample(p, r, rng=rng).sum() == r
    compare(
        f"`sample`, n = {n}, r = {r}, one call",
        lambda: rhs.sample(p, r, rng=rng),
        "NumPy multinomial",
        lambda: rng.multinomial(r, p),
        1,
    )


def odd_law(shape):
    p = laws(4096, 64)
    if shape == "subnormal":
        p[:, np.arange(4096) % 64 > 0] = 1e-310
    if shape == "mostly zero":
        p[p < 5 / 4096] = 0
    p /= p.sum(axis=-1, keepdims=True)
    if shape == "strided":
        return np.asfortranarray(p)
    return np.float32(p * (1 - 1e-7)) if shape == "float32" else p


@pytest.mark.parametrize("shape", ["strided", "float32", "subnormal", "mostly zero"])
def test_sample_of_odd_laws(compare, shape):
    p, r, rng = odd_law(shape), 10**4, np.random.default_rng(1)
    ours, peer = partial(rhs.sample, p, r, rng=rng, workers=1), partial(rng.multinomial, r, p)
    check_noise(ours(), p, r)
    check_noise(peer(), p, r)
    compare(f"`sample`, n = 4096, r = 10000, 64 {shape} p", ours, "NumPy multinomial", peer)


@pytest.mark.parametrize("size", [10, 10**4])
def test_samples_of_one_law(compare, size):
    p, rng = laws(20, None), np.random.default_rng(1)
    ours, peer = partial(rhs.sample, p, 50, size, rng), partial(rng.multinomial, 50, p, size)
    assert ours().shape == peer().shape
    compare(f"`sample`, n = 20, r = 50, size = {size:,}", ours, "NumPy multinomial", peer)


def test_sample_on_two_workers(compare):
    p = laws(256, 8192)
    one, two = (lambda w=w: rhs.sample(p, 10**5, rng=1, workers=w) for w in (1, 2))
    assert np.array_equal(one(), two())
    compare("`sample`, n = 256, r = 1e5, 8192 p, two workers", two, "one worker", one, 1.7)


@pytest.mark.parametrize(
    ("n", "r", "target"),
    [(8, 20, 4), (16, 8, 4), (3, 700, 2), (6, 17, 2), (5, 9, 2), (27, 3, 2), (3, 4, 2)],
)
def test_states(compare, n, r, target):
    simplex_grid = pytest.importorskip("quantecon").simplex_grid
    lattice, expected = rhs.Lattice(n, r), simplex_grid(n, r)
    assert np.array_equal(lattice.states(), expected)
    compare(
        f"`Lattice.states`, n = {n}, r = {r}",
        lambda: lattice.states(dtype=expected.dtype, workers=1),
        "quantecon simplex_grid",
        lambda: simplex_grid(n, r),
        target,
    )


@pytest.mark.parametrize("job", ["rank", "unrank"])
@pytest.mark.parametrize(("n", "r"), [(8, 20), (16, 8), (4, 1000)])
def test_ranking(compare, job, n, r):
    egttools = pytest.importorskip("egttools")
    lattice = rhs.Lattice(n, r)
    indices = np.random.default_rng(0).integers(lattice.size, size=20_000)
    states = lattice.unrank(indices)
    rows, reverse = (
        list(states[:1000].astype(np.uint64)),
        (lattice.size - 1 - indices[:1000]).tolist(),
    )
    if job == "rank":
        ours = partial(lattice.rank, states, workers=1)
        peer = lambda: [egttools.calculate_state(r, row) for row in rows]  # noqa: E731
        assert peer() == reverse and np.array_equal(ours(), indices)
    else:
        ours = partial(lattice.unrank, indices, workers=1)
        peer = lambda: [egttools.sample_simplex(i, r, n) for i in reverse]  # noqa: E731
        assert np.array_equal(peer(), rows)
    text = f"`Lattice.{job}`, n = {n}, r = {r}, 20,000 states"
    compare(text, ours, "egttools, 1000", peer, 20, work=20)


def test_one_rank(compare):
    egttools = pytest.importorskip("egttools")
    lattice, index = rhs.Lattice(8, 20), 123_456
    counts, reverse = lattice.unrank(index), lattice.size - 1 - index
    rank = partial(egttools.calculate_state, 20, counts.astype(np.uint64))
    unrank = partial(egttools.sample_simplex, reverse, 20, 8)
    assert rank() == reverse and np.array_equal(unrank(), counts)
    job = "n = 8, r = 20, one state"
    compare(f"`Lattice.rank`, {job}", partial(lattice.rank, counts), "egttools", rank)
    compare(f"`Lattice.unrank`, {job}", partial(lattice.unrank, index), "egttools", unrank)


@pytest.mark.parametrize(("n", "r"), [(4, 3), (64, 3), (27, 5)])
def test_members(compare, n, r):
    lattice = rhs.Lattice(n, r)

    def peer():
        flat = itertools.chain.from_iterable(itertools.combinations_with_replacement(range(n), r))
        return np.fromiter(flat, np.int64, r * math.comb(n + r - 1, r)).reshape(-1, r)[::-1]

    assert np.array_equal(lattice.members(), peer())
    job = f"`Lattice.members`, n = {n}, r = {r}, `Lattice.size` = {lattice.size:,}"
    compare(job, lattice.members, "itertools", peer)


@pytest.mark.parametrize(
    ("n", "r", "rows"), [(4, 20, None), (16, 100, 10_000), (3, 1000, 100_000), (8000, 500, 20)]
)
def test_nearest(compare, n, r, rows):
    p, lattice = laws(n, rows), rhs.Lattice(n, r)

    def peer():
        counts = (r * p).astype(np.int64)
        places = (counts - r * p).argsort(axis=-1).argsort(axis=-1)
        return counts + (places < r - counts.sum(axis=-1, keepdims=True))

    assert np.array_equal(lattice.nearest(p), peer())
    job = f"`Lattice.nearest`, n = {n}, r = {r}, {rows or 1:,} p"
    compare(job, partial(lattice.nearest, p), "NumPy", peer)


@pytest.mark.parametrize(("n", "r"), [(4, 20), (8, 20), (1000, 1)])
def test_sets(compare, n, r):
    simplex_grid = pytest.importorskip("quantecon").simplex_grid
    G, point = rhs.Heuristic.from_function(lambda p: p, n), np.eye(1, n)[0]

    def ours():
        return bind(rhs.contains([0, 1]) & ~rhs.near(point, 0.51), G, r).mask()

    def peer():
        states = simplex_grid(n, r)
        gaps = states - r * point
        return (states[:, 0] + states[:, 1] > 0) & (np.einsum("ij,ij->i", gaps, gaps) > limit)

    limit = (0.51 * r) ** 2
    assert np.array_equal(ours(), peer())
    job = f"the states in `contains` & ~`near`, n = {n}, r = {r}"
    compare(job, ours, "quantecon simplex_grid, NumPy", peer)


def log_pmf(q, r, g):
    return math.lgamma(r + 1) + (special.xlogy(q, g) - special.gammaln(q + 1)).sum(axis=-1)


@pytest.mark.parametrize(("n", "r"), [(8, 12), (3, 400)])
def test_transition_probability(compare, n, r):
    G, p = rhs.Heuristic.from_function(lambda p: p, n), laws(n, None)
    states = rhs.Lattice(n, r).states()
    ours = partial(rhs.transition_probability, G, p, states, r, log=True)
    peer = partial(stats.multinomial.logpmf, states, r, p)
    np.testing.assert_allclose(ours(), peer(), rtol=1e-10)
    job = f"`transition_probability`, to every state, n = {n}, r = {r}"
    compare(job, ours, "SciPy logpmf", peer)


SHAPES = [((2, 2), None), ((3, 3, 3), 1000), ((2,) * 6, 10_000), ((20, 20, 20), None)]


@pytest.mark.parametrize(("cardinality", "rows"), SHAPES)
def test_one_generation(compare, cardinality, rows):
    (G, peer), r = sga_pair(cardinality), 100
    p = rhs.sample(laws(G.n, rows), r, rng=0)
    q, job = rhs.sample(G(p), r, rng=1), f"n = {G.n}, r = {r}, {rows or 1:,} p"
    for name, ours, theirs in [
        (
            "transition_probability",
            partial(rhs.transition_probability, G, p, q, r, log=True),
            lambda: log_pmf(q, r, peer(p)),
        ),
        ("noise", partial(rhs.noise, G, p, r), lambda: (1 - np.vecdot(g := peer(p), g)) / r),
    ]:
        np.testing.assert_allclose(ours(), theirs(), rtol=1e-10)
        compare(f"`{name}`, {job}", ours, "NumPy", theirs)


@pytest.mark.parametrize(("n", "rows"), [(4, None), (16, 10_000), (8000, 100)])
def test_discrepancy(compare, n, rows):
    g = laws(n, rows)
    q = g[..., ::-1].copy() if n < 100 else rhs.sample(g, 100, rng=0) / 100

    def peer():
        return special.rel_entr(q, g).sum(axis=-1)

    np.testing.assert_allclose(rhs.discrepancy(q, g), peer(), rtol=1e-10)
    job = f"`discrepancy`, n = {n}, {rows or 1:,} {'mostly zero ' * (n > 100)}q"
    compare(job, partial(rhs.discrepancy, q, g), "SciPy rel_entr", peer)


@pytest.mark.parametrize(("n", "r", "rows"), [(4, 20, None), (8, 12, 50_000), (27, 10**6, 10_000)])
def test_dispersion(compare, n, r, rows):
    c = rhs.sample(laws(n, rows), r, rng=0)

    def peer():
        return (special.gammaln(c + 1) - special.xlogy(c, c) + c).sum(axis=-1)

    np.testing.assert_allclose(rhs.dispersion(c, r), peer(), rtol=1e-9)
    job = f"`dispersion`, n = {n}, r = {r:g}, {rows or 1:,} q"
    compare(job, partial(rhs.dispersion, c, r), "SciPy gammaln", peer)


def numpy_covariance(G, jacobian, x, r, generations):
    """Thm 6's recursion, or for its limit a Lyapunov solver."""

    def noise(q):
        return (np.diag(q) - np.outer(q, q)) / r

    if generations == np.inf:
        while np.abs(x - (x := G(x))).max() > 1e-13:
            pass
        return linalg.solve_discrete_lyapunov(jacobian(x), noise(x))
    covariance = noise(x := G(x))
    for _ in range(generations - 1):
        J = jacobian(x)
        covariance = J @ covariance @ J.T + noise(x := G(x))
    return covariance


@pytest.mark.parametrize("generations", [1, 20, np.inf])
@pytest.mark.parametrize("cardinality", [(2, 2), (3, 3, 3), (2,) * 8])
def test_normal_approximation(compare, cardinality, generations):
    G, peer = sga_pair(cardinality)
    jacobian, x = numpy_jacobian(G, peer), G.uniform

    def ours():
        return rhs.normal_approximation(G, x, 1000, generations).covariance

    theirs = partial(numpy_covariance, peer, jacobian, x, 1000, generations)
    np.testing.assert_allclose(ours(), theirs(), atol=1e-8 * ours().max())
    job = f"`normal_approximation` and its `NormalApproximation.covariance`, n = {G.n}"
    compare(f"{job}, generations = {generations}", ours, "NumPy, SciPy", theirs)


def test_normal_deviations(compare):
    G, peer = sga_pair((2,) * 13)
    x = G.uniform

    def ours():
        return rhs.normal_approximation(G, x, 1000).std

    def theirs():
        return np.sqrt((g := peer(x)) * (1 - g) / 1000)

    np.testing.assert_allclose(ours(), theirs())
    job = "`NormalApproximation.std` from `NormalApproximation.variance`, n = 8192"
    compare(job, ours, "NumPy", theirs)


@pytest.mark.parametrize(("length", "generations", "size"), [(2, 5, 1), (6, 5, 1000), (8, 1, 1000)])
def test_normal_sample(compare, length, generations, size):
    G, rng = sga_pair((2,) * length)[0], np.random.default_rng(0)
    law = rhs.normal_approximation(G, G.uniform, 1000, generations)
    options = {"check_valid": "ignore", "method": "eigh"}
    peer = partial(rng.multivariate_normal, law.mean, law.covariance, **options)
    np.testing.assert_allclose(law.sample(2000, rng).std(axis=0), peer(2000).std(axis=0), rtol=0.2)
    job = f"`NormalApproximation.sample`, n = {G.n}, generations = {generations}, size = {size}"
    compare(job, partial(law.sample, size, rng), "NumPy multivariate_normal", partial(peer, size))
