"""Tests marked `kernel` run again on every narrower instruction set."""

import pytest

import rhs_fast as rhs
from support import ROOT, run_python

SETS = ["baseline", "avx2", "avx512"]


@pytest.mark.parametrize("isa", SETS[: SETS.index(rhs.instruction_set())])
def test_kernels_on(isa):
    env = {"RHS_FAST_ISA": isa}
    chosen = run_python("-c", "import rhs_fast; print(rhs_fast.instruction_set())", env=env)
    assert chosen.stdout.strip() == isa
    run_python("-m", "pytest", "-x", "-m", "kernel", ROOT / "tests", env=env)
