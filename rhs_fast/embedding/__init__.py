"""The kernels for other people's compiled code.

C includes `rhs_fast.h`, from `get_include()`. Cython cimports this package. numba imports it: here
each call of the header is a ctypes function with the same arguments, named without `rhs_`.
"""

from ctypes import CFUNCTYPE, POINTER, c_double, c_int, c_int64, c_uint8, c_uint64, c_void_p
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from rhs_fast.embedding import _handles
from rhs_fast.embedding._handles import (
    VERSION,
    Handle,
    bit_generator,
    open_algorithm,
    open_breeder,
    open_chain,
    open_heuristic,
    open_lattice,
    status_text,
)

__all__ = [
    "VERSION",
    "Handle",
    "advance_counts",
    "bit_generator",
    "breed_strings",
    "check",
    "evaluate_strings",
    "get_include",
    "open_algorithm",
    "open_breeder",
    "open_chain",
    "open_heuristic",
    "open_lattice",
    "pack_strings",
    "rank",
    "replace_strings",
    "sample",
    "status_text",
    "step",
    "transition_row",
    "unpack_strings",
    "unrank",
]

_API = _handles.API  # the header looks for this
_UNKNOWN = status_text(-1)
_TEXTS = tuple(takewhile(lambda text: text != _UNKNOWN, map(status_text, count())))


def get_include() -> str:
    """The folder that holds the C header `rhs_fast.h`.

    Returns
    -------
    str
        A path for the compiler's include directories.

    Examples
    --------
    >>> import rhs_fast as rhs
    >>> from pathlib import Path
    >>> Path(rhs.get_include(), "rhs_fast.h").exists()
    True
    """
    return str(Path(__file__).with_name("include"))


def check(status: int) -> None:
    """Turn a status into an exception. `numba.njit` can compile this.

    Parameters
    ----------
    status : int
        What a call returned.

    Raises
    ------
    ValueError
        With the status's text, unless it is 0.

    Examples
    --------
    >>> from rhs_fast import embedding
    >>> embedding.check(0)
    """
    if status:
        raise ValueError(_TEXTS[status] if 0 < status < len(_TEXTS) else _UNKNOWN)


def _call(name: str, doc: str, *arguments: Any) -> Any:
    """A function of a handle and the arguments. Typed pointers let numba check each array."""
    function = CFUNCTYPE(c_int, c_void_p, *arguments)(_handles.ADDRESSES[name])
    function.__doc__ = doc
    return function


_REALS, _COUNTS = POINTER(c_double), POINTER(c_int64)
_DIGITS, _WORDS = POINTER(c_uint8), POINTER(c_uint64)
_SIZE, _BITS, _SCRATCH = c_int64, c_void_p, (c_void_p, c_int64)

step = _call("step", "One step of G.", _REALS, _REALS, _SIZE, *_SCRATCH)
sample = _call("sample", "Multinomial counts.", _REALS, _COUNTS, _SIZE, _BITS, *_SCRATCH)
rank = _call("rank", "The index of a population.", _COUNTS, _SIZE, _COUNTS)
unrank = _call("unrank", "The population at an index.", _SIZE, _COUNTS, _SIZE)
transition_row = _call("transition_row", "A row of Q.", _SIZE, _REALS, _SIZE, *_SCRATCH)
pack_strings = _call("pack_strings", "Digits to words.", _DIGITS, _WORDS, _SIZE, _SIZE)
unpack_strings = _call("unpack_strings", "Words to digits.", _WORDS, _DIGITS, _SIZE, _SIZE)
evaluate_strings = _call(
    "evaluate_strings", "The fitness of strings.", _WORDS, _REALS, _SIZE, *_SCRATCH
)
breed_strings = _call(
    "breed_strings", "One generation.", _WORDS, _REALS, _SIZE, _WORDS, _SIZE, _BITS, *_SCRATCH
)
advance_counts = _call(
    "advance_counts", "One generation on counts.", _COUNTS, _SIZE, _BITS, *_SCRATCH
)
_MEMBERS = _WORDS, _REALS, _SIZE
replace_strings = _call(
    "replace_strings", "The replacement rule.", *_MEMBERS, *_MEMBERS, _BITS, *_SCRATCH
)
