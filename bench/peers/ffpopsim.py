"""FFPopSim, which needs an environment of its own (Python 3.11, numpy<2, ffpopsim==3.1.2).

`FFPOPSIM_PYTHON` names that environment's interpreter. It runs this file, which answers each line
of input with the seconds per generation.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
import time

import numpy as np


@contextlib.contextmanager
def ffpopsim(fitness, p, mutation, crossover, uniform=False):
    """Yields one generation without mutation, where it is exact, and a function that times it.

    Crossover is one-point, or uniform, which is FFPopSim's default.
    """
    import pytest

    if "FFPOPSIM_PYTHON" not in os.environ:
        pytest.skip("FFPopSim: set FFPOPSIM_PYTHON")
    with tempfile.TemporaryDirectory() as folder:
        settings = {"mutation": mutation, "crossover": crossover, "uniform": uniform}
        np.savez(f"{folder}/job.npz", fitness=fitness, p=p, **settings)
        command = [os.environ["FFPOPSIM_PYTHON"], "-I", __file__, folder]
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as peer:

            def seconds():
                print(file=peer.stdin, flush=True)
                return float(peer.stdout.readline())

            assert peer.stdout.readline() == "ready\n"
            yield np.load(f"{folder}/result.npy"), seconds


def serve(folder):
    import FFPopSim

    job = np.load(f"{folder}/job.npz")
    strings = np.arange(len(job["p"]))
    length = len(strings).bit_length() - 1
    population = FFPopSim.haploid_lowd(length)
    population.set_genotypes(strings, job["p"] * 1e9)
    population.set_fitness_function(strings, np.log(job["fitness"]))
    population.outcrossing_rate = float(job["crossover"])
    if not job["uniform"]:
        population.set_recombination_rates((1 - 1e-14) / (length - 1), FFPopSim.SINGLE_CROSSOVER)
        assert population.recombination_model == FFPopSim.SINGLE_CROSSOVER
    start = time.perf_counter()
    population.evolve_deterministic()
    calls = 1 + int(0.02 / (time.perf_counter() - start))
    np.save(f"{folder}/result.npy", population.get_genotype_frequencies())
    population.set_mutation_rates(float(job["mutation"]))
    print("ready", flush=True)
    for _ in sys.stdin:
        start = time.perf_counter()
        for _ in range(calls):
            population.evolve_deterministic()
        print((time.perf_counter() - start) / calls, flush=True)


if __name__ == "__main__":
    serve(sys.argv[1])
