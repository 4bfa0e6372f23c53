"""`contains(..., at_least=)` as a share of the population, and sets with two readings."""

from fractions import Fraction

import numpy as np
import pytest

import rhs_fast as rhs
from rhs_fast.populations.targets import bind

G = rhs.WrightFisher([1, 1.01], 1e-6)


def test_a_share_of_one_is_fixation():
    target, lost = rhs.contains(1, at_least=1.0), rhs.contains(0, "all")
    time = rhs.Chain(G, 200).hitting_time(target, start=[199, 1], avoid=lost)
    assert time.probability == pytest.approx(0.0201, abs=5e-5)


def begins_at(share, r, needed):
    counts = np.array([[r - needed + 1, needed - 1], [r - needed, needed]])
    return bind(rhs.contains(1, share), G, r).test(counts).tolist() == [False, True]


@pytest.mark.parametrize(
    ("share", "r", "needed"),
    [
        (0.1, 30, 3),
        (0.07, 100, 7),
        (0.1, 31, 4),
        (1 - 0.7, 10, 3),
        (1 - 0.9995, 2000, 1),
        (np.float32(0.1), 30, 3),
        (np.float32(1 / 3), 30, 10),
        (Fraction(2, 7), 7, 2),
        (0.123456789, 10**18, 123456789 * 10**9),
        (1e-300, 10, 1),
        (1, 10, 1),
        (1e1, 30, 10),
    ],
)
def test_a_share_is_rounded_up_from_the_number_that_was_meant(share, r, needed):
    assert begins_at(share, r, needed)


def test_k_over_r_is_k_members():
    generator = np.random.default_rng(0)
    for r in (10 ** generator.uniform(0.5, 6.5, 300)).astype(int).tolist():
        k = int(generator.integers(1, r + 1))
        assert begins_at(k / r, r, k) and begins_at(k / r, 3 * r, 3 * k), (k, r)


@pytest.mark.parametrize("method", ["counts", "strings"])
@pytest.mark.parametrize("r", [30, lambda t: 10 + 10 * (t % 4)])
def test_a_run_stops_at_a_share_of_the_current_size(method, r):
    ga = rhs.SGA([1, 1, 1, 2], mutation=0.05, crossover=0)
    run = rhs.simulate(
        ga, r, 300, start="00", replicates=20, until=rhs.contains(3, 0.7), method=method, rng=0
    )
    for counts, time in zip(run.counts, run.hit_time, strict=True):
        assert np.flatnonzero(10 * counts[:, 3] >= 7 * counts.sum(axis=1))[0] == time


@pytest.mark.parametrize("n", [3, 70])
def test_a_chains_states_are_counted_by_share(n):
    inside = bind(rhs.contains(0, 0.3), rhs.Linear(np.eye(n)), 3).mask()
    np.testing.assert_array_equal(inside, (rhs.Lattice(n, 3).members() == 0).any(axis=1))


def test_zeros_and_ones_are_not_taken_for_indices():
    with pytest.raises(ValueError, match="array of booleans"):
        bind(rhs.contains([0, 0, 0, 1]), rhs.Linear(np.eye(4)), 3)


def test_a_set_written_for_one_population_is_refused_on_a_square_batch():
    walk = rhs.Annealing([0, 1, 2], [[1], [0, 2], [1]], 1)
    with pytest.raises(ValueError, match=r"counts\[:, j\]"):
        rhs.Chain(walk, 1).hitting_time(lambda counts: counts[0] > 0, start=2).mean  # noqa: B018
    assert rhs.Chain(walk, 1).hitting_time(lambda counts: counts[:, 0] > 0, start=2).mean > 2


@pytest.mark.parametrize(("k", "r"), [(9123, 10007), (922221, 1000003), (733332, 1000003)])
def test_a_ratio_that_prints_as_a_short_decimal_is_still_the_ratio(k, r):
    assert begins_at(k / r, r, k)
