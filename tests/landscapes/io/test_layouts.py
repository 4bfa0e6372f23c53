"""What the field writes is read, and the advice of each refusal leads to the right landscape."""

import ast
import io
import json
import re
import shlex

import numpy as np
import pytest

import rhs_fast as rhs
from rhs_fast.cli import main

VALUES = [1, 0.5, 0.8, 1.2]


def read(text, **keywords):
    return rhs.read_landscape(io.StringIO(text), **keywords)


def table(header, *rows):
    return header + "\n" + "".join(f"{row},{x}\n" for row, x in zip(rows, VALUES, strict=True))


def in_two(heading, first, second, genotypes=("0,0", "0,1", "1,0", "1,1"), loci="a,b"):
    text = table(f"{loci},{heading},fitness", *(f"{g},{first}" for g in genotypes))
    return text + "".join(f"{g},{second},{i}.25\n" for i, g in enumerate(genotypes))


@pytest.mark.parametrize(
    "rows",
    [
        *(["WT", "V39I", "A12G", f'"A12G{mark}V39I"'] for mark in [*":;,+/_|- ", ", "]),
        ["", "v39i", "a12g", "V39I:A12G"],
        ["wild type", "A12A V39I", "A12G V39V", "A12G V39I"],
        ["p.=", "p.Val39Ile", "p.(Ala12Gly)", "p.[Ala12Gly;Val39Ile]"],
        ["_wt", "p.Val39Ile", "p.Ala12Gly", '"p.Ala12Gly, p.Val39Ile"'],
    ],
)
def test_lists_of_substitutions(rows):
    wells = [f"{row},{well}" for row, well in zip(rows, ["A1", "B2", "B1", "A2"], strict=True)]
    for text in (table("m,w", *rows), table("m,well,w", *wells), table("m,spot,w", *wells)):
        landscape = read(text)
        assert [landscape.values[landscape.index(g)] for g in ("AV", "AI", "GV", "GI")] == VALUES
        assert landscape.source.sites == ("A12", "V39")


@pytest.mark.parametrize(
    ("text", "keywords"),
    [
        (table("Genotype,Fitness", "WT", "B", "A", '"A, B"'), {}),
        (table("g,w", "WT", "gene10", "gene9", "gene10+gene9"), {}),
        (table("hgvs_nt,se,score", "c.=,.1", "c.9C>T,.1", "c.2A>G,.2", "c.[2A>G;9C>T],.1"), {}),
        (
            table(
                "mutant,seq2,n,DMS_score", "WT,MAKC,1", "C4D,MAKD,7", "A2G,MGKC,3", "A2G:C4D,MGKD,9"
            ),
            {},
        ),
        (table("name,a,b,w", "WT,0,0", "B,0,1", "A,1,0", "A+B,1,1"), {}),
        (table("x,a,b,w", "Mutant 1,0,0", "Mutant 2,0,1", "Mutant 3,1,0", "Mutant 4,1,1"), {}),
        (table("a,k,b,w", "0,0,0", "0,0,1", "1,0,0", "1,0,1"), {}),
        ("a,b,fitness,dead\n0,0,1,0\n0,1,0.5,1\n1,0,0.8,0\n1,1,1.2,0\n", {}),
        ('# from,"notes\n' + table("g,w", "00", "01", "10", "11") + '# a,"b\n', {}),
        ("fitness\n1\n0,5\n0,8\n1,2\n", {}),
        ("drug,0.0,1.0,10.0,11.0\nAMP,1,0.5,0.8,1.2\n", {}),
        ("Strain,Result\n" + table("mutant,w", "WT", "C2D", "A1G", "A1G:C2D"), {}),
        (table("residue,w", "Ala", "Gly", "Ser", "Val"), {}),
        ("drug,00,01,10,11\nAMP,1,0.5,0.8,1.2\n", {}),
        ("Rates\n\ngenotype;AA;AC;CA;CC\nn;4;5;6;7\nfitness;1;0,5;0,8;1,2\n", {}),
        (",WT,C2D,A1G,A1G:C2D\nw,1,0.5,0.8,1.2\n", {}),
        (",0,1,2,3\nr1,0.5,0.5,,1.2\nr2,1.5,0.5,0.8,1.2\n", {"fitness": ["r1", "r2"]}),
        ("g,r1,r2\n00,0.5,1.5\n01,NA,0.5\n10,0.8,0.8\n11,1.2,\n", {"average": True}),
        (in_two("dose", "0.50", "2"), {"where": {"Dose": 0.5}}),
    ],
)
def test_layouts(text, keywords):
    assert read(text, **keywords).values.tolist() == VALUES


