"""Splitting against exact chains, its refusals, and its independence of who does the work."""

import multiprocessing
import signal
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest

import rhs_fast as rhs
from rhs_fast import contains
from rhs_fast.waiting import splitting
from support import LONG


def valley(mutation):
    return rhs.SGA([1, 0.5, 0.5, 1.2], mutation=mutation, crossover=0.8)


def by_ones(landscape, mutation, **options):
    return rhs.quotient(rhs.SGA(landscape, mutation=mutation, crossover=0, **options), "unitation")


RATCHET = [[0.9, 0.1, 0, 0], [0, 0.9, 0.1, 0], [0, 0, 0.9, 0.1], [0, 0, 0, 1]]
STEPWISE = [[0.99, 0.01, 0], [0.01, 0.98, 0.01], [0, 0.01, 0.99]]
#: G, r, the target, and the exact mean from the uniform population of type 0.
KNOWN = {
    "ratchet": (rhs.WrightFisher([1, 0.5, 0.25, 0.125], RATCHET), 45, ~contains(0), 1.46976450e14),
    "ordered trap": (by_ones(rhs.trap(10), 1e-6), 5, "optimum", 3.30392574e18),
    "valley": (valley(1e-2), 20, contains(3, 10), 28180.8625),
    "deep valley": (valley(1e-8), 60, contains(3, 30), 3.74536690e21),
    "trap": (rhs.SGA(rhs.trap(3), mutation=1e-8, crossover=0.8), 10, contains(7, 5), 1.14618186e20),
    "barrier": (
        rhs.WrightFisher([[1, 0.9], [0.9, 1.02]], 1e-6), 1000, contains(1, 900), 7.47287582e25
    ),
    "two barriers": (
        rhs.WrightFisher(0.6 + 0.4 * np.eye(3), STEPWISE), 150, contains(2, 135), 2.39234513e13
    ),
    "jump": (
        by_ones(rhs.jump(10, 4), 1e-3, selection=rhs.Tournament(2)), 5, contains(10), 2.56965058e10
    ),
}  # fmt: skip
EASY = valley(0.02), 6, contains(3, 3), 0


def assert_covers(question, exact, work):
    found = splitting.estimate(*question, work=work, rng=0, workers=1)
    assert found.interval[0] <= exact <= found.interval[1]
    assert found.mean == pytest.approx(exact, rel=0.1)
    assert 0 < found.generations <= work
    return found


def exact_mean(algorithm, r, target, start):
    return rhs.Chain(algorithm, r).hitting_time(target, start=start).mean


@pytest.mark.parametrize("name", KNOWN if LONG else list(KNOWN)[:2])
def test_known_means(name):
    *question, exact = KNOWN[name]
    assert_covers((*question, 0), exact, 1e7 if LONG else 1e6)


def test_rare_starts_can_carry_the_mean():
    G = rhs.WrightFisher([[1, 0.5], [0.5, 1]], 1e-9)
    question = G, 40, contains(1), "random"
    found = assert_covers(question, exact_mean(*question), 3e5)
    assert 1 - found.at_start == pytest.approx(2.0**-40, rel=1e-3)


def test_a_well_that_few_runs_enter_can_carry_the_mean():
    """Nearly every run takes 1e3 generations. One in 1e6 first falls to type 2, for 1e12."""
    mutation = [[1 - 1e-4 - 1e-10, 1e-4, 1e-10], [0, 1, 0], [1e-13, 0, 1 - 1e-13]]
    question = rhs.WrightFisher([1, 1, 3], mutation), 10, contains(1), 0
    assert exact_mean(*question) > 1e6
    assert_covers(question, exact_mean(*question), 4e5)


def test_a_polymorphism_that_few_runs_enter_can_carry_the_mean():
    """Nearly every run takes 26 generations. No uniform population is a well."""
    mutation = [[0.99 - 1e-12, 1e-12, 0.01], [1e-12, 0.99 - 1e-12, 0.01], [0, 0, 1]]
    G = rhs.WrightFisher([[0.1, 1, 0.1], [1, 0.1, 0.1], [0.1, 0.1, 0.2]], mutation)
    question = G, 50, contains(2, 45), 0
    low, high = splitting.estimate(*question, work=1e7, rng=1, workers=1).interval
    assert 9e4 < low <= exact_mean(*question) <= high


