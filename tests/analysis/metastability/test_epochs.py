"""Periods of stasis."""

import itertools
import pickle

import numpy as np
import pytest

import rhs_fast as rhs

TWO_PEAKS = rhs.SGA([1, 0.5, 0.5, 1.1], mutation=0.03, crossover=0.8)


@pytest.mark.parametrize("seed", range(3))
def test_the_royal_roads_epochs_are_fixed_points_outside_the_simplex(seed):
    G = rhs.SGA(rhs.royal_road(10, 6), mutation=0.001, crossover=0)
    run = rhs.simulate(G, 500, 3000, by="fitness", rng=seed)
    found = rhs.epochs(run)
    assert found.approximate and "approximate" in repr(found)
    assert len(found) >= 4 and sum(epoch.duration for epoch in found) > 2400
    for earlier, later in itertools.pairwise(found):
        assert earlier.stop <= later.start and not earlier.fixed_point.in_simplex
        assert earlier.fixed_point.mean_fitness < later.fixed_point.mean_fitness
    for epoch in found:
        assert epoch.mean_fitness == run.mean_fitness[epoch.start : epoch.stop].mean()
    errors = [abs(epoch.mean_fitness - epoch.fixed_point.mean_fitness) for epoch in found]
    assert max(errors) < 0.3 and np.average(errors, weights=[e.duration for e in found]) < 0.03
    assert repr(pickle.loads(pickle.dumps(found))) == repr(found)


@pytest.mark.parametrize("stride", [1, 5])
def test_a_small_population_moves_between_stable_points(stride):
    run = rhs.simulate(TWO_PEAKS, 14, 20_000, start="00", record=stride, rng=2)
    found = rhs.epochs(run)
    assert not found.approximate and len(found) > 5
    for peak in 0, 3:
        stays = [e for e in found if e.fixed_point.stable and e.fixed_point.point.argmax() == peak]
        share = (run.counts[:, peak] > 7).mean()
        assert sum(e.duration for e in stays) / 20_000 == pytest.approx(share, abs=0.04)
    assert (found.labels >= 0).sum() == sum(-(-e.duration // stride) for e in found)


def test_a_stall_beside_a_saddle():
    G = rhs.SGA([1, 0.5, 0.5, 1.1], mutation=1e-5, crossover=0)
    first, second = rhs.epochs(rhs.simulate(G, 10**14, 600, start="00", rng=0))
    assert first.start == 0 and not first.fixed_point.stable and second.fixed_point.stable
    assert first.stop < np.log(1e10 / 30) / np.log(1.1) < second.start and second.stop == 601


def test_replicates_end_where_they_stopped():
    target = rhs.contains("11", at_least=12)
    run = rhs.simulate(TWO_PEAKS, 20, 5000, start="00", replicates=4, until=target, rng=0)
    for found, end in zip(rhs.epochs(run), run.hit_time, strict=True):
        assert all(epoch.stop <= end + 1 for epoch in found)


def test_runs_that_cannot_be_cut():
    for record in None, lambda counts: counts[..., 0]:
        with pytest.raises(ValueError, match="epochs needs"):
            rhs.epochs(rhs.simulate(TWO_PEAKS, 10, 50, record=record, rng=0))
    with pytest.raises(ValueError, match="result of simulate"):
        rhs.epochs(np.ones((10, 4)))
    crossing = rhs.SGA(rhs.royal_road(10, 6), mutation=0.001, crossover=0.5)
    with pytest.raises(rhs.TooLargeError, match="model="):
        rhs.epochs(rhs.simulate(crossing, 10, 50, by="fitness", rng=0))
