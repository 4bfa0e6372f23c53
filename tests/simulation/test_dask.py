"""Other processes give the same numbers."""

import numpy as np
import pytest
from scipy import sparse

import rhs_fast as rhs
from support import ROOT, run_python

distributed = pytest.importorskip("distributed")


def test_the_example_sweeps_on_a_cluster():
    lines = run_python(ROOT / "examples/dask_sweep.py").stdout.splitlines()
    assert len(lines) == 5
    assert lines[-1] == "the same as in one process: True"


def test_every_kind_of_run_is_the_same_on_a_cluster():
    G = rhs.SGA([1, 0.5, 0.5, 1.2], mutation=0.05, crossover=0.8)
    ones = rhs.Landscape.from_function(lambda x: x.sum(axis=1), 70)
    jobs = [
        (G, 30, {"replicates": 130, "until": rhs.contains("11", 20)}),
        (G, lambda t: 5 + t, {"record": lambda c: c[3] / c.sum()}),
        (rhs.Heuristic.from_function(lambda p: p**2 / (p @ p), 3), 9, {}),
        (rhs.Linear(sparse.csr_array(np.tri(4) + np.eye(4, k=1))), 1, {}),
        (rhs.SGA(ones, mutation=0.01, crossover=0.7), 20, {"by": "unitation"}),
    ]
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    with cluster, distributed.Client(cluster) as client:
        for H, r, given in jobs:
            options = {"replicates": 6, "rng": 5, **given}
            there = rhs.simulate(H, r, 25, executor=client.get_executor(), **options)
            here = rhs.simulate(H, r, 25, **options)
            for name in ("counts", "mean_fitness", "hit_time", "final"):
                np.testing.assert_array_equal(getattr(there, name), getattr(here, name))
