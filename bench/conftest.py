"""`pytest bench` times each job beside its peer, and prints a table for each file.

To add rows, write a file bench_*.py that has a `TITLE` and tests that call `compare`.
"""

import time

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import page
import rhs_fast as rhs

TURN = 0.02  # seconds that one side runs before the other has its turn
LEAST_TURNS, LEAST_SECONDS = 3, 0.2  # a side runs until it has had both,
MOST_SECONDS = 3  # or this long
ROWS = []


class Side:
    """The turns of one side. The first is a single call, whose result is kept."""

    def __init__(self, function, self_timed=False):
        self.function, self.self_timed = function, self_timed
        self.times, self.spent = [], 0.0
        self.result = self.turn()

    def turn(self):
        calls = max(1, int(TURN / min(self.times))) if self.times and not self.self_timed else 1
        start = time.perf_counter()
        for _ in range(calls - 1):
            self.function()
        result = self.function()
        elapsed = time.perf_counter() - start
        self.times.append(result if self.self_timed else elapsed / calls)
        self.spent += elapsed
        return result

    @property
    def wants_more(self):
        return len(self.times) < LEAST_TURNS or self.spent < LEAST_SECONDS


def close(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=1e-7, atol=1e-250)


@pytest.fixture
def compare(request):
    def compare(
        job, size, ours, peer_name, peer, target=None, *, check=close, threads=1, work=1, own=False
    ):
        """Time two functions in turns, and add a row.

        Parameters
        ----------
        job, size, peer_name : str
            Rows that differ only in `size` share a line of the page.
        ours, peer : callable
        target : float or callable, optional
            The least ratio of the peer's time to ours, or a function from the peer's time to it.
        check : callable or None
            Asserts that the two results agree. None where the test has compared them already.
        threads : int or None
            The threads of BLAS. None is all.
        work : float
            How many times the peer's work our call does.
        own : bool
            Whether the peer keeps its own time, and returns its seconds for one call.
        """
        with threadpool_limits(threads):
            sides = Side(ours), Side(peer, own)
            if check is not None:
                check(*(side.result for side in sides))
            for side in sides:
                side.result = None  # so that the allocator may use its memory again
            while not request.config.getoption("--smoke"):
                active = [side for side in sides if side.spent < MOST_SECONDS]
                if not any(side.wants_more for side in active):
                    break
                for side in active:
                    side.turn()
        mine, theirs = (min(side.times) for side in sides)
        least = target(theirs) if callable(target) else target
        title = request.module.TITLE
        ROWS.append(page.Row(title, job, size, mine, peer_name, work * theirs / mine, least))

    return compare


def pytest_addoption(parser):
    parser.addoption("--page", action="store_true", help="write the results to the manual")
    parser.addoption("--smoke", action="store_true", help="call each side once")


def pytest_configure(config):
    if config.getoption("--page") and config.getoption("--smoke"):
        raise pytest.UsageError("the times of --smoke are too rough for --page")
    config.option.reportchars += "s"  # name the peers that were skipped


def pytest_terminal_summary(terminalreporter, exitstatus, config):
    results = page.results(ROWS, len(terminalreporter.stats.get("skipped", ())))
    terminalreporter.write_line(f"\nTimed: {rhs.__path__[0]}\n{results}")
    if config.getoption("--page") and exitstatus == pytest.ExitCode.OK:
        page.write(results)
