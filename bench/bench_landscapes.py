"""Reading, tabulating and searching landscapes, beside pandas and NumPy."""

import math
from functools import reduce

import numpy as np
import pytest

import rhs_fast as rhs

LENGTH = 20
MIXED = (2, 3, 20, 4, 2, 3, 5)


def shape(sizes):
    return f"{sizes[0]}^{len(sizes)}" if len(set(sizes)) == 1 else "·".join(map(str, sizes))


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


@pytest.mark.parametrize(
    ("length", "size", "long"), [(3, 2, 0), (13, 2, 0), (20, 2, 0), (4, 17, 0), (9, 3, 1)]
)
def test_read(compare, tmp_path, length, size, long):
    pd = pytest.importorskip("pandas")
    path, frame = tmp_path / "landscape.csv", frame_of(length, size)
    frame.assign(fitness=frame.fitness + math.pi * long).to_csv(path, index=False)
    types = {"sequences": object, "fitness": float}
    check_and_compare(
        compare,
        f"`read_landscape`, {size}^{length} rows" + ", numbers of 17 digits" * long,
        lambda: rhs.read_landscape(path).values,
        "pandas",
        lambda: pandas_table(pd.read_csv(path, usecols=list(types), dtype=types, na_filter=False)),
    )


def test_read_named_alleles(compare, tmp_path):
    pd = pytest.importorskip("pandas")
    path, frame = tmp_path / "landscape.csv", frame_of(3, 20).drop(columns="sequences")
    frame.assign(**{name: frame[name] + "la" for name in frame.columns[:3]}).to_csv(
        path, index=False
    )

    def peer():
        frame, values = pd.read_csv(path, na_filter=False), np.full((20,) * 3, np.nan)
        codes = [pd.factorize(frame[name], sort=True)[0] for name in frame.columns[:3]]
        values[*codes] = frame["fitness"]
        return values.ravel()

    job = "`read_landscape`, 20^3 rows, alleles of three letters"
    check_and_compare(compare, job, lambda: rhs.read_landscape(path).values, "pandas", peer)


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


@pytest.mark.parametrize(("length", "size"), [(3, 2), (9, 3), (16, 2)])
def test_from_table(compare, length, size):
    frame = frame_of(length, size)
    check_and_compare(
        compare,
        f"`Landscape.from_table`, {size}^{length} rows",
        lambda: rhs.Landscape.from_table(frame).values,
        "pandas",
        lambda: pandas_table(frame),
    )


@pytest.mark.parametrize(("length", "dtype"), [(3, "float64"), (20, "float64"), (17, "float32")])
def test_landscape(compare, length, dtype):
    values = np.random.default_rng(0).random(2**length).astype(dtype)

    def peer():
        table = np.array(values, float)
        assert np.isfinite(table).all()
        return table

    job = f"`Landscape`, 2^{length} values of {dtype}"
    check_and_compare(compare, job, lambda: rhs.Landscape(values).values, "NumPy", peer)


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
    "onemax(3)": (lambda: rhs.onemax(3), lambda: np.bitwise_count(np.arange(8)) * 1.0),
    "nk(20, 4)": (lambda: rhs.nk(20, 4, rng=0), numpy_nk),
}


@pytest.mark.parametrize("name", TABLES)
def test_tabulate(compare, name):
    build, peer = TABLES[name]
    check_and_compare(compare, f"`{name}.values`", lambda: build().values, "NumPy", peer)


@pytest.mark.parametrize(
    ("length", "size", "job"),
    [(3, 2, "x @ w"), (18, 2, "x @ w"), (11, 3, "x @ w"), (11, 3, "x.sum(axis=1)")],
)
def test_from_function(compare, length, size, job):
    weights = np.arange(length)
    f = (lambda x: x @ weights) if "@" in job else (lambda x: x.sum(axis=1))
    check_and_compare(
        compare,
        f"`Landscape.from_function`, {size}^{length} values of {job}",
        lambda: rhs.Landscape.from_function(f, length, size).values,
        "NumPy",
        lambda: f(np.indices((size,) * length).reshape(length, -1).T) * 1.0,
    )


def strings_of(sizes, rows):
    """A random landscape, and the indices of some of its strings."""
    rng = np.random.default_rng(0)
    return rhs.Landscape(rng.random(sizes)), rng.integers(math.prod(sizes), size=rows)


BATCHES = [((2,) * 3, 4), ((2,) * 19, 10_000), (MIXED, 100_000)]


