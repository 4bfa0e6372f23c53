"""Q in each of its forms, and the kernels for non-negative matrices."""

import numpy as np
import pytest

import rhs_fast as rhs
from reference.chains import log_matrix
from rhs_fast.chains.numbers import ExtendedFloat, product
from rhs_fast.chains.transitions import multinomials
from rhs_fast.chains.transitions.products import multiply
from support import assert_relative

SHAPES = [
    (1, 4),
    (2, 1),
    (2, 7),
    (2, 450),
    (3, 30),
    (3, 7),
    (4, 12),
    (5, 1),
    (5, 7),
    (9, 4),
    (33, 2),
]


def model(n, mutation=1e-3):
    fitness = 1 + np.random.default_rng(n).random(n)
    return rhs.Linear(np.where(np.eye(n), 1, mutation) * fitness)


def assert_entries(found, logs):
    np.testing.assert_allclose(found, np.exp(logs).astype(float), rtol=2e-12, atol=1e-305)


@pytest.mark.kernel
@pytest.mark.parametrize(("n", "r"), SHAPES)
@pytest.mark.parametrize("mutation", [0.1, 1e-30])
def test_dense_sparse_wide_and_products_agree_with_theorem_1(n, r, mutation):
    G = model(n, mutation)
    chain, logs = rhs.Chain(G, r), log_matrix(G, r)
    Q = chain.matrix()
    assert_entries(Q, logs)
    assert_entries(chain.sparse(0).toarray(), logs)
    states = np.arange(len(Q))
    extended = chain._model.transitions.block(states, states, extended=True)
    np.testing.assert_allclose(extended.log(), logs.astype(float), rtol=1e-13, atol=1e-12)
    block = 10.0 ** np.random.default_rng(0).uniform(-100, 100, (len(Q), 2))
    assert_relative(chain.operator() @ block, Q @ block, 1e-12)
    np.testing.assert_allclose(block.T @ chain.operator(), block.T @ Q, rtol=1e-12, atol=1e-190)


@pytest.mark.kernel
@pytest.mark.parametrize(("n", "r"), [(2, 3000), (3, 60), (4, 14), (8, 4), (300, 1)])
@pytest.mark.parametrize("tol", [1e-3, 1e-12])
def test_sparse_rows_drop_at_most_tol(n, r, tol):
    chain = rhs.Chain(model(n), r)
    Q, sparse = chain.matrix(), chain.sparse(tol)
    kept = sparse.toarray()
    assert_relative(kept[kept > 0], Q[kept > 0], 1e-12)
    assert Q.sum(axis=1, where=kept == 0).max() <= tol
    needed = (np.sort(Q, axis=1).cumsum(axis=1) > tol).sum()
    assert sparse.nnz <= 3 * needed
    assert sparse.indices.dtype == np.int32
    sparse.check_format()


def test_rows_of_a_million_members():
    g, lattice = np.array([[0.3, 0.7], [1e-9, 1 - 1e-9], [1.0, 0.0]]), rhs.Lattice(2, 10**6)
    rows = multinomials.sparse(g, lattice, 1e-20, 1)
    assert_relative(rows.sum(axis=1), np.ones(3), 1e-12)
    assert_relative(rows @ np.arange(lattice.size), 1e6 * g[:, 0], 1e-12)


@pytest.mark.kernel
@pytest.mark.parametrize("r", [49, 72, 300, 301])
def test_products_with_three_types_and_many_members(r):
    rng, lattice = np.random.default_rng(r), rhs.Lattice(3, r)
    g = np.vstack([10 ** rng.uniform(-4, 0, (12, 3)), np.ones(3), np.eye(3), [1e-200, 0, 1]])
    g /= g.sum(axis=1, keepdims=True)
    rows = multinomials.extended_block(g, lattice, np.arange(lattice.size), 1).floats()
    x = 10 ** rng.uniform(-40, 4, len(g))
    np.testing.assert_allclose(multiply(g, lattice, x, True), x @ rows, rtol=1e-12, atol=1e-288)
    for v in (rng.random(lattice.size), np.eye(1, lattice.size, lattice.size // 3)[0]):
        np.testing.assert_allclose(multiply(g, lattice, v, False), rows @ v, 1e-12, 1e-292)


def test_operator_takes_signed_and_complex_vectors():
    chain = rhs.Chain(model(4), 12)
    v = np.random.default_rng(0).normal(size=(455, 2)) @ [1, 1j]
    np.testing.assert_allclose(chain.operator() @ v, chain.matrix() @ v, atol=1e-14)
    with pytest.raises(ValueError, match="finite"):
        chain.operator() @ np.full(455, np.nan)


def test_matrix_into_a_buffer():
    chain, out = rhs.Chain(model(3), 40), np.full((861, 861), np.nan)
    assert chain.matrix(out) is out
    assert_relative(out.sum(axis=1), np.ones(861), 1e-13)
    for bad in (out.T, out[1:], out.astype(np.float32), [[0]]):
        with pytest.raises(ValueError, match="out must be"):
            chain.matrix(bad)


def test_a_function_of_the_users_own():
    G = rhs.Heuristic.from_function(lambda p: (p**2 + 1e-9) / (p**2 + 1e-9).sum(), 3)
    assert_entries(rhs.Chain(G, 6).matrix(), log_matrix(G, 6))


@pytest.mark.kernel
@pytest.mark.parametrize("shape", [(1, 1, 1), (7, 3, 33), (13, 300, 270), (200, 64, 5)])
@pytest.mark.parametrize("keep", [np.asarray, np.triu, np.tril])
def test_matrix_products_in_both_kinds_of_number(shape, keep):
    rng = np.random.default_rng(0)
    a, b = keep(rng.random(shape[:2])), keep(rng.random(shape[1:]))
    assert_relative(product(a, b, 2), a @ b, 1e-13)
    rows, inner = (rng.integers(-(10**6), 10**6, size).astype(float) for size in shape[:2])
    left, right = ExtendedFloat.of(a, rows[:, None] + inner), ExtendedFloat.of(b, -inner[:, None])
    assert_relative(
        (product(left, right, 2) / ExtendedFloat.of(1.0, rows[:, None])).floats(), a @ b, 1e-13
    )
    assert_relative((ExtendedFloat.of(a[0], inner) @ right).floats(), a[0] @ b, 1e-13)
    assert_relative((a @ ExtendedFloat.of(b[:, -1])).floats(), a @ b[:, -1], 1e-13)


@pytest.mark.kernel
@pytest.mark.parametrize("spread", [1, 500, 3000])
def test_a_wide_vector_times_doubles_of_any_size(spread):
    rng = np.random.default_rng(0)
    x = ExtendedFloat.exp(rng.uniform(-spread, 0, 150))
    a = np.triu(rng.random((150, 77))) * 10.0 ** rng.choice([-300, 0, 308], 77)
    np.testing.assert_allclose((x @ a).log(), (x @ ExtendedFloat.of(a)).log(), rtol=0, atol=1e-12)
