"""Arrays of extended floats, against the same arithmetic on doubles and on logarithms."""

import operator
import pickle

import numpy as np
import pytest
from scipy.special import logsumexp

from rhs_fast.chains.numbers import ExtendedFloat
from support import assert_relative

SHAPES = [((), ()), ((5,), ()), ((4, 1), (1, 3)), ((2, 3, 4), (2, 1, 4)), ((0, 2), (2,))]


@pytest.mark.parametrize("shapes", SHAPES)
@pytest.mark.parametrize("operation", [operator.add, operator.mul, operator.truediv])
def test_arithmetic_rounds_and_broadcasts_as_doubles_do(shapes, operation):
    rng = np.random.default_rng(0)
    a, b = (10.0 ** rng.uniform(-9, 9, shape) for shape in shapes)
    assert np.array_equal(operation(ExtendedFloat.of(a), b).floats(), operation(a, b))
    assert np.array_equal(ExtendedFloat.of(a) > b, a > b)


def test_every_double_survives_and_views_write_through():
    values = np.array([0, 5e-324, 1e-310, 2.25e-308, 1, 1.7e308])
    x = pickle.loads(pickle.dumps(ExtendedFloat.of(values[::-1])))[::-1]
    assert x.floats().tolist() == values.tolist()
    assert_relative(x.log()[1:], np.log(values[1:]), 1e-15)
    assert (x.log()[0], float(x[-1] * 2), float(x[1] / 4)) == (-np.inf, np.inf, 0)
    x[::2][:] = True
    assert x.floats()[::2].tolist() == [1, 1, 1]
    with pytest.raises(ValueError, match="shapes"):
        x + values[1:]


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_sums_far_beyond_a_double(axis):
    logs = np.random.default_rng(0).uniform(-5, 5, (70, 9)) - 1e4 * np.arange(1, 10)
    assert_relative(
        ExtendedFloat.exp(logs)[::-1].sum(axis).log(), logsumexp(logs[::-1], axis), 1e-15
    )
    assert_relative(float(ExtendedFloat.of(np.full(10**6, 0.1)).sum()), 1e5, 1e-15)
