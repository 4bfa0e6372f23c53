"""What a new process costs: importing the package, and the whole `rhs analyze` command."""

import pytest

from support import run_python


def test_import(compare):
    compare(
        "`import rhs_fast`, in a new process",
        lambda: run_python("-c", "import rhs_fast"),
        "`import numpy`",
        lambda: run_python("-c", "import numpy"),
        target=1 / 1.5,
    )


@pytest.mark.parametrize("landscape", ["onemax:2", "onemax:12", "onemax:16", "royal-road:10,6"])
def test_analyze(report, landscape):
    command = f"analyze {landscape} --mutation 0.01 --crossover 0.7"
    report(f"`rhs {command}`", lambda: run_python("-m", "rhs_fast", *command.split()))