def test_single_mutants_in_three_columns():
    text = "mt,pos,wt,w\nG,12,A,0.5\nV,12,A,0.7\nI,39,V,1.3\n"
    landscape = read(text, missing=0)
    assert landscape.alphabets == ("AGV", "IV")
    assert landscape.values.tolist() == [1.3, 0, 0, 0.5, 0, 0.7]


WHOLE = ("00", "01", "10", "11")
ASKED = {
    "medium": in_two("broth", "LB", "M9"),
    "dose": in_two("mg", 0, 10),
    "drug": in_two("drug", 0, 1),
    "a word of the heading": in_two("growth medium", 0, 1),
    "beside numbered loci": in_two("salt", 0, 1, loci="A42G,E104K"),
    "after the fitness": "a,b,fitness,salt\n"
    + "".join(f"{i >> 1 & 1},{i & 1},{x},{i >> 2}\n" for i, x in enumerate([*VALUES, 5, 6, 7, 8])),
    "text for the shell": in_two("-x $(y)", "it's; `z`", "other"),
    "long form": in_two("broth", "LB", "M9", WHOLE, "genotype"),
    "flag": table("a,b,dead,fitness", "0,0,0", "0,1,1", "1,0,0", "1,1,0"),
    "replicates": table("genotype,fitness", *WHOLE) + "00,0.5\n00,1.5\n",
    "across": ",0,1,2,3\ngrowth,1,0.5,0.8,1.2\nic50,0.1,2,0.3,4\n",
    "one heading twice": table("kmer,kmer,w", "AA,TT", "AT,AT", "TA,TA", "TT,AA"),
    "a comma in a heading": table('"a,1",b,dead,w', "0,0,0", "0,1,1", "1,0,0", "1,1,0"),
    "decimal commas": "growth\n1,0\n0,5\n0,8\n1,2\n",
    "several in turn": "g,env,w,sd\n"
    + "".join(in_two("e", "LB", "M9", WHOLE).splitlines(True)[1:]).replace("\n", ",0.5\n"),
}


@pytest.mark.parametrize("case", ASKED)
def test_the_first_advice_works_in_python_and_in_the_shell(case, tmp_path, capsys):
    (path := tmp_path / "table.csv").write_text(ASKED[case])
    keywords, words = {}, ["analyze", str(path), "--generations=0", "--patience=0", "--json"]
    for _ in range(4):
        try:
            landscape = rhs.read_landscape(path, **keywords)
            break
        except ValueError as error:
            name, value, shell = re.search(
                r"(\w+)=(\S.*?) \((--.*?)\)(?=[, ]|$)(?! *=)", str(error)
            ).groups()
            assert main(words) == 2
            assert shell in capsys.readouterr().err
        keywords[name], words = ast.literal_eval(value), words + shlex.split(shell)
    assert landscape.values.tolist() == VALUES
    assert keywords or case == "decimal commas"
    assert main(words) == 0
    report = json.loads(capsys.readouterr().out)["landscape"]
    assert (report["best_fitness"], report["source"]["text"]) == (1.2, str(landscape.source))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("m,w\nWT,1\n,1.1\nA1G,0.5\n,0.6\n", "line 3 has nothing.*merged cell"),
        ("m,w\nWT,1\nA,0.5\n,0.6\nB,2\nA+B,3\n", "line 4 has nothing.*merged cell"),
        ("m,w\nA1G,0.5\nV2I,0.8\nA1G:V2I,2\n,1.1\n", "line 5 has nothing.*summary"),
        ("m,w\nAncestor,1\nA,0.5\nB,0.8\nA+B,2\n", "line 2 has 'Ancestor'.*write WT"),
        ("m,w\nWT,1\nA,0.5\nB,0.8\nA+B,2\nNA,3\n", "line 6 has 'NA'"),
        ("genotype,w,n\n0,1.0±0.1,3\n1,2 ± 1,4\n", "as in fitness='w'"),
        ("genotype,w,n\n0,1/2,3\n1,1/8,4\n", "as in fitness='w'"),
        ("genotype,w,n\nA,dead,3\nC,dead,4\nG,0.5,5\n", "one of 'w', 'n'"),
        ("genotype,a,b\n0,0,0\n1,0,1\n2,1,0\n3,1,1\n", "unclear which column is the fitness"),
        ("genotype,w,w_sd\n0,n.d.,0.1\n1,dead,0.2\n", "as in fitness='w'"),
    ],
)
def test_no_option_lets_a_doubtful_cell_or_column_through(text, message):
    with pytest.raises(ValueError, match=message):
        read(text, average=True, missing="lowest")


