"""Pools of threads and processes, and the slices in which a run is made."""

import multiprocessing
import signal
import tempfile
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

import rhs_fast as rhs
from rhs_fast.simulation import driver
from support import Node

G = rhs.SGA([1, 0.5, 0.5, 1.2], mutation=0.05, crossover=0.8)


@pytest.fixture(scope="module")
def processes():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        yield pool


@pytest.fixture(params=["threads", "processes"])
def pool(request):
    with ThreadPoolExecutor(2) as threads:
        yield threads if request.param == "threads" else request.getfixturevalue("processes")


@pytest.mark.parametrize(
    "work",
    [
        lambda pool: rhs.simulate(G, 100, 10**12, replicates=8, record=None, executor=pool),
        lambda pool: rhs.Chain(G, 90, "iterative", executor=pool).stationary(),
    ],
    ids=["simulate", "products"],
)
def test_ctrl_c_frees_the_pool(pool, work, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    timer = threading.Timer(0.4, signal.raise_signal, (signal.SIGINT,))
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        work(pool)
    timer.join()
    assert pool.submit(abs, -1).result(timeout=60) == 1
    there = rhs.simulate(G, 9, 5, replicates=8, rng=0, executor=pool)
    np.testing.assert_array_equal(there.counts, rhs.simulate(G, 9, 5, replicates=8, rng=0).counts)


def test_a_deep_object_reaches_a_process(processes):
    fitness = None
    for _ in range(300):
        fitness = Node(fitness)
    H = rhs.SGA(rhs.Landscape.from_function(fitness, 40), mutation=0.01, crossover=0.7)
    there, here = (
        rhs.simulate(H, 9, 5, replicates=3, rng=0, executor=e) for e in (processes, None)
    )
    assert there.members == here.members


def cooling(t):
    return 3 / (1 + t)


@pytest.mark.parametrize(
    ("H", "r", "options"),
    [
        (G, 30, {"until": rhs.contains("11", 25)}),
        (G, lambda t: 5 + t % 7, {"method": "strings", "record": 3}),
        (G, 30, {"record": lambda c: c[0], "until": lambda c: c[..., 3] > 24}),
        (rhs.Heuristic.from_function(lambda p: p**2 / (p @ p), 3), 9, {}),
        (rhs.Annealing(rhs.onemax(5), "bit flips", cooling), 1, {}),
        (rhs.Annealing(rhs.onemax(30), "bit flips", cooling), 1, {"by": "unitation"}),
    ],
)
def test_neither_the_clock_nor_the_size_of_a_pool_decides_a_result(H, r, options, monkeypatch):
    def run(**where):
        run = rhs.simulate(H, r, 24, replicates=19, rng=1, **options, **where)
        return run.counts.tolist(), run.mean_fitness, run.members

    whole, rng = run(), np.random.default_rng(0)
    monkeypatch.setattr(driver, "time", SimpleNamespace(monotonic=lambda: 1e-7 * rng.random()))
    for seconds, threads in [(1e-9, 1), (1e-7, 3)]:
        monkeypatch.setattr(driver, "SLICE", seconds)
        with ThreadPoolExecutor(threads) as pool:
            np.testing.assert_equal(run(executor=pool), whole)
