"""Building Q, and each question of a chain. The largest chains are in large_chains.py."""

import numpy as np
import pytest
from scipy import linalg, sparse, stats
from scipy.sparse.linalg import eigs, spsolve

import rhs_fast as rhs
from peers import chains as peers

FIXED, LOST = rhs.contains(0, "all"), rhs.contains(1, "all")


def model(n):
    fitness = 1 + np.random.default_rng(n).random(n)
    if n in (4, 8, 16):
        return rhs.SGA(fitness, mutation=0.02, crossover=0.7)
    return rhs.WrightFisher(1 + fitness / 1000, 1e-4)


def close(ours, theirs, rtol=1e-7, atol=0):
    np.testing.assert_allclose(ours, theirs, rtol=rtol, atol=atol)


@pytest.mark.parametrize(("n", "r"), [(2, 1999), (4, 20), (8, 7), (16, 4), (3, 57)])
def test_dense(compare, n, r):
    G = model(n)
    peer = peers.Dense(G, r)
    out = np.ones_like(peer.out)
    close(rhs.Chain(G, r).matrix(out), peer(), atol=1e-300)
    job = f"dense Q, n = {n}, r = {r}"
    compare(job, lambda: rhs.Chain(G, r, workers=1).matrix(out), "NumPy exp(log G @ S.T + c)", peer)


def test_sparse_with_two_types(compare):
    G, r = model(2), 20000
    assert abs(rhs.Chain(G, 2000).sparse(1e-12) - peers.binomial_band(G, 2000, 1e-12)).max() < 1e-12
    compare(
        "sparse Q, n = 2, r = 20,000",
        lambda: rhs.Chain(G, r, workers=1).sparse(1e-12),
        "binom.pmf on the band",
        lambda: peers.binomial_band(G, r, 1e-12),
        50,
    )


@pytest.mark.parametrize(("n", "r"), [(3, 130), (4, 28)])
def test_sparse_with_more_types(compare, n, r):
    G = model(n)
    Q = rhs.Chain(G, r).sparse(1e-12)
    rows = np.arange(0, Q.shape[0], 23)
    close(Q[rows].data, peers.multinomial_entries(G, r, Q, rows))
    compare(
        f"sparse Q, n = {n}, r = {r}, per entry",
        lambda: rhs.Chain(G, r, workers=1).sparse(1e-12),
        "multinomial.pmf on the kept entries",
        lambda: peers.multinomial_entries(G, r, Q, rows),
        50,
        work=Q.nnz / Q[rows].nnz,
    )


@pytest.mark.parametrize("peer", ["LU", "gth_solve"])
def test_stationary(compare, peer):
    G, r = model(4), 27
    solve = peers.lu_stationary if peer == "LU" else pytest.importorskip("quantecon").gth_solve
    small = rhs.Chain(G, 8)
    close(small.stationary().probabilities, solve(small.matrix()), atol=1e-15)
    Q = rhs.Chain(G, r).matrix()
    compare(
        "stationary distribution, 4,060 states, building Q too, all cores",
        lambda: rhs.Chain(G, r, "elimination").stationary(),
        f"{peer}, given Q",
        lambda: solve(Q),
        0.8 if peer == "LU" else 30,
        threads=None,
    )


def test_fixation(compare):
    G = rhs.WrightFisher([[1.0002, 1.0001], [1.0001, 1]], 1e-8)

    def ours(r):
        time = rhs.Chain(G, r).hitting_time(FIXED, [1, r - 1], LOST)
        return time.probability, time.conditional.mean

    close(ours(1000), peers.fixation(G, 1000))
    compare(
        "probability and time of fixation, r = 20,000, all cores",
        lambda: ours(20000),
        "binom.pmf + solve_banded",
        lambda: peers.fixation(G, 20000),
        10,
        threads=None,
    )


@pytest.mark.parametrize(
    ("n", "r", "side"), [(8, 16, "right"), (8, 16, "left"), (16, 8, "right"), (4, 61, "left")]
)
def test_products(compare, n, r, side):
    chain, rng = rhs.Chain(model(n), r), np.random.default_rng(0)
    Q, states = chain.operator(), chain.lattice.states()
    v, stored = states[:, 0] / r, rng.random((12000, 12000))
    if side == "left":
        close((v @ Q) @ states, r * v @ chain.G(states))
    else:
        close(Q @ v, chain.G(states)[:, 0])
    compare(
        f"{side} product with Q, not stored, n = {n}, r = {r}, per entry, all cores",
        lambda: v @ Q if side == "left" else Q @ v,
        "stored dense matrix",
        lambda: stored @ stored[0],
        8 if n > 4 else 2,
        threads=None,
        work=len(v) ** 2 / stored.size,
    )


