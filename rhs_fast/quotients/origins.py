"""Where a returned population came from, so that its flow can go on with the shares it lost.

An origin belongs to one array, lasts as long as that does, and lapses if the array is changed.
"""

from __future__ import annotations

import weakref
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from zlib import crc32

import numpy as np

from rhs_fast._util.types import Floats


@dataclass(frozen=True)
class Origin:
    """A flow's normalised start, and the generations since.

    `rest` may hold the iterator of the generations to come, for whoever takes it first.
    """

    start: Floats
    age: int = 0
    rest: list[Iterator[Floats]] = field(default_factory=list)


_KNOWN: dict[int, tuple[weakref.ref[object], Origin, list[int]]] = {}


def remember(G: object, result: Floats, origin: Origin) -> None:
    """Note the origin of a population of G, or of the first of an orbit's, if a share is lost."""
    if result.min() < np.finfo(float).tiny:
        sums = [crc32(row.data) for row in result.reshape(-1, result.shape[-1])]
        _KNOWN[id(result)] = weakref.ref(G), origin, sums
        weakref.finalize(result, _KNOWN.pop, id(result), None)


def recall(G: object, p: object) -> Origin | None:
    """The origin of a population that G returned, alone or as a row of an orbit."""
    if not isinstance(p, np.ndarray) or p.ndim != 1 or not p.flags.c_contiguous:
        return None
    owner = p if id(p) in _KNOWN else p.base
    if not isinstance(owner, np.ndarray) or id(owner) not in _KNOWN or p.size != owner.shape[-1]:
        return None
    source, origin, sums = _KNOWN[id(owner)]
    row = (p.ctypes.data - owner.ctypes.data) // p.nbytes
    if source() is not G or crc32(p.data) != sums[row]:
        return None
    return replace(origin, age=origin.age + row, rest=[]) if row else origin