@pytest.mark.parametrize("seed", range(2))
def test_a_threshold_inside_a_bin_gives_no_wrong_answer(seed):
    """Type 1 survives only if it is 31 of the 60 offspring, which is 100 times rarer than 30."""
    G = rhs.WrightFisher([1, 0.9, 2], [[0.99, 0.01, 0], [0, 1 - 1e-9, 1e-9], [0, 0, 1]])
    question = rhs.Algorithm(G, rhs.Comma(60)), 30, contains(2), 0
    with suppress(rhs.ConvergenceError):
        low, high = splitting.estimate(*question, work=2e6, rng=seed, workers=1).interval
        assert low <= exact_mean(*question) <= high


@pytest.mark.parametrize(
    "fitness", [[1, 0.6, 0.5, 1.2], [1, 1, 0.5, 1.2]], ids=["distinct", "tied"]
)
@pytest.mark.parametrize(
    "rule",
    [rhs.Generational(elite=1), rhs.Plus(), rhs.Plus(1), rhs.Comma(6), rhs.Moran()],
    ids=repr,
)
def test_replacement_rules(rule, fitness):
    algorithm = rhs.Algorithm(rhs.SGA(fitness, mutation=1e-3, crossover=0.8), rule)
    question = algorithm, 4, contains(3, 2), "random"
    noisy = rule == rhs.Generational(elite=1) and fitness[0] == fitness[1]  # ties are unstratified
    assert_covers(question, exact_mean(*question), 4e6 if noisy else 3e5)


def test_a_heuristic_in_python():
    G, *rest = EASY
    assert_covers((rhs.Heuristic.from_function(G, 4, batched=True), *rest), exact_mean(*EASY), 2e5)


def test_a_start_in_the_target_waits_for_nothing():
    found = splitting.estimate(valley(0.01), 6, "optimum", 3)
    assert (found.mean, found.interval, found.at_start) == (0, (0, 0), 1)


def test_one_seed_gives_one_result():
    def run(**options):
        return splitting.estimate(*EASY, work=1e5, rng=5, **options)

    alone = run(workers=1)
    assert run(workers=3) == alone
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert run(executor=pool) == alone


@pytest.mark.parametrize("way", ["alone", "threads", "executor"])
def test_ctrl_c(way):
    timer = threading.Timer(0.5, signal.raise_signal, (signal.SIGINT,))
    with ThreadPoolExecutor(1) as pool:
        options = {"executor": pool} if way == "executor" else {"workers": 1 + (way == "threads")}
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            splitting.estimate(*EASY, work=1e12, **options)
        assert pool.submit(abs, -1).result(timeout=60) == 1


def test_progress(capsys):
    splitting.estimate(*EASY, work=1e5, rng=0, progress=True)
    assert "splitting [####" in capsys.readouterr().err


SIX_BITS = rhs.SGA(rhs.unitation([1, *[0.5] * 5, 2]), mutation=1e-7, crossover=rhs.Uniform(1))


@pytest.mark.parametrize(
    ("algorithm", "r", "target", "reason"),
    [
        (SIX_BITS, 10**5, contains(63), "64 types"),
        (rhs.SGA(rhs.trap(100), mutation=0.01, crossover=0), 10, "optimum", "calibrated for"),
        (valley(0.01), 10**7, "optimum", "at most 1,000,000"),
        (valley(0.01), 9, contains(3) & contains(2), "one count"),
        (rhs.Algorithm(valley(0.01), children=2), 8, "optimum", "replacement rule"),
        (rhs.Algorithm(valley(0.01), rhs.Moran()), 500, "optimum", "an offspring for every"),
    ],
)
def test_out_of_scope(algorithm, r, target, reason):
    assert reason in splitting.in_scope(algorithm, r, target, 0)
    with pytest.raises(rhs.ConvergenceError, match=reason):
        splitting.estimate(algorithm, r, target, 0)


@pytest.mark.parametrize("start", [0, "random", rhs.drawn_from([1, 1, 1, 1e3])])
def test_an_infinite_mean_is_declined(start):
    assert splitting.in_scope(valley(0), 6, "optimum", start) is None
    with pytest.raises(rhs.ConvergenceError, match="out of reach"):
        splitting.estimate(valley(0), 6, "optimum", start, work=1e6, rng=0)


@pytest.mark.parametrize("work", [1, 3e4])
def test_too_little_work_is_declined(work):
    with pytest.raises(rhs.ConvergenceError, match="work"):
        splitting.estimate(*KNOWN["deep valley"][:3], 0, work=work, rng=0)


@pytest.mark.parametrize(
    "bad", [{"work": np.nan}, {"work": -1}, {"rng": "x"}, {"workers": 0}, {"executor": 3}]
)
def test_bad_options(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        splitting.estimate(*EASY, **bad)
