"""The one way in which work reaches an executor.

Dask leaves an array that it delivers wherever it lay in the message, which may be at any byte. The
kernels need their arrays aligned, so those that may have travelled so are copied on arrival.
"""

import copy
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np


def submit(executor: Any, task: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """The future of task(*arguments), in which every array is aligned.

    The arguments may be arrays, or Dask's futures of them. An object that holds arrays must be
    part of the task, as in a `functools.partial`.
    """
    return executor.submit(_run, _Parcel(task), *arguments, **options)


def executor_threads(executor: Any) -> int:
    """How many tasks an executor or a Dask cluster runs at once."""
    if hasattr(executor, "nthreads"):
        return max(1, sum(executor.nthreads().values()))
    return getattr(executor, "_max_workers", 8)


class _Parcel:
    """A task that is copied whole when it is unpickled. Threads get the task itself."""

    def __init__(self, task: Callable[..., Any]) -> None:
        self.task = task

    def __setstate__(self, state: dict[str, Any]) -> None:
        """cloudpickle sends more than `copy` can copy: modules above all, which are kept."""
        self.task = state["task"]
        with suppress(TypeError):
            self.task = copy.deepcopy(self.task, {id(m): m for m in list(sys.modules.values())})


def _run(parcel: _Parcel, *arguments: Any) -> Any:
    return parcel.task(
        *(np.require(x, requirements="A") if isinstance(x, np.ndarray) else x for x in arguments)
    )
