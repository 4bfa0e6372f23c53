"""The compiled steps of a chain with few diagonals."""

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.stats import nbinom

import rhs_fast as rhs
from rhs_fast._core.diagonals import Diagonals
from support import assert_relative

pytestmark = pytest.mark.kernel


@pytest.mark.parametrize("size", [1, 31, 32, 200])
@pytest.mark.parametrize(("below", "above"), [(0, 0), (0, 1), (3, 0), (40, 70)])
def test_steps_match_products(size, below, above):
    rng = np.random.default_rng(size)
    Q = np.triu(np.tril(10 ** rng.uniform(-3, -1, (size, size)), above), -below)
    if below + above:
        np.fill_diagonal(Q, 0)  # so that the mass moves on, and leaves empty states behind
    columns, x = rng.random((size, 3)), np.eye(size)[size // 2]
    band = Diagonals(*Q.nonzero(), Q[Q.nonzero()], columns)
    for steps in (1, 2, 45):
        law, sums = band.advance(x, steps)
        laws = [x := x @ Q for _ in range(steps)]
        assert_relative(law, x, 1e-13)
        assert_relative(sums, laws @ columns, 1e-13)


def test_both_tails_of_a_climb():
    stages = 300
    A = np.diag(np.append(np.full(stages, 0.75), 1)) + np.diag(np.full(stages, 0.25), -1)
    time = rhs.Chain(rhs.Linear(csr_array(A)), 1).hitting_time(rhs.contains(stages), start=0)
    law, t = nbinom(stages, 0.25, loc=stages), np.arange(0, 3000, 7)
    assert_relative(time.cdf(t), law.cdf(t), 1e-11)
    assert_relative(time.sf(t), law.sf(t), 1e-11)
    assert time.quantile(0.3) == law.ppf(0.3)
