"""How much memory is left, and refusing work that needs more."""

import os
import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from rhs_fast._util.checks import count_text
from rhs_fast._util.errors import TooLargeError

ALWAYS_FITS = 1 << 25  # bytes; asking the system costs more than using this much
NEVER_FITS = 1 << 50
_PAGE = os.sysconf("SC_PAGE_SIZE")
_CGROUPS = (  # folder, limit, use, and the part of the use that the kernel can drop
    ("/sys/fs/cgroup", "memory.max", "memory.current", "inactive_file"),
    (
        "/sys/fs/cgroup/memory",
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        "total_inactive_file",
    ),
)


def _field(path: str | Path, name: str) -> int:
    words = Path(path).read_text().split()
    return int(words[words.index(name) + 1])


def _headrooms() -> Iterator[int]:
    yield os.sysconf("SC_PHYS_PAGES") * _PAGE
    with suppress(OSError, ValueError):
        yield _field("/proc/meminfo", "MemAvailable:") * 1024
    for folder, limit, use, cache in _CGROUPS:
        with suppress(OSError, ValueError):  # no such cgroup, or its limit is "max"
            left = int(Path(folder, limit).read_text()) - int(Path(folder, use).read_text())
            yield left + _field(Path(folder, "memory.stat"), cache)
    cap = resource.getrlimit(resource.RLIMIT_AS)[0]
    if cap != resource.RLIM_INFINITY:
        with suppress(OSError, ValueError):
            cap -= _field("/proc/self/status", "VmSize:") * 1024
        yield cap


def available_memory() -> int:
    """Bytes that this process can still use, under container and address-space limits too."""
    return max(0, min(_headrooms()))


def fits(size: int | float) -> bool:
    """Whether `size` more bytes can be allocated, with a margin for everything else."""
    return size <= ALWAYS_FITS or (size < NEVER_FITS and size <= 0.9 * available_memory())


def bytes_text(size: int | float) -> str:
    """A number of bytes for a message."""
    for unit, scale in (("kB", 1e3), ("MB", 1e6), ("GB", 1e9), ("TB", 1e12), ("PB", 1e15)):
        if size < 999.5 * scale:
            return f"{size / scale:.3g} {unit}"
    return f"{count_text(size)} bytes"


def require_memory(size: int | float, what: str, instead: str) -> None:
    """Raise TooLargeError unless `size` bytes fit. `instead` says what to do then."""
    if not fits(size):
        raise TooLargeError(
            f"{what} needs {bytes_text(size)}, but {bytes_text(available_memory())} is available; "
            f"{instead}"
        )
