"""Leading eigenvalues from products, against matrices whose spectrum is given."""

import numpy as np
import pytest
from scipy.linalg import block_diag

import rhs_fast as rhs
from rhs_fast._util.arpack import leading_pairs

TURN = [[0, -0.9], [0.9, 0]]


def disguised(*blocks):
    A = block_diag(*blocks)
    S = np.eye(len(A)) + np.random.default_rng(0).standard_normal(A.shape) / len(A)
    return S @ A @ np.linalg.inv(S)


@pytest.mark.parametrize(
    "blocks, count, options, expected",
    [
        ([1, 1, 1, -0.95, *np.linspace(0, 0.9, 60)], 5, {}, [1, 1, 1, 0.95, 0.9]),
        ([TURN, TURN, *np.linspace(0, 0.8, 60)], 5, {}, [0.9, 0.9, 0.9, 0.9, 0.8]),
        ([2] * 9 + [0.5] * 50, 1, {"above": 1, "most": 20}, [2] * 9 + [0.5]),
        ([2] * 9 + [0.5] * 50, 1, {"above": 1, "most": 4}, [2] * 4),
        ([0.5] + [0] * 50, 3, {}, [0.5, 0, 0]),
        ([0] * 50, 2, {}, [0, 0]),
    ],
)
def test_each_comes_as_often_as_it_is_repeated(blocks, count, options, expected):
    A = disguised(*blocks)
    values, vectors = leading_pairs(A.dot, len(A), count, **options)
    assert abs(values) == pytest.approx(expected, abs=1e-11)
    assert abs(vectors @ A.T - values[:, None] * vectors).max() < 1e-11
    assert np.linalg.matrix_rank(vectors) == len(expected)


def test_it_keeps_to_a_plane():
    A = np.diag(np.linspace(1, 0, 41))
    values, _ = leading_pairs(A.dot, 41, 2, normal=np.eye(41)[0])
    assert values == pytest.approx([0.975, 0.95], abs=1e-12)


def test_a_product_that_overflows_is_refused():
    with pytest.raises(rhs.ConvergenceError, match="sensitive"):
        leading_pairs(lambda v: np.full(40, np.inf), 40, 2)