def test_substitutions_after_many_rows_of_the_wild_type():
    landscape = read("m,w\n" + "WT,1\n" * 12000 + "A1G,0.5\nA1C,0.8\n")
    assert (landscape.alphabets, landscape.values.tolist()) == (("ACG",), [1, 0.8, 0.5])


def test_long_files_keep_accents_and_line_numbers_past_comments():
    rows = [f"{i:07b},{town},{i}.5\n" for town in ("Åre", "voilà") for i in range(128)]
    rows.insert(150, '# a "note, with ü\n')
    text = "".join(["genotype,town,w\n", *rows])
    for town in ("Åre", "voilà"):
        assert read(text, where={"town": town}).values.tolist() == [i + 0.5 for i in range(128)]
    assert read(text.replace("Åre", "Åre\u3000"), where={"town": "Åre"}).values[1] == 1.5
    with pytest.raises(ValueError, match="line 258 has 'é'"):
        read(text.replace("voilà,127.5", "voilà,é"), fitness="w")


def test_numbers_with_commas_and_no_heading():
    text = "0,5\n1,25\n2,5\n3,75\n"
    with pytest.raises(ValueError, match=r"one number or two: add the heading.*fitness='2'"):
        read(text)
    assert read(text, fitness="2").values.tolist() == [5, 25, 5, 75]


def test_a_heading_over_numbers_with_commas():
    text = "growth\n0,5\n1,25\n2,5\n3,75\n"
    with pytest.raises(ValueError, match="one number or two: give fitness='growth'"):
        read(text)
    for landscape in (read(text, fitness="growth"), read(text.replace("growth", "fitness"))):
        assert landscape.values.tolist() == [0.5, 1.25, 2.5, 3.75]


@pytest.mark.parametrize("row", ["", "11,\n", "11,NA\n", "11,nan\n", "11,#N/A\n"])
def test_a_filled_genotype_is_never_an_optimum(row):
    text = "genotype,w\n00,-0.1\n01,-0.7\n10,-0.3\n" + row
    for missing in (None, 0, -0.1):
        with pytest.raises(ValueError, match="such as 11.*--missing lowest.*below -0.1"):
            read(text, missing=missing)
    assert read(text, missing="lowest").values.tolist() == [-0.1, -0.7, -0.3, -0.7]
    with pytest.raises(ValueError, match="optima: add their values, or give a number below 1 "):
        read(text, missing="lowest", transform=np.ones_like)


def test_what_was_read_is_shown(tmp_path, capsys):
    (path := tmp_path / "t.csv").write_text("g,w\x1b\nAAC,1\nAAC,3\nAAD,4\nCAC,\nCAD,0.5\n")
    said = (
        r"genotypes from 'g' (sites 1, 3), fitness from 'w\x1b'; "
        "3 measured, 1 averaged, 1 filled with 0.5"
    )
    landscape = rhs.read_landscape(path, average=True, missing="lowest")
    assert repr(landscape) == f"Landscape(length=2, cardinality=2: {said})"
    assert landscape.values.tolist() == [2, 4, 0.5, 0.5]
    assert main(["analyze", str(path), "--average", "--missing=lowest", "--patience=0"]) == 0
    assert said in " ".join(capsys.readouterr().out.split())


def test_a_sparse_scan_is_told_so():
    text = "m,w\n" + "".join(f"A{i}G,{i}.5\n" for i in range(1, 13))
    with pytest.raises(ValueError, match="almost none of their space: 4,084 of the 4,096"):
        read(text)
    assert "almost none" in repr(read(text, missing=0))
