"""`pytest bench` times each job beside its peer, and prints ours, the peer's and the ratio."""

import math
import time

import pytest
from threadpoolctl import threadpool_limits

ROUND = 0.02  # seconds that one side runs before the other has its turn
BUDGET = 1.0  # seconds for one comparison, unless three rounds take longer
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
def compare(benchmark):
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
        ROWS.append(
            f"| {job} | {_seconds(mine)} | {peer_name} | {_seconds(theirs)} | {ratio:.3g}× "
            f"| {target:.3g}×{' **missed**' if ratio < target else ''} |"
        )

    return run


@pytest.fixture
def report(benchmark):
    """report(job, ours, note): one timed call of a job that has no peer. `note` sees its result."""

    def run(job, ours, note=lambda result: ""):
        benchmark._mode = None
        result = benchmark.pedantic(ours)
        ROWS.append(
            f"| {job} | {_seconds(benchmark.stats.stats.min)} | none | | | {note(result)} |"
        )

    return run


def _seconds(value):
    for unit, scale in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if value >= 0.9995 * scale:
            return f"{value / scale:.3g} {unit}"
    return f"{value * 1e9:.3g} ns"


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    config.option.benchmark_quiet = True
    config.option.reportchars += "s"  # name the peers that were skipped


def pytest_terminal_summary(terminalreporter):
    header = ["| Job | Ours | Peer | Peer's | Ratio | Target |", "|---|---|---|---|---|---|"]
    terminalreporter.write_line("\n".join(["", *header, *ROWS]))
