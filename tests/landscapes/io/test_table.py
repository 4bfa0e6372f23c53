"""Tables in memory, and what is particular to genotypes."""

import itertools
import pickle

import numpy as np
import pytest

import rhs_fast as rhs

from_table = rhs.Landscape.from_table
TABLE = {"g": ["11", "00", "01", "10"], "w": [4.0, 1.0, 2.0, 3.0]}


@pytest.mark.parametrize(
    "table",
    [
        TABLE,
        {name: np.array(column) for name, column in TABLE.items()},
        {"g": np.array(TABLE["g"], "S"), "w": ["4", "1", "2", "3"]},
        {"g": [11, 0, 1, 10], "fitness": [4, 1, 2, 3]},
        {"g": [(1, 1), (0, 0), (0, 1), (1, 0)], "w": TABLE["w"]},
        {"g": np.array([(1, 1), (0, 0), (0, 1), (1, 0)]), "w": TABLE["w"]},
        {"a": [True, False, False, True], "b": np.array([1.0, 0, 1, 0]), "w": [4, 1, 2, 3]},
        dict(zip(*TABLE.values(), strict=True)),
        {"w": range(1, 5)},
    ],
)
def test_dicts(table):
    landscape = pickle.loads(pickle.dumps(from_table(table)))
    assert (landscape.alphabets, landscape.values.tolist()) == (("01", "01"), [1, 2, 3, 4])


def test_data_frames():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame(TABLE)
    loci = pd.DataFrame({"a": [1, 0, 0, 1], "b": [1, 0, 1, 0], "w": TABLE["w"]})
    for table in (
        frame,
        frame.sort_values("w"),
        frame.convert_dtypes(),
        frame.astype({"g": "category"}),
        frame.set_index("g"),
        frame.set_index("g")["w"],
        frame.set_index("g").rename_axis(None),
        loci.set_index(["a", "b"]),
        loci.set_index(["a", "b"])["w"],
        pd.DataFrame(loci.to_numpy()),
    ):
        assert from_table(table).values.tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    "alphabets",
    [
        ("ACGT", "AC"),
        ("Aa", "Bb"),
        ("αβ", "*-A"),
        (("Ala", "Gly"), ("mut", "wt")),
        (("-1", "1"), ("-1", "1")),
        (tuple(map(str, range(12))), "01"),
    ],
)
def test_alphabets_are_sorted_and_text_round_trips(alphabets):
    rows = list(itertools.product(*alphabets))
    order = np.random.default_rng(0).permutation(len(rows))
    table = {f"site{k}": [rows[i][k] for i in order] for k in range(len(alphabets))}
    landscape = from_table({**table, "w": order + 0.5})
    assert landscape.alphabets == alphabets
    assert landscape.values.tolist() == [i + 0.5 for i in range(len(rows))]
    texts = [landscape.genotype(i) for i in order]
    assert [landscape.index(text) for text in texts] == order.tolist()
    assert from_table({"genotype": texts, "w": order + 0.5}).alphabets == alphabets


def test_a_slip_of_letter_case_is_no_new_allele():
    landscape = from_table({"g": ["AC", "ad", "CC", "CD", "AE", "DD"], "w": np.ones(6)}, missing=0)
    assert landscape.alphabets == ("ACD", "CDE")
    assert from_table({"ab": 1.0, "Ab": 2.0, "AB": 3.0}, missing=0).values.tolist() == [3, 2, 0, 1]


def test_whole_proteins_lose_their_constant_loci():
    texts = [f"{'M' * 100}{a}{'K' * 100}{b}" for a in "AC" for b in "DE"]
    landscape = from_table({"protein": texts, "w": [1.5, 0.5, 0.5, 2.5]})
    assert (landscape.length, landscape.n, landscape.peaks.tolist()) == (2, 4, [0, 3])
    assert (landscape.genotype(3), landscape.source.sites) == ("CE", ("101", "202"))
    assert list(map(landscape.index, texts)) == [0, 1, 2, 3]
    with pytest.raises(ValueError, match="loci"):
        landscape.index("A" + texts[0][1:])


@pytest.mark.parametrize("length", [40, 200, 2000])
def test_a_sparse_table_of_a_vast_space_is_refused(length):
    texts = ["A" * i + "C" + "A" * (length - i - 1) for i in range(length)]
    with pytest.raises(rhs.TooLargeError, match="fewer variable loci"):
        from_table({"protein": texts, "w": np.full(length, 0.5)}, missing=0)


