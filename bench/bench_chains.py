"""Q in each of its forms, and its structure. The largest chains are in large_chains.py."""

from functools import cache

import numpy as np
import pytest
from scipy import sparse

import rhs_fast as rhs
from peers import chains as peers
from peers.chains import close, model


@pytest.mark.parametrize(
    ("n", "r"), [(2, 1999), (4, 20), (8, 7), (16, 4), (3, 57), (20, 3), (2, 30)]
)
def test_dense(compare, n, r):
    G = model(n)
    peer = peers.Dense(G, r)
    out = np.ones_like(peer.out)
    close(rhs.Chain(G, r).matrix(out), peer(), atol=1e-300)
    job = f"`Chain.matrix`, n = {n}, r = {r}"
    compare(job, lambda: rhs.Chain(G, r, workers=1).matrix(out), "NumPy exp(log G @ S.T + c)", peer)


def test_sparse_with_two_types(compare):
    G, r = model(2), 20000
    assert abs(rhs.Chain(G, 2000).sparse(1e-12) - peers.binomial_band(G, 2000, 1e-12)).max() < 1e-12
    compare(
        "`Chain.sparse`, n = 2, r = 20,000",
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
        f"`Chain.sparse`, n = {n}, r = {r}, per entry",
        lambda: rhs.Chain(G, r, workers=1).sparse(1e-12),
        "multinomial.pmf on the kept entries",
        lambda: peers.multinomial_entries(G, r, Q, rows),
        50,
        work=Q.nnz / Q[rows].nnz,
    )


@pytest.mark.parametrize(("n", "r"), [(4, 6), (20, 3)])
def test_sparse_when_nearly_full(compare, n, r):
    G = model(n)
    dense = peers.Dense(G, r)

    def peer():
        Q = dense()
        kept = 1e-12 / len(Q) <= Q
        offsets = np.append(0, np.count_nonzero(kept, axis=1).cumsum())
        columns = np.broadcast_to(np.arange(len(Q), dtype=np.int32), Q.shape)[kept]
        return sparse.csr_array((Q[kept], columns, offsets.astype(np.int32)), shape=Q.shape)

    assert abs(rhs.Chain(G, r).sparse() - peer()).max() < 1e-12
    job = f"`Chain.sparse`, n = {n}, r = {r}"
    compare(job, lambda: rhs.Chain(G, r, workers=1).sparse(), "NumPy, dense Q", peer)


@cache
def stored_matrix():
    return np.full((12000, 12000), 1 / 12000)


@pytest.mark.parametrize(
    ("n", "r", "side"),
    [(8, 16, "right"), (8, 16, "left"), (16, 8, "right"), (4, 61, "left"), (3, 250, "left")],
)
def test_products(compare, n, r, side):
    chain = rhs.Chain(model(n), r)
    Q, states = chain.operator(), chain.lattice.states()
    v, stored = states[:, 0] / r, stored_matrix()
    if side == "left":
        close((v @ Q) @ states, r * v @ chain.G(states))
    else:
        close(Q @ v, chain.G(states)[:, 0])
    compare(
        f"`Chain.operator`, {side} product, n = {n}, r = {r}, per entry, all cores",
        lambda: v @ Q if side == "left" else Q @ v,
        "stored dense matrix",
        lambda: stored @ stored[0],
        8 if n > 4 else 2,
        threads=None,
        work=len(v) ** 2 / stored.size,
    )


@pytest.mark.parametrize(("n", "r"), [(2, 30), (2, 2000), (3, 40)])
def test_one_product(compare, n, r):
    G = model(n)
    dense = peers.Dense(G, r)
    v = dense.states[:, 0].copy()

    def ours():
        return rhs.Chain(G, r, workers=1).operator() @ v

    close(ours(), dense() @ v)
    job = f"`Chain.operator` and one product, n = {n}, r = {r}"
    compare(job, ours, "NumPy, dense Q", lambda: dense() @ v)


@pytest.mark.parametrize("job", ["`Chain.stationary` by elimination", "`Chain.operator`"])
def test_two_workers(compare, job):
    def run(workers):
        if "elimination" in job:
            return lambda: rhs.Chain(model(4), 27, workers=workers).stationary().probabilities
        Q = rhs.Chain(model(8), 12, workers=workers).operator()
        return lambda: np.ones(Q.shape[0]) @ Q

    assert (run(1)() == run(2)()).all()
    compare(f"{job}, two workers", run(2), "one worker", run(1), 1.7)


@pytest.mark.parametrize(("length", "r"), [(2, 4), (3, 7)])
def test_closed_classes(compare, length, r):
    G = rhs.SGA(rhs.onemax(length), mutation=0, crossover=0.5)

    def ours():
        chain = rhs.Chain(G, r)
        return len(chain.closed_classes), chain.is_absorbing, chain.is_ergodic

    def peer():
        graph = sparse.csr_array(rhs.Chain(G, r).matrix() > 0)
        return sparse.csgraph.connected_components(graph, connection="strong")

    assert ours() == (G.n, True, False)
    job = "`Chain.closed_classes`, `Chain.is_absorbing` and `Chain.is_ergodic`"
    compare(f"{job}, {rhs.Lattice(G.n, r).size_text} states", ours, "SciPy on Q > 0", peer)


def test_cost(report):
    chain = rhs.Chain(model(8), 16)
    report("`Chain.cost`, 245,157 states", chain.cost, repr)
