"""Partitions, verdicts and quotients beside NumPy and SciPy."""

import numpy as np
import pytest
from scipy.stats import binom

import rhs_fast as rhs
from peers import searches as peer


def onemax_sga(length, crossover=0):
    return rhs.SGA(rhs.onemax(length), mutation=1 / length, crossover=crossover)


@pytest.mark.parametrize("length", [37, 1000])
def test_unitation_quotient(compare, length):
    def ours():
        return rhs.quotient(onemax_sga(length), "unitation").matrix()

    def theirs():
        return peer.count_mutation(length, 1 / length, 1 / length).T * np.arange(length + 1)

    np.testing.assert_allclose(ours(), theirs(), rtol=1e-9, atol=1e-280)
    compare(f"`quotient` by unitation and its matrix, ℓ = {length}", ours, "SciPy", theirs)


def test_royal_road_quotient(report):
    G = rhs.SGA(rhs.royal_road(10, 6), mutation=0.001, crossover=0)
    rhs.quotient(G, "fitness", approximate=True)
    report(
        "`quotient` of the 60-bit royal road", lambda: rhs.quotient(G, "fitness", approximate=True)
    )


@pytest.mark.parametrize("length", [73, 1000])
@pytest.mark.parametrize("name", ["no", "uniform", "gene-pool"])
def test_quotient_step(compare, length, name):
    crossover = {"no": 0, "uniform": rhs.Uniform(1), "gene-pool": rhs.GenePool(1)}[name]
    Q = rhs.quotient(onemax_sga(length, crossover), "unitation")
    p, ones = Q.uniform, np.arange(length + 1)
    A = np.ascontiguousarray(peer.count_mutation(length, 1 / length, 1 / length).T * ones)

    def theirs():
        x = A @ p
        x /= x.sum()
        if name == "gene-pool":
            return binom.pmf(ones, length, x @ ones / length)
        return peer.uniform_crossover(x) if name == "uniform" else x

    np.testing.assert_allclose(Q(p), theirs(), rtol=1e-9, atol=1e-280)
    compare(f"G of that quotient, {name} crossover, ℓ = {length}", lambda: Q(p), "NumPy", theirs)


@pytest.mark.parametrize("shape", [(2**20,), (4096, 256)])
def test_project_and_lift(compare, shape):
    labels = np.bitwise_count(np.arange(shape[-1])).astype(np.int64)
    partition, sizes = rhs.Partition(labels), np.bincount(labels)
    x = np.random.default_rng(0).random(shape)
    xi = (labels[:, None] == partition.labels).astype(float) if x.ndim > 1 else None

    def project():
        return np.bincount(labels, x) if xi is None else x @ xi

    y = project()
    np.testing.assert_allclose(partition.project(x), y, rtol=1e-12)
    compare(f"`Partition.project`, {shape}", lambda: partition.project(x), "NumPy", project)
    assert np.allclose(partition.lift(y), (y / sizes).take(labels, axis=-1), rtol=1e-14)


def test_lift(compare):
    labels = np.bitwise_count(np.arange(2**20)).astype(np.int64)
    partition, sizes, y = rhs.Partition(labels), np.bincount(labels), np.arange(21.0)
    compare(
        "`Partition.lift`, 2^20", lambda: partition.lift(y), "NumPy", lambda: (y / sizes)[labels]
    )


def test_compatibility(compare):
    labels = np.arange(2**11) >> 8
    G = rhs.SGA(labels + 1.0, mutation=np.linspace(0.01, 0.1, 11), crossover=0)

    def theirs():
        A = np.ones((1, 1))
        for rate in np.linspace(0.01, 0.1, 11):
            A = np.kron(A, [[1 - rate, rate], [rate, 1 - rate]])
        lumped = (np.arange(8)[:, None] == labels) @ A * (labels + 1.0)
        return np.allclose(lumped, lumped[:, labels << 8], rtol=1e-11, atol=0)

    assert theirs() and rhs.quotient(G, labels).compatible.proved
    compare(
        "`quotient` by labels, with its proof, ℓ = 11",
        lambda: rhs.quotient(G, labels),
        "NumPy",
        theirs,
    )


@pytest.mark.parametrize("blocks", [4, 250])
def test_all_verdicts(report, blocks):
    G = rhs.SGA(rhs.royal_road(blocks, 4), mutation=0.01, crossover=0)
    report(
        f"`compatibility`, royal road of {4 * blocks} bits", lambda: rhs.compatibility(G, "fitness")
    )


def test_coarsest_partition(report):
    G = rhs.SGA(rhs.royal_road(4, 4), mutation=0.01, crossover=0)
    report(
        "`coarsest_partition`, royal road of 16 bits",
        lambda: rhs.coarsest_partition(G, "fitness"),
        lambda partition: f"{len(partition)} classes",
    )
