"""Sampling, the lattice and the multinomial law, each beside its fastest peer."""

from functools import partial

import numpy as np
import pytest
from scipy import special, stats

import rhs_fast as rhs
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
    job = f"sample, n = {n}, r = {r:g}, {len(p)} {'skewed ' * (concentration < 1)}p"
    compare(job, lambda: rhs.sample(p, r, rng=rng, workers=1), f"NumPy {name}", peer)


@pytest.mark.parametrize(("n", "r"), [(2, 10), (4, 100), (16, 100)])
def test_one_small_sample(compare, n, r):
    p, rng = laws(n, None), np.random.default_rng(1)
    assert rhs.sample(p, r, rng=rng).sum() == r
    compare(
        f"sample, n = {n}, r = {r}, one call",
        lambda: rhs.sample(p, r, rng=rng),
        "NumPy multinomial",
        lambda: rng.multinomial(r, p),
        1,
    )


def test_sample_on_two_workers(compare):
    p = laws(256, 8192)
    one, two = (lambda w=w: rhs.sample(p, 10**5, rng=1, workers=w) for w in (1, 2))
    assert np.array_equal(one(), two())
    compare("sample, n = 256, r = 1e5, 8192 p, two workers", two, "one worker", one, 1.7)


@pytest.mark.parametrize(("n", "r", "target"), [(8, 20, 4), (16, 8, 4), (3, 700, 2), (6, 17, 2)])
def test_states(compare, n, r, target):
    simplex_grid = pytest.importorskip("quantecon").simplex_grid
    lattice, expected = rhs.Lattice(n, r), simplex_grid(n, r)
    assert np.array_equal(lattice.states(), expected)
    compare(
        f"Lattice({n}, {r}).states",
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
    compare(f"Lattice({n}, {r}).{job}, 20,000 states", ours, "egttools, 1000", peer, 20, work=20)


def test_nearest(compare):
    p, lattice = laws(16, 10_000), rhs.Lattice(16, 100)

    def peer():
        counts = (100 * p).astype(np.int64)
        places = (counts - 100 * p).argsort(axis=1).argsort(axis=1)
        return counts + (places < 100 - counts.sum(axis=1, keepdims=True))

    assert np.array_equal(lattice.nearest(p), peer())
    compare("Lattice(16, 100).nearest, 10,000 p", partial(lattice.nearest, p), "NumPy", peer)


@pytest.mark.parametrize(("n", "r"), [(8, 20), (2**20, 1)])
def test_sets(report, n, r):
    G = rhs.Heuristic.from_function(lambda p: p, n)
    target = rhs.contains([0, 1]) & ~rhs.near(np.eye(1, n)[0], 0.5)
    report(f"contains & ~near on Lattice({n}, {r})", lambda: bind(target, G, r).mask())


@pytest.mark.parametrize(("n", "r"), [(8, 12), (3, 400)])
def test_transition_probability(compare, n, r):
    G, p = rhs.Heuristic.from_function(lambda p: p, n), laws(n, None)
    states = rhs.Lattice(n, r).states()
    ours = partial(rhs.transition_probability, G, p, states, r, log=True)
    peer = partial(stats.multinomial.logpmf, states, r, p)
    np.testing.assert_allclose(ours(), peer(), rtol=1e-10)
    compare(f"transition_probability, Lattice({n}, {r})", ours, "SciPy logpmf", peer)


def test_discrepancy(compare):
    q, g = laws(16, 20_000).reshape(2, -1, 16)
    ours, peer = partial(rhs.discrepancy, q, g), partial(stats.entropy, q, g, axis=-1)
    np.testing.assert_allclose(ours(), peer(), rtol=1e-10)
    compare("discrepancy, n = 16, 10,000 pairs", ours, "SciPy entropy", peer)


def test_dispersion(compare):
    c = rhs.Lattice(8, 12).states()

    def peer():
        return (special.gammaln(c + 1) - special.xlogy(c, c) + c).sum(axis=-1)

    np.testing.assert_allclose(rhs.dispersion(c, 12), peer(), rtol=1e-12)
    compare("dispersion, Lattice(8, 12)", partial(rhs.dispersion, c, 12), "SciPy gammaln", peer)


def test_noise(report):
    G, p = rhs.SGA(rhs.onemax(6), mutation=0.01, crossover=0.7), laws(64, 10_000)
    report("noise, ℓ = 6, 10,000 p", lambda: rhs.noise(G, p, 100))


@pytest.mark.parametrize("generations", [100, np.inf])
def test_normal_approximation(report, generations):
    G = rhs.SGA(rhs.onemax(8), mutation=0.01, crossover=0.7)
    report(
        f"normal_approximation, ℓ = 8, {generations} generations",
        lambda: rhs.normal_approximation(G, G.uniform, 1000, generations),
    )
