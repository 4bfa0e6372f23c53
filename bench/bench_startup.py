"""What a new process costs: importing the package, and the whole `rhs analyze` command."""

import itertools
import json
import os
from pathlib import Path

import numpy as np
import pytest

from support import run_python

PATHS = [str(Path(__file__).parent), *filter(None, [os.environ.get("PYTHONPATH")])]
ENVIRONMENT = {
    "PYTHONPATH": os.pathsep.join(PATHS),
    "PYTHONDONTWRITEBYTECODE": "",  # both sides run from cached bytecode, as installed packages do
    "OPENBLAS_NUM_THREADS": "1",  # as in every other comparison
}
AMINO_ACIDS = "ACDEFGHIKLMNPQRSTVWY"
FILES = {
    "3^5.csv": ["ACG"] * 5,
    "20^2.csv": [AMINO_ACIDS] * 2,
    "mixed.csv": ["01", "ACG", AMINO_ACIDS],
}


def python(*arguments):
    return run_python(*arguments, env=ENVIRONMENT).stdout


@pytest.mark.parametrize(
    ("job", "arguments"),
    [
        ("`import rhs_fast`, in a new process", ("-c", "import rhs_fast")),
        ("`rhs analyze --help`", ("-m", "rhs_fast", "analyze", "--help")),
    ],
)
def test_import(compare, job, arguments):
    ours, peer = lambda: python(*arguments), lambda: python("-c", "import numpy")
    compare(job, ours, "`import numpy`", peer, target=1 / 1.5)


def written(folder, name):
    texts = list(map("".join, itertools.product(*FILES[name])))
    values = 0.1 + np.random.default_rng(0).random(len(texts))
    rows = "".join(f"{text},{value:.6f}\n" for text, value in zip(texts, values, strict=True))
    (folder / name).write_text("genotype,fitness\n" + rows)
    return folder / name


@pytest.mark.parametrize(
    ("landscape", "selection", "r"),
    [
        ("onemax:2", "proportional", 100),
        ("onemax:3", "proportional", 6),
        ("onemax:12", "proportional", 100),
        ("onemax:16", "proportional", 100),
        ("royal-road:10,6", "proportional", 100),
        ("onemax:11", "proportional", 1000),
        ("3^5.csv", "tournament:3", 100),
        ("20^2.csv", "ranking:1.5", 100),
        ("mixed.csv", "proportional", 100),
    ],
)
def test_analyze(compare, tmp_path, landscape, selection, r):
    options = "--mutation 0.01 --crossover 0.7"
    options += f" --selection {selection}" * (selection != "proportional")
    options += f" --population {r}" * (r != 100)
    source = written(tmp_path, landscape) if landscape in FILES else landscape
    command = ["-m", "rhs_fast", "analyze", source, *options.split()]
    script = ["-m", "peers.analyze", source, 0.01, 0.7, selection, r]

    ours, theirs = json.loads(python(*command, "--json")), json.loads(python(*script))
    last = ours["course"][-1]
    assert last["simulated_range"][0] <= theirs["simulated"] <= last["simulated_range"][1]
    if "expected" in theirs:
        assert last["expected_mean_fitness"] == pytest.approx(theirs["expected"], rel=1e-6)
        top = ours["stable_points"]["points"][0]
        found = top["mean_fitness"], top["largest_eigenvalue_modulus"]
        assert found == pytest.approx(theirs["stable"][0], rel=1e-2)
    if "wait" in theirs:
        assert ours["exact"]["mean"] == pytest.approx(theirs["wait"], rel=1e-9)
    job = f"`rhs analyze {landscape} {options}`"
    peer = "a NumPy script" + ", the runs alone" * ("expected" not in theirs)
    compare(job, lambda: python(*command), peer, lambda: python(*script))
