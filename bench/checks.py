"""Ways to hold our result against a peer's."""

from functools import partial

import numpy as np
from scipy import stats


def within(rtol=1e-7, atol=0):
    return partial(np.testing.assert_allclose, rtol=rtol, atol=atol)


def same_mean(ours, theirs):
    """Two samples of independent runs have one mean, by Welch's t-test."""
    assert stats.ttest_ind(ours, theirs, equal_var=False).pvalue > 1e-4


def includes(ours, theirs):
    """Every point that the peer found is one of ours."""
    assert len(theirs)
    assert all(abs(ours - x).max(axis=1).min() < 1e-6 * abs(x).max() for x in theirs)
