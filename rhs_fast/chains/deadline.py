"""The clock that holds a question to its chain's `time_limit`.

A question may be several pieces of work, each predicted to fit, and a prediction may be wrong. So
each piece is admitted against the time that is left, and looks at the clock as it goes.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from time import monotonic

from rhs_fast._util.errors import TooLargeError

#: When the question that this thread is answering must end, and the message if it has not.
_current: ContextVar[tuple[float, str]] = ContextVar("deadline", default=(math.inf, ""))


@contextmanager
def within(seconds: float, message: str) -> Iterator[None]:
    """Allow that long, or whatever an enclosing question has left if that is less."""
    token = _current.set(min(_current.get(), (monotonic() + seconds, message)))
    try:
        yield
    finally:
        _current.reset(token)


def seconds_left() -> float:
    """The time until the deadline: inf outside a question."""
    return _current.get()[0] - monotonic()


def check() -> None:
    """Raise TooLargeError if the deadline has passed."""
    if seconds_left() < 0:
        raise TooLargeError(_current.get()[1])