def test_missing_is_final_and_transform_is_not_applied_to_it():
    table = {"genotype": ["00", "01", "11"], "w": [0, -np.inf, 0]}
    assert from_table(table, transform=np.exp, missing=-2).values.tolist() == [1, 0, -2, 1]
    with pytest.raises(ValueError, match="1 of the 4 .* absent .* such as 10.*--missing"):
        from_table(table, transform=np.exp)


def test_keywords_choose_and_order_the_columns():
    table = {"A": [0, 0, 1, 1], "B": [0, 1, 0, 1], "Growth rate": [1, 2, 3, 4], "sd": [0.5] * 4}
    for genotype in (["B", "A"], "b, a"):
        landscape = from_table(table, fitness="growth_rate", genotype=genotype)
        assert landscape.values.tolist() == [1, 3, 2, 4]


@pytest.mark.parametrize(
    ("table", "keywords", "message"),
    [
        (TABLE, {"fitness": "x"}, "no columns are called that; the columns are 'g', 'w'"),
        (TABLE, {"genotype": []}, "one or more"),
        (TABLE, {"genotype": "g", "fitness": "g"}, "both"),
        (TABLE, {"transform": "exp"}, "must be a function"),
        (TABLE, {"transform": np.sum}, "as many real numbers"),
        (TABLE, {"transform": lambda x: np.log(x - 2)}, "row 1 .*fitness of nan.*--transform"),
        (TABLE, {"missing": "least"}, "lowest"),
        (TABLE, {"where": "g"}, "must be a dict"),
        (TABLE, {"where": {"g": "x"}}, "no row has 'x'.*'11', '00'"),
        (TABLE, {"missing": np.nan}, "finite"),
        ({**TABLE, "w": [1.5, np.nan, 2, 3]}, {}, "no value, such as 00.*--missing"),
        ({**TABLE, "w": [1.5, 2, None, 3]}, {}, "no value, such as 01"),
        ({**TABLE, "w": [1.5, 2]}, {}, "2 rows, but 'g' has 4"),
        ({**TABLE, "w": 3}, {}, "one entry per row"),
        ({**TABLE, "h": ["AA", "CC", "AC", "CA"]}, {}, "genotype='g' .* or .*--genotype h"),
        (
            {"A-x": 1.0, "A-yy": 2.0, "B-x": 3.0, "B-yy.": 4.0, "C-x": 1.0, "C-yy": 1.0},
            {},
            "row 3 has 'yy.'",
        ),
        ({}, {}, "no rows"),
        ([1, 2], {}, "dict of columns"),
    ],
)
def test_errors(table, keywords, message):
    with pytest.raises(ValueError, match=message):
        from_table(table, **keywords)


def test_numbered_loci_that_were_moved():
    bits = rhs.onemax(11).digits(np.arange(2**11))
    columns = {f"pos{k + 1}": bits[:, k] for k in range(11)}

    def read(names, **keywords):
        table = {**{name: columns[name] for name in names}, "w": np.arange(2**11) + 0.5}
        return (from_table(table, **keywords).values - 0.5).tolist()

    assert read(sorted(columns)) == read(columns) == list(range(2**11))
    with pytest.raises(ValueError, match="not in the order"):
        read(reversed(columns))
    moved = ["pos2", "pos1", *list(columns)[2:]]
    with pytest.raises(ValueError, match="'pos2', 'pos1', .* not in the order .*--genotype"):
        read(moved)
    assert read(moved, genotype=list(columns)) == read(columns)
    assert read(moved, genotype=moved)[2**9] == 2**10


@pytest.mark.parametrize(
    "names",
    ["rs1042 rs334 rs7", "c1_10 c1_8 c1_9", "b2 b1 b0", "L10 A2 V39", "L10 L11 L9", "V41 V39 V40"],
)
def test_other_numbers_in_names_say_nothing_of_order(names):
    table = dict(zip(names.split(), rhs.onemax(3).digits(np.arange(8)).T, strict=True))
    assert from_table({**table, "w": np.arange(8) + 0.5}).values.argsort().tolist() == [*range(8)]


def test_more_alleles_than_a_byte_holds():
    for count in (257, 600):
        table = {"a": [f"x{i}" for i in range(count)], "b": ["y"] * count, "w": np.ones(count)}
        with pytest.raises(ValueError, match=f"{count} alleles"):
            from_table(table, genotype=["a", "b"])
