"""Eigenvalues that are repeated, and those that rounding would move."""

import numpy as np
import pytest
from scipy import sparse

import rhs_fast as rhs
from reference.chains import log_matrix
from rhs_fast.chains.numbers import ExtendedFloat
from rhs_fast.chains.spectral import eigenvalues as spectrum


def drifting(n, up, down, absorbs):
    """A walk on a path, and its leading eigenvalues."""
    P = np.diag(np.full(n - 1, up), 1) + np.diag(np.full(n - 1, down), -1)
    P[[0, -1]] *= not absorbs
    waves = 1 - up - down + 2 * np.sqrt(up * down) * np.cos(np.arange(1, 6) * np.pi / (n - absorbs))
    return (P + np.diag(1 - P.sum(axis=1))).T, [*[1] * (1 + absorbs), *waves][:6]


@pytest.mark.parametrize(("n", "down"), [(60, 0.02), (150, 0.2), (130, 1e-5)])
@pytest.mark.parametrize("absorbs", [False, True])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_walk_with_drift(n, down, absorbs, form):
    A, wanted = drifting(n, 0.4, down, absorbs)
    found = rhs.Chain(rhs.Linear(form(A)), 1).eigenvalues(6)
    np.testing.assert_allclose(found, wanted, rtol=0, atol=1e-9)


@pytest.mark.parametrize(("r", "method"), [(100, "auto"), (200, "auto"), (100, "iterative")])
def test_strong_selection(r, method):
    G = rhs.WrightFisher([1, 2], 1e-3)
    half = rhs.Chain(G, r).stationary().log_probabilities / 2
    balanced = np.exp(log_matrix(G, r).astype(float) + half[:, None] - half)
    wanted = np.sort(np.linalg.eigvals(balanced).real)[::-1][:12]
    np.testing.assert_allclose(rhs.Chain(G, r, method).eigenvalues(12), wanted, rtol=0, atol=1e-9)


def test_what_stays_in_doubt_is_refused(monkeypatch):
    G = rhs.WrightFisher([1, 2], 1e-3)
    wanted = rhs.Chain(G, 100).eigenvalues(12)
    monkeypatch.setattr(
        spectrum, "_scales", lambda transitions, states: ExtendedFloat.of(states >= 0)
    )
    with pytest.raises(rhs.ConvergenceError, match=r"too sensitive.*at most \d$") as refusal:
        rhs.Chain(G, 100).eigenvalues(12)
    count = int(str(refusal.value)[-1])  # which depends on rounding, so the advice is followed
    assert count >= 3
    np.testing.assert_allclose(rhs.Chain(G, 100).eigenvalues(count), wanted[:count], atol=1e-6)


def test_neutral_alleles_repeat_each_eigenvalue():
    r, rate = 18, 0.01
    G = rhs.WrightFisher([1, 1, 1], (1 - 3 * rate) * np.eye(3) + rate)
    levels = np.cumprod([1, *((1 - 3 * rate) * (1 - k / r) for k in range(3))])
    wanted = np.repeat(levels, [1, 2, 3, 4])[:9]
    np.testing.assert_allclose(rhs.Chain(G, r).eigenvalues(9), wanted, rtol=0, atol=1e-12)
