"""Jobs whose cost must stay within a bound of a simpler job of our own."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

import rhs_fast as rhs

TITLE = "Scaling"


def test_meta_chain(compare):
    """Four times the types, and 20 pairs of stable points against 6, in at most 20× the time."""
    short, long = (rhs.SGA(rhs.nk(n, 3, rng=0), mutation=0.002, crossover=0.8) for n in (4, 6))
    ours, peer = (partial(rhs.meta_chain, G, workers=1) for G in (long, short))
    compare("`meta_chain` of an NK landscape", "ℓ = 6", ours, "ℓ = 4", peer, 1 / 20, check=None)


def test_a_large_table_on_dask(compare):
    distributed = pytest.importorskip("distributed")
    G = rhs.SGA(np.random.default_rng(0).random(2**21), mutation=0.01, crossover=0.7)

    def run(executor):
        options = {"replicates": 512, "by": "unitation", "record": 10, "rng": 0}
        return rhs.simulate(G, 200, 200, executor=executor, **options).counts

    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )
    with cluster, distributed.Client(cluster) as client, ThreadPoolExecutor(2) as threads:
        compare(
            "512 runs on two Dask workers, in at most 2 s more",
            "a table of 21 bits",
            partial(run, client.get_executor()),
            "two threads",
            partial(run, threads),
            lambda seconds: seconds / (seconds + 2),
            check=np.testing.assert_array_equal,
        )
