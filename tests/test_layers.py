"""A folder imports only from those above it, and importing the package loads little."""

import re

import rhs_fast as rhs
from support import ROOT, run_python

LAYERS = [
    "_util",
    "_core",
    "landscapes",
    "populations",
    "heuristics",
    "quotients",
    "simulation",
    "chains",
    "analysis",
    "report",
    "plot",
    "embedding",
]


def test_import_order():
    folders = {path.parent.name for path in (ROOT / "rhs_fast").glob("*/__init__.py")}
    assert folders == set(LAYERS)
    for depth, layer in enumerate(LAYERS):
        for path in (ROOT / "rhs_fast" / layer).rglob("*.p[yx]*"):
            if path.suffix != ".pyc":
                used = re.findall(
                    r"^\s*(?:from|c?import) rhs_fast\b\.?(\w*)", path.read_text(), re.M
                )
                assert set(used) <= set(LAYERS[: depth + 1]), path


def test_scipy_and_matplotlib_load_on_first_use():
    code = """
import sys, rhs_fast as rhs
G = rhs.SGA(rhs.onemax(4), mutation=0.01, crossover=0.7)
G.orbit(G.uniform, 3), rhs.simulate(G, 10, 3)
print(sorted({"scipy", "matplotlib", "dask", "pandas", "psutil"} & set(sys.modules)))
"""
    assert run_python("-c", code).stdout.strip() == "[]"


def test_every_public_name_loads_and_is_documented():
    for name in rhs.__all__:
        assert getattr(rhs, name).__doc__, name
