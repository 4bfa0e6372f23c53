"""Replicates and a parameter sweep on a Dask cluster, with the same numbers as in one process.

How long does a GA need to finish a small royal road, as its mutation rate varies?
"""

from functools import partial

import numpy as np
from distributed import Client, LocalCluster

import rhs_fast as rhs

RATES = [0.002, 0.005, 0.01, 0.02]


def hit_times(rate, **where):
    """When each of 200 runs first held the optimum."""
    G = rhs.SGA(rhs.royal_road(6, 4), mutation=rate, crossover=0.7, selection=rhs.Tournament(2))
    run = rhs.simulate(G, 100, 10**6, until="optimum", record=None, replicates=200, rng=1, **where)
    return run.hit_time


def main():
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    with cluster, Client(cluster) as client:
        # Share out the replicates of one job, or make each point of a sweep a task.
        shared = hit_times(RATES[0], executor=client.get_executor())
        sweep = client.gather(client.map(partial(hit_times, workers=1), RATES))

    here = [hit_times(rate) for rate in RATES]
    for rate, times in zip(RATES, sweep, strict=True):
        print(f"mutation {rate:<6} median {np.median(times):5.0f} generations")
    same = np.array_equal(shared, here[0]) and np.array_equal(sweep, here)
    print("the same as in one process:", same)


if __name__ == "__main__":
    main()
