"""Reading, tabulating and searching landscapes, beside pandas and NumPy."""

from functools import reduce

import numpy as np
import pytest

import rhs_fast as rhs

LENGTH = 20


def frame_of(length, size):
    """A whole landscape laid out as published ones are: the genotype twice, then its fitness."""
    pd = pytest.importorskip("pandas")
    symbols = np.array(list("01" if size == 2 else "ACDEFGHIKLMNPQRSTVWY"[:size]))
    loci = symbols[np.indices((size,) * length, np.uint8).reshape(length, -1).T.copy()]
    fitness = np.random.default_rng(0).random(len(loci)).round(9)
    columns = {f"pos{k + 1}": loci[:, k] for k in range(length)}
    return pd.DataFrame({"sequences": loci.view(f"U{length}")[:, 0], **columns, "fitness": fitness})


def pandas_table(frame):
    """Sorted alphabets, indices, and the checks for NaN, duplicates and absent genotypes."""
    text = "".join(frame["sequences"].tolist()).encode()
    index, n = np.zeros(len(frame), np.int64), 1
    for locus in np.frombuffer(text, np.uint8).reshape(len(frame), -1).T:
        seen = np.bincount(locus) > 0
        index *= seen.sum()
        index += (np.cumsum(seen) - 1).take(locus)
        n *= seen.sum()
    values = np.full(n, np.nan)
    values[index] = frame["fitness"].to_numpy()
    assert n == len(frame) and not np.isnan(values).any()
    return values


def check_and_compare(compare, job, ours, peer_name, peer):
    np.testing.assert_allclose(ours(), peer(), rtol=1e-12)
    compare(job, ours, peer_name, peer)


@pytest.mark.parametrize(("length", "size"), [(13, 2), (20, 2), (4, 17)])
def test_read(compare, tmp_path, length, size):
    pd = pytest.importorskip("pandas")
    path = tmp_path / "landscape.csv"
    frame_of(length, size).to_csv(path, index=False)
    types = {"sequences": object, "fitness": float}
    check_and_compare(
        compare,
        f"`read_landscape`, {size}^{length} rows",
        lambda: rhs.read_landscape(path).values,
        "pandas",
        lambda: pandas_table(pd.read_csv(path, usecols=list(types), dtype=types, na_filter=False)),
    )


def test_read_a_column_per_locus(compare, tmp_path):
    pd = pytest.importorskip("pandas")
    path = tmp_path / "landscape.csv"
    frame_of(16, 2).drop(columns="sequences").to_csv(path, index=False)

    def peer():
        frame = pd.read_csv(path, na_filter=False)
        fitness = frame.pop("fitness").to_numpy()
        values = np.full(len(frame), np.nan)
        values[frame.to_numpy() @ 2 ** np.arange(16)[::-1]] = fitness
        return values

    job = "`read_landscape`, 2^16 rows, a column per locus"
    check_and_compare(compare, job, lambda: rhs.read_landscape(path).values, "pandas", peer)


def test_from_table(compare):
    frame = frame_of(16, 2)
    check_and_compare(
        compare,
        "`Landscape.from_table`, 2^16 rows",
        lambda: rhs.Landscape.from_table(frame).values,
        "pandas",
        lambda: pandas_table(frame),
    )


def by_ones(values):
    return lambda: np.asarray(values, float)[np.bitwise_count(np.arange(2**LENGTH))]


def numpy_nk():
    model, total = rhs.nk(LENGTH, 4, rng=0), np.zeros((2,) * LENGTH)
    for table, loci in zip(model.tables, model.neighbors, strict=True):
        shape = [2 if locus in loci else 1 for locus in range(LENGTH)]
        total += table.reshape((2,) * 5).transpose(np.argsort(loci)).reshape(shape)
    return total.ravel() / LENGTH


ONES = np.arange(LENGTH + 1)
TABLES = {
    "onemax(20)": (lambda: rhs.onemax(20), lambda: np.bitwise_count(np.arange(2**20)) * 1.0),
    "unitation(21 values)": (lambda: rhs.unitation(ONES**0.5), by_ones(ONES**0.5)),
    "needle(20, 3)": (lambda: rhs.needle(20, 3), by_ones([1] * 20 + [3])),
    "jump(20, 3)": (lambda: rhs.jump(20, 3), by_ones([*range(3, 21), 2, 1, 23])),
    "trap(20)": (lambda: rhs.trap(20), by_ones([*range(19, -1, -1), 20])),
    "leading_ones(20)": (
        lambda: rhs.leading_ones(20),
        lambda: 20.0 - np.frexp(np.arange(2.0**20)[::-1])[1],
    ),
    "royal_road(5, 4)": (
        lambda: rhs.royal_road(5, 4),
        lambda: reduce(np.add.outer, [np.eye(16)[-1]] * 5).ravel(),
    ),
    "nk(20, 4)": (lambda: rhs.nk(20, 4, rng=0), numpy_nk),
}


@pytest.mark.parametrize("name", TABLES)
def test_tabulate(compare, name):
    build, peer = TABLES[name]
    check_and_compare(compare, f"`{name}.values`", lambda: build().values, "NumPy", peer)


@pytest.mark.parametrize(("length", "size"), [(18, 2), (11, 3)])
def test_from_function(compare, length, size):
    weights = np.arange(length)
    check_and_compare(
        compare,
        f"`Landscape.from_function`, {size}^{length} values",
        lambda: rhs.Landscape.from_function(lambda x: x @ weights, length, size).values,
        "NumPy",
        lambda: np.indices((size,) * length).reshape(length, -1).T @ weights * 1.0,
    )


def numpy_peaks(table):
    peak = np.ones(table.shape, bool)
    for axis in range(table.ndim):
        if table.shape[axis] == 2:
            peak &= table >= np.flip(table, axis)
        else:
            peak &= table == table.max(axis, keepdims=True)
    return np.flatnonzero(peak)


def uncached(landscape, name):
    def call():
        for key in (name, "bounds"):
            vars(landscape).pop(key, None)
        return getattr(landscape, name)

    return call


@pytest.mark.parametrize(("length", "size"), [(13, 2), (20, 2), (4, 20), (11, 3)])
def test_peaks(compare, length, size):
    table = np.random.default_rng(0).random((size,) * length)
    ours = uncached(rhs.Landscape(table), "peaks")
    job = f"`.peaks`, {size}^{length} values"
    check_and_compare(compare, job, ours, "NumPy", lambda: numpy_peaks(table))


def test_optima(compare):
    values = np.random.default_rng(0).random(2**LENGTH)
    ours, job = uncached(rhs.Landscape(values), "optima"), "`.optima`, 2^20 values"
    check_and_compare(compare, job, ours, "NumPy", lambda: np.flatnonzero(values == values.max()))