@pytest.mark.parametrize(("sizes", "rows"), BATCHES)
def test_digits(compare, sizes, rows):
    landscape, i = strings_of(sizes, rows)

    def bits():
        return np.unpackbits(i.astype(">u4").view(np.uint8)).reshape(-1, 32)[:, -len(sizes) :]

    peer = bits if landscape.is_binary else lambda: np.unravel_index(i, sizes)
    assert np.array_equal(landscape.digits(i), peer() if peer is bits else np.transpose(peer()))
    job = f"`Landscape.digits`, {rows:,} of {shape(sizes)} strings"
    compare(job, lambda: landscape.digits(i), "NumPy", peer)


@pytest.mark.parametrize(
    ("sizes", "rows", "dtype"),
    [*((*each, "uint8") for each in BATCHES), ((3,) * 11, 10_000, "int64")],
)
def test_indices_and_evaluate(compare, sizes, rows, dtype):
    landscape, i = strings_of(sizes, rows)
    x, strides = landscape.digits(i).astype(dtype), landscape.n // np.cumprod(sizes)
    table, size = landscape.values, f"{rows:,} of {shape(sizes)} strings, {dtype}"
    for name, ours, peer in (
        ("indices", lambda: landscape.indices(x), lambda: x @ strides),
        ("evaluate", lambda: landscape.evaluate(x), lambda: table[x @ strides]),
    ):
        check_and_compare(compare, f"`Landscape.{name}`, {size}", ours, "NumPy", peer)


FORMULAS = {
    "onemax(61)": (rhs.onemax(61), lambda _, x: np.einsum("ij->i", x, dtype=int)),
    "leading_ones(61)": (rhs.leading_ones(61), lambda _, x: np.where(x.all(1), 61, x.argmin(1))),
    "royal_road(10, 6)": (rhs.royal_road(10, 6), lambda _, x: x.reshape(-1, 10, 6).all(2).sum(1)),
    "nk(61, 3)": (
        rhs.nk(61, 3, rng=0),
        lambda nk, x: nk.tables[np.arange(61), x[:, nk.neighbors] @ [8, 4, 2, 1]].mean(axis=1),
    ),
}


@pytest.mark.parametrize("name", FORMULAS)
def test_evaluate_a_formula(compare, name):
    landscape, peer = FORMULAS[name]
    x = (np.random.default_rng(0).random((1000, landscape.length)) < 0.8).astype(np.uint8)
    job = f"`{name}.evaluate`, 1,000 strings"
    check_and_compare(
        compare, job, lambda: landscape.evaluate(x), "NumPy", lambda: peer(landscape, x)
    )


@pytest.mark.parametrize("sizes", [(2,) * 19, (3,) * 11, MIXED], ids=shape)
def test_text(compare, sizes):
    landscape, (i,) = strings_of(sizes, 1)
    i, text, alphabets = int(i), landscape.genotype(i), landscape.alphabets
    codes = [{symbol: digit for digit, symbol in enumerate(each)} for each in alphabets]

    def index():
        total = 0
        for symbol, code in zip(text, codes, strict=False):
            total = total * len(code) + code[symbol]
        return total

    def genotype():
        rest, text = i, ""
        for alphabet in reversed(alphabets):
            rest, digit = divmod(rest, len(alphabet))
            text = alphabet[digit] + text
        return text

    for name, ours, peer in (
        (
            "index",
            lambda: landscape.index(text),
            index if sizes is MIXED else lambda: int(text, sizes[0]),
        ),
        (
            "genotype",
            lambda: landscape.genotype(i),
            (lambda: f"{i:019b}") if landscape.is_binary else genotype,
        ),
    ):
        assert ours() == peer()
        compare(f"`Landscape.{name}`, one of {shape(sizes)} strings", ours, "Python", peer)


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


@pytest.mark.parametrize(
    ("sizes", "flat"),
    [
        *(
            (sizes, False)
            for sizes in [(2,) * 3, (2,) * 13, (2,) * 20, (20,) * 4, (3,) * 11, MIXED]
        ),
        *((sizes, True) for sizes in [(2,) * 17, (20,) * 4]),
    ],
)
def test_peaks(compare, sizes, flat):
    table = np.random.default_rng(0).random(sizes)
    table = table * (table > 0.999) if flat else table
    ours = uncached(rhs.Landscape(table), "peaks")
    job = f"`Landscape.peaks`, {shape(sizes)} values" + ", mostly 0" * flat
    check_and_compare(compare, job, ours, "NumPy", lambda: numpy_peaks(table))


@pytest.mark.parametrize("length", [3, 17, 20])
def test_optima(compare, length):
    values = np.random.default_rng(0).random(2**length)
    ours, job = uncached(rhs.Landscape(values), "optima"), f"`Landscape.optima`, 2^{length} values"
    check_and_compare(compare, job, ours, "NumPy", lambda: np.flatnonzero(values == values.max()))
