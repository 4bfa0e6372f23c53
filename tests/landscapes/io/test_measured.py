"""Published landscapes, read as their publishers saved them."""

import numpy as np
import pytest

import rhs_fast as rhs
from support import assert_relative, measured_landscape


def read(name, **keywords):
    return rhs.read_landscape(measured_landscape(name), **keywords)


def best(landscape):
    return [landscape.genotype(i) for i in landscape.optima]


def test_tem_needs_its_fitness_column_chosen():
    with pytest.raises(ValueError, match="unclear.* one of 'MIC', 'log_MIC', as in fitness="):
        read("tem_mic.csv")
    for column in ("MIC", "log_MIC"):
        landscape = read("tem_mic.csv", fitness=column)
        assert landscape.cardinality == (2,) * 5
        assert best(landscape) == ["11111"]


def test_poelwijk():
    landscape = read("Poelwijk2019.csv")
    assert landscape.cardinality == (2,) * 13
    assert best(landscape) == ["1011100101100"]
    assert len(landscape.peaks) == 75
    by_locus = read("Poelwijk2019.csv", genotype=[f"pos{i}" for i in range(1, 14)])
    assert np.array_equal(by_locus.values, landscape.values)


def test_lite():
    with pytest.raises(ValueError, match="118 of the 8,000 .* absent.*missing="):
        read("Lite2020_ParD3.csv")
    landscape = read("Lite2020_ParD3.csv", missing=0)
    assert landscape.alphabets == ("ACDEFGHIKLMNPQRSTVWY",) * 3
    assert best(landscape) == ["DWE"]
    assert np.count_nonzero(landscape.values < 0) == 634
    assert landscape.values[landscape.index("NAN")] == 0.310046355
    assert landscape.values[landscape.index("INF")] == 0.397796192


def test_domingo():
    landscape = read("Domingo2018.csv", transform=np.exp, missing=0)
    assert landscape.cardinality == (2, 3, 3, 2, 2, 2, 3, 2, 3, 2)
    assert np.count_nonzero(landscape.values) == 4176
    assert landscape.values[landscape.index("GUGCACCAAC")] == 1


def test_lambda_phage():
    landscape = read("sr_LibA_vGen_LamB_avg.csv", transform=np.exp)
    assert landscape.alphabets == ("01",) * 9
    assert landscape.values[1] == pytest.approx(np.exp(-4.013177913729741), rel=1e-15)


def test_one_row_in_index_order():
    landscape = read("ogbunugafor_drugless.csv")
    assert landscape.length == 4
    assert landscape.values[[0, 3, 15]].tolist() == [1.398, 0, 1.25]


@pytest.mark.parametrize("name", ["Poelwijk2019.csv", "Lite2020_ParD3.csv", "Domingo2018.csv"])
def test_data_frames_agree_whatever_their_columns_are_called(name):
    pd = pytest.importorskip("pandas")
    frame = pd.read_csv(measured_landscape(name))
    expected = read(name, missing=0)
    renamed = frame.rename(columns={"sequences": "variant", "fitness": "score"})
    for table in (frame, renamed, renamed.drop(columns="variant")):
        landscape = rhs.Landscape.from_table(table, missing=0)
        assert landscape.alphabets == expected.alphabets
        assert_relative(landscape.values, expected.values, 1e-12)  # pandas may round otherwise


@pytest.mark.parametrize(
    ("name", "keywords", "genotype", "value", "counts"),
    [
        ("Bridgham2009.csv", {"missing": 0}, "1110", 135.7, (9, 7)),
        (
            "Skwara2023_pyoverdine.csv",
            {"average": True, "missing": 0},
            "00000010",
            0.467296,
            (225, 31),
        ),
        ("mochi_aa.txt", {"missing": "lowest"}, "TVSLGSIN", 0.09859808, (20, 620)),
        ("Antibiotics_2006.xlsx", {"fitness": "R1", "missing": 0}, "+++++", 4100, (31, 1)),
        ("Antibiotics_2006.xlsx", {"average": True, "missing": 0}, "+++++", 4100, (31, 1)),
        ("seascape_lib_09252023.csv", {"fitness": "g_drugless"}, "0000", 1.362752, (16, 0)),
        ("mpsa_data.csv.gz", {"fitness": "y", "missing": "lowest"}, "CGGGUAACC", 2.29946, None),
    ],
)
def test_other_published_layouts(name, keywords, genotype, value, counts):
    if name.endswith(".xlsx"):
        pytest.importorskip("openpyxl")
    landscape = read(f"../files/published/{name}", **keywords)
    assert landscape.bounds[1] == pytest.approx(value, abs=5e-6)
    assert landscape.index(genotype) in landscape.optima
    assert counts in (None, (landscape.source.measured, landscape.source.filled))


def test_a_scan_of_single_mutants_is_told_what_it_covers():
    with pytest.raises(rhs.TooLargeError, match="1,045 rows .* almost none .* 55 variable sites"):
        read("../files/published/gb1_single.csv")
