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


@pytest.mark.parametrize("blocks", [10, 200])
def test_royal_road_quotient(compare, blocks):
    G = rhs.SGA(rhs.royal_road(blocks, 6), mutation=0.001, crossover=0)

    def ours():
        return rhs.quotient(G, "fitness", approximate=True).matrix()

    def theirs():
        lose = 1 - 0.999**6
        return peer.count_mutation(blocks, lose / 63, lose).T * np.arange(blocks + 1)

    np.testing.assert_allclose(ours(), theirs(), rtol=1e-9, atol=1e-280)
    compare(f"`quotient` of the {6 * blocks}-bit royal road, and its matrix", ours, "SciPy", theirs)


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
    compare(
        f"G of a `Quotient` by unitation, {name} crossover, ℓ = {length}",
        lambda: Q(p),
        "NumPy",
        theirs,
    )


@pytest.mark.parametrize("shape", [(16,), (4096,), (2**20,), (4096, 256)])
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


@pytest.mark.parametrize("bits", [4, 12, 20])
def test_lift(compare, bits):
    labels = np.bitwise_count(np.arange(2**bits)).astype(np.int64)
    partition, sizes, y = rhs.Partition(labels), np.bincount(labels), np.arange(bits + 1.0)
    job = f"`Partition.lift`, 2^{bits}"
    compare(job, lambda: partition.lift(y), "NumPy", lambda: (y / sizes)[labels])


@pytest.mark.parametrize(("n", "kind"), [(27, int), (3**7, int), (3**12, int), (3**12, np.float32)])
def test_partition(compare, n, kind):
    labels = (3 * np.random.default_rng(0).integers(20, size=n)).astype(kind)

    def ours():
        partition = rhs.Partition(labels)
        return partition.classes, partition.sizes

    def theirs():
        return np.unique(labels, return_inverse=True, return_counts=True)[1:]

    np.testing.assert_array_equal(np.concatenate(ours()), np.concatenate(theirs()))
    job = f"`Partition` of {n:,} {kind.__name__} labels, with its sizes"
    compare(job, ours, "NumPy", theirs)


@pytest.mark.parametrize("rows", [1, 10_000])
def test_classify(compare, rows):
    partition = rhs.quotient(onemax_sga(101), "unitation").partition
    digits = np.random.default_rng(0).integers(2, size=(rows, 101), dtype=np.uint8)
    np.testing.assert_array_equal(partition.classify(digits), digits.sum(axis=1))
    job = f"`Partition.classify`, {rows:,} string(s) of 101 bits"
    compare(job, lambda: partition.classify(digits), "NumPy", lambda: digits.sum(axis=1))


def test_class_of(compare):
    partition, index = rhs.quotient(onemax_sga(101), "unitation").partition, 3**60

    def theirs():
        return np.count_nonzero(np.unpackbits(np.frombuffer(index.to_bytes(13), np.uint8)))

    assert partition.class_of(index) == theirs()
    compare("`Partition.class_of`, 101 bits", lambda: partition.class_of(index), "NumPy", theirs)


def test_compatibility(compare):
    labels = np.arange(2**11) >> 8
    G = rhs.SGA(labels + 1.0, mutation=np.linspace(0.01, 0.1, 11), crossover=0)

    def theirs():
        A = peer.kronecker(np.linspace(0.01, 0.1, 11))
        lumped = (np.arange(8)[:, None] == labels) @ A * (labels + 1.0)
        return np.allclose(lumped, lumped[:, labels << 8], rtol=1e-11, atol=0)

    assert theirs() and rhs.quotient(G, labels).compatible.proved
    compare(
        "`quotient` by labels, with its proof, ℓ = 11",
        lambda: rhs.quotient(G, labels),
        "NumPy",
        theirs,
    )


@pytest.mark.parametrize("blocks", [2, 4])
def test_verdicts_and_refinement(compare, blocks):
    f = rhs.royal_road(blocks, 4)
    G, rng = rhs.SGA(f, mutation=0.01, crossover=0), np.random.default_rng(0)

    def verdicts():
        return rhs.compatibility(G, "fitness")

    def coarsest():
        return rhs.coarsest_partition(G, "fitness")

    assert (bool(verdicts()), bool(verdicts().invariant)) == peer.verdicts(f.values, 0.01)
    assert len(coarsest()) == peer.coarsest(f.values, 0.01, rng).max() + 1
    road = f"royal road of {4 * blocks} bits"
    compare(f"`compatibility`, {road}", verdicts, "NumPy", lambda: peer.verdicts(f.values, 0.01))
    job = f"`coarsest_partition`, {road}"
    compare(job, coarsest, "NumPy", lambda: peer.coarsest(f.values, 0.01, rng))


def test_verdicts_on_long_strings(report):
    G = rhs.SGA(rhs.royal_road(250, 4), mutation=0.01, crossover=0)
    report("`compatibility`, royal road of 1000 bits", lambda: rhs.compatibility(G, "fitness"))


@pytest.mark.parametrize("length", [14, 18])
def test_refusal(compare, length):
    f, rate = rhs.leading_ones(length), 1 / length
    G = rhs.EvolutionStrategy(f, offspring=2, mutation=rate, plus=False)

    def ours():
        with pytest.raises(ValueError, match="not compatible"):
            rhs.quotient(G, "fitness")

    def theirs():
        return peer.best_of_two_verdicts(f.values, rate)

    assert theirs() == (False, False)
    job = f"`quotient` refusing the (1,2) strategy on leading ones, ℓ = {length}"
    compare(job, ours, "NumPy, from three rows", theirs)
