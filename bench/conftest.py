"""`pytest bench` times each job beside its peer, and prints ours, the peer's and the ratio.

A job's text names in backticks the public functions that it times. `--page` writes the results to
docs/benchmarks.md.
"""

import math
import time

import pytest
from threadpoolctl import threadpool_limits

import page

ROUND = 0.02  # seconds that one side runs before the other has its turn
BUDGET = 0.4  # seconds for one comparison, unless three rounds take longer
ROWS = []


def _repeater(function):
    """A function that runs about one round of calls, the number of calls, and its duration."""

    def repeat(calls):
        start = time.perf_counter()
        for _ in range(calls):
            function()
        return time.perf_counter() - start

    once = repeat(1)
    if once < 1:
        once = repeat(1)
    calls = max(1, int(ROUND / max(once, 1e-7)))
    return lambda: repeat(calls), calls, once * calls


@pytest.fixture
def area(request):
    return request.path.stem.split("_")[1]


@pytest.fixture
def compare(benchmark, area):
    """compare(job, ours, peer_name, peer, target): the best of interleaved rounds on each side.

    The ratio is the peer's time over ours, times `work` when our call does that much more work.
    BLAS gets `threads` threads (None for all). A peer in another process is `self_timed`: it
    returns its own seconds per call.
    """

    def run(job, ours, peer_name, peer, target=2.0, *, threads=1, work=1.0, self_timed=False):
        with threadpool_limits(threads):
            our_round, our_calls, our_span = _repeater(ours)
            peer_round, peer_calls, peer_span = (peer, 1, ROUND) if self_timed else _repeater(peer)
            peer_times = [] if self_timed else [peer_span] * (peer_span > 1)
            span = our_span + peer_span
            rounds = max(1 if span > 5 else 3, math.floor(BUDGET / span))
            benchmark._mode = None  # a test may compare several jobs
            benchmark.pedantic(
                our_round, setup=lambda: peer_times.append(peer_round()), rounds=rounds
            )
        mine, theirs = benchmark.stats.stats.min / our_calls, min(peer_times) / peer_calls
        ratio = work * theirs / mine
        benchmark.extra_info.update(ours=mine, peer=theirs, ratio=ratio, target=target)
        ROWS.append(page.Row(area, job, mine, peer_name, theirs, ratio, target))

    return run


@pytest.fixture
def report(benchmark, area):
    """report(job, ours, note): one timed call of a job that has no peer. `note` sees its result."""

    def run(job, ours, note=lambda result: ""):
        benchmark._mode = None
        result = benchmark.pedantic(ours)
        ROWS.append(page.Row(area, job, benchmark.stats.stats.min, note=note(result)))

    return run


def pytest_addoption(parser):
    parser.addoption("--page", action="store_true", help="write the results to the manual")


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    config.option.benchmark_quiet = True
    config.option.reportchars += "s"  # name the peers that were skipped


def pytest_terminal_summary(terminalreporter, config):
    terminalreporter.write_line(f"\n{page.table(ROWS)}\n\n{page.summary(ROWS)}")
    if config.getoption("--page"):
        page.write(ROWS)