@pytest.mark.parametrize("job", ["elimination", "product with Q"])
def test_two_workers(compare, job):
    def run(workers):
        if job == "elimination":
            return lambda: rhs.Chain(model(4), 27, workers=workers).stationary().probabilities
        Q = rhs.Chain(model(8), 12, workers=workers).operator()
        return lambda: np.ones(Q.shape[0]) @ Q

    assert (run(1)() == run(2)()).all()
    compare(f"{job}, two workers", run(2), "one worker", run(1), 1.7)


def test_run_time_distribution(compare):
    G = rhs.quotient(rhs.EvolutionStrategy(rhs.jump(1000, 9), mutation=1e-3), "unitation")
    Q, start, times = rhs.Chain(G, 1).matrix(), G.uniform[::-1], np.logspace(4, 30, 200)
    inside = np.arange(G.n) != G.n - 1 - G.optima[0]

    def ours():
        return rhs.Chain(G, 1, workers=1).hitting_time("optimum").sf(times)

    def peer():
        return peers.survival(
            Q[inside][:, inside], Q[inside][:, ~inside].ravel(), start[inside], times
        )

    close(ours(), peer(), atol=1e-250)
    compare(
        "run time of the (1+1) EA on a 1000-bit jump, 200 times to 1e30",
        ours,
        "NumPy squaring",
        peer,
        10,
    )


def test_hitting_time_of_a_small_chain(compare):
    G, r = model(4), 12
    dense = peers.Dense(G, r)
    inside = dense.states[:, 3] < 6

    def ours():
        return rhs.Chain(G, r, workers=1).hitting_time(rhs.contains(3, 6), "00").mean

    def peer():
        A = np.eye(inside.sum()) - dense()[np.ix_(inside, inside)]
        return linalg.solve(A, np.ones(len(A)))[-1]

    close(ours(), peer())
    compare("mean hitting time, 455 states", ours, "NumPy + LU", peer)


def test_likelihood_of_a_time_series(compare):
    G, r = model(2), 2000
    weights = [stats.binom.pmf(seen, 50, np.arange(r + 1) / r) for seen in range(25, 15, -1)]

    def ours():
        chain = rhs.Chain(G, r, workers=1)
        law = chain.distribution(0)
        for w in weights:
            law = chain.distribution(10, law).condition(w)
        return law.total_log_likelihood

    def peer():
        Q, law = peers.Dense(G, r)(), stats.binom.pmf(np.arange(r + 1), r, 0.5)
        for w in weights:
            for _ in range(10):
                law = law @ Q
            law = law * w
        return np.log(law.sum())

    close(ours(), peer())
    compare("likelihood of 10 samples over 100 generations, r = 2000", ours, "NumPy, dense Q", peer)


def test_quasi_stationary(compare):
    G, r = model(4), 14
    dense = peers.Dense(G, r)
    inside = dense.states[:, 3] < 10

    def ours():
        return (
            rhs.Chain(G, r, workers=1).quasi_stationary(rhs.contains(3, 10)).probabilities[inside]
        )

    def peer():
        vector = eigs(dense()[np.ix_(inside, inside)].T, 1)[1].real.ravel()
        return vector / vector.sum()

    close(ours(), peer(), atol=1e-12)
    compare(
        "quasi-stationary distribution, 680 states",
        ours,
        "NumPy + ARPACK (absolute accuracy)",
        peer,
        1,
    )


def test_eigenvalues(compare):
    G, r = model(8), 7

    def ours():
        return np.abs(rhs.Chain(G, r, workers=1).eigenvalues(6))

    def peer():
        return np.sort(np.abs(eigs(peers.Dense(G, r)(), 6, return_eigenvectors=False)))[::-1]

    close(ours(), peer())
    compare("6 eigenvalues, 3,432 states", ours, "NumPy + ARPACK", peer)


def test_closed_classes(compare):
    G, r = rhs.SGA(rhs.onemax(3), mutation=0, crossover=0.5), 7

    def peer():
        graph = sparse.csr_array(rhs.Chain(G, r).matrix() > 0)
        return sparse.csgraph.connected_components(graph, connection="strong")

    assert len(rhs.Chain(G, r).closed_classes) == 8
    compare(
        "closed classes, 3,432 states",
        lambda: rhs.Chain(G, r).closed_classes,
        "SciPy on Q > 0",
        peer,
    )


def test_annealing(compare):
    G = rhs.Annealing(np.random.default_rng(0).random(2**12), "bit flips", 0.1)
    inside = np.arange(G.n) != G.optima[0]

    def ours():
        return rhs.Chain(G, 1, workers=1).hitting_time("optimum").mean

    def peer():
        A = sparse.eye_array(G.n) - G.matrix().T
        return spsolve(A.tocsr()[inside][:, inside], np.ones(G.n - 1)).sum() / G.n

    close(ours(), peer())
    compare("hitting time of annealing, 4,096 states", ours, "SciPy spsolve", peer)
