"""Rubbish in any argument of anything public gets the library's own error, which says why."""

import math
import traceback

import numpy as np
import pytest
from across.calls import Raised, calls, numbers_in, raising, returning, sga, smooth, spoiled

import rhs_fast as rhs
from support import assert_relative

ERRORS = ValueError, rhs.TooLargeError, rhs.ConvergenceError
NEVER_VALID = {"nan", "1j", "object", "dict"}
#: A node may be any object, and what `record` returns is kept as it is.
TAKES_ANYTHING = {"root", "record"}
WITHOUT_ARGUMENTS = {"Moran", "OneFlip", "Proportional", "get_include", "instruction_set"}
ONLY_RETURNED = {
    *("Audit", "Basins", "Classification", "Compatibility", "Continuation", "Epochs", "Estimate"),
    *(
        "Finding",
        "FixedPoint",
        "FixedPoints",
        "MutationalPaths",
        "Quotient",
        "Run",
        "Verdict",
        "WaitingTime",
        "Tuning",
    ),
    *("ConvergenceError", "TooLargeError"),
}


def fault(function, arguments, may_pass, may_hold_nan):
    """What is wrong with the outcome of a call, or None."""
    try:
        numbers = numbers_in(function(**arguments))
    except (Raised, FileNotFoundError):
        return None
    except Exception as error:
        where = traceback.extract_tb(error.__traceback__)[-1]
        deliberate = "rhs_fast" in where.filename and "raise" in (where.line or "raise")
        return None if isinstance(error, ERRORS) and deliberate else f"{error!r} in {where.name}"
    if not may_hold_nan and any(np.any(x != x) for x in numbers):
        return "NaN"
    return None if may_pass else "no error"


def test_the_table_has_every_public_name():
    covered = {name.replace(".", " ").split()[0] for name in calls()}
    assert set(rhs.__all__) - covered == WITHOUT_ARGUMENTS | ONLY_RETURNED


@pytest.mark.parametrize("name", calls())
def test_each_argument_is_checked(name):
    function, valid = calls()[name]
    assert not any(np.any(x != x) for x in numbers_in(function(**valid)))
    faults = {}
    for argument, value in valid.items():
        free = argument in TAKES_ANYTHING
        for what, rubbish in spoiled(value).items():
            may_pass = free or what not in NEVER_VALID
            if found := fault(function, {**valid, argument: rubbish}, may_pass, free):
                faults[argument, what] = found
    assert not faults


@pytest.mark.parametrize("name", ["SGA G", "Heuristic G", "Annealing G"])
def test_out_must_be_writable_and_apart(name):
    G, buffer = calls()[name][0], np.full(8, 0.25)
    for out in (buffer[:4], buffer[2:6], buffer[::2], buffer[3::-1]):
        with pytest.raises(ValueError, match="overlaps"):
            G(buffer[:4], out, t=0)
    with pytest.raises(ValueError, match="read-only"):
        G(buffer[:4], np.broadcast_to(np.empty(4), 4), t=0)


@pytest.mark.parametrize(
    "landscape", [rhs.onemax(3), rhs.leading_ones(3), rhs.royal_road(1, 3), rhs.nk(3, 1, rng=0)]
)
def test_digits_and_indices_are_in_range(landscape):
    assert landscape.evaluate([1, 0, 1]) == landscape.values[5]
    assert landscape.evaluate(np.zeros((0, 3))).shape == (0,)
    for digits in ([[0, 2, 0]], [[0, 256, 0]], [[0, -1, 0]], [[0, 0.5, 0]], [[0, math.nan, 0]]):
        for question in (landscape.evaluate, landscape.indices):
            with pytest.raises(ValueError, match="locus 1 are 0 to 1"):
                question(digits)
    for index in (-1, 8, 1.5):
        for question in (landscape.digits, rhs.Partition(landscape.values).class_of):
            with pytest.raises(ValueError, match="index must be"):
                question(index)


def test_the_largest_floats_are_weights_like_any_others():
    from scipy.sparse import csr_array

    W = np.array([[1, 1.5], [1.5, 1.7]])
    for make in (rhs.WrightFisher, rhs.Linear, lambda A: rhs.Linear(csr_array(A))):
        for r in (1, 3):
            large, small = (rhs.Chain(make(scale * W), r).matrix() for scale in (1e308, 1))
            assert_relative(large, small, 1e-14)


def test_a_word_is_no_flag():
    with pytest.raises(ValueError, match="exact must be True or False, not 'no'"):
        sga(crossover=rhs.Uniform(1, exact="no"))


def sometimes(bad):
    """A heuristic that goes wrong only at some populations."""
    return rhs.Heuristic.from_function(lambda p: bad() if p.max() > 0.45 else smooth(p), 4)


AWKWARD = {
    "raises": lambda: sometimes(raising),
    "gives NaN": lambda: sometimes(returning(np.full(4, math.nan))),
    "gives too few": lambda: sometimes(returning([0.5, 0.5])),
    "fitness of NaN": lambda: sga(rhs.Landscape.from_function(lambda d: d[:, 0] * math.nan, 2)),
    "no fitness": lambda: sga([0, 0, 0, 0], mutation=0, crossover=0),
    "swings": lambda: sga(mutation=1, crossover=1),
    "the ends of the floats": lambda: sga([5e-324, 1e308, 0, 1], mutation=1e-320, crossover=1e-320),
}


@pytest.mark.parametrize("kind", AWKWARD)
def test_an_awkward_heuristic_gets_an_answer_or_a_reason_from_every_question(kind):
    G = AWKWARD[kind]()
    faults = {
        name: fault(function, {**valid, "G": G}, True, False)
        for name, (function, valid) in calls().items()
        if "G" in valid
    }
    assert not {name: found for name, found in faults.items() if found}
