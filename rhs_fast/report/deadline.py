"""A limit by the clock, for work whose cost cannot be predicted."""

import _thread
import signal
import threading
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")

_LEAST_SECONDS = 2.0  # so that a short answer never depends on how busy the machine is
# A signal that nothing else sends. It is only simulated, so it never reaches the system.
_SIGNAL = getattr(signal, "SIGVTALRM", signal.SIGABRT)


class _OutOfTime(BaseException):
    """Like KeyboardInterrupt, it passes through `except Exception`."""


def within(seconds: float, work: Callable[[], T]) -> T | None:
    """The result of `work`, or None if time ran out. It is stopped in the way that Ctrl-C stops it.

    Only the main thread can be, so on any other there is no limit.
    """
    if threading.current_thread() is not threading.main_thread():
        return work()
    armed = True

    def stop(*_: Any) -> None:
        if armed:
            raise _OutOfTime

    seconds = min(max(seconds, _LEAST_SECONDS), threading.TIMEOUT_MAX / 2)
    timer = threading.Timer(seconds, _thread.interrupt_main, [_SIGNAL])
    previous = signal.signal(_SIGNAL, stop)
    try:
        try:
            timer.start()
            return work()
        finally:
            armed = False
    except _OutOfTime:
        return None
    finally:
        timer.cancel()
        if timer.ident is not None:
            timer.join()
        signal.signal(_SIGNAL, previous or signal.SIG_DFL)
