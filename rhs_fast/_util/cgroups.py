"""The limits that Linux control groups (cgroups), version 1 or 2, put on this process.

A limit on any group from the process's own up to the root applies to it, and a batch system such as
Slurm sets one partway up. psutil reads no cgroup, and joblib and Dask read a single group.
"""

import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_PROCESS = Path("/proc/self")
_MEMORY_FILES = (  # the limit, the use, and the prefix of the entries of memory.stat
    ("memory.max", "memory.current", ""),
    ("memory.high", "memory.current", ""),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
)


def memory_headroom(process: Path = _PROCESS) -> float:
    """Bytes left under the tightest limit, or infinity. File cache is free, as it is reclaimed."""
    least = math.inf
    for group in _groups("memory", process):
        for limit, use, prefix in _MEMORY_FILES:
            with suppress(OSError, ValueError):  # the other version's file, or a limit of "max"
                most, stat = int((group / limit).read_text()), _memory_stat(group)
                # Version 1 also reports the limits of groups above the mounted one.
                most = min(most, stat.get("hierarchical_memory_limit", most))
                cache = sum(stat.get(f"{prefix}{age}_file", 0) for age in ("active", "inactive"))
                least = min(least, most - max(int((group / use).read_text()) - cache, 0))
    return least


def cpu_quota(process: Path = _PROCESS) -> float:
    """The tightest quota of processor time, in processors, or infinity."""
    least = math.inf
    for group in _groups("cpu", process):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):  # the other version's file, or a quota of "max"
                quota, period = map(int, " ".join((group / x).read_text() for x in names).split())
                if quota > 0 and period > 0:
                    least = min(least, quota / period)
    return least


def _memory_stat(group: Path) -> dict[str, int]:
    return {name: int(value) for name, value in map(str.split, _lines(group / "memory.stat"))}


def _groups(controller: str, process: Path) -> Iterator[Path]:
    """The folders of the process's group, and of those above it as far as they are mounted."""
    own = {}
    for line in _lines(process / "cgroup"):
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own["cgroup" if controllers else "cgroup2"] = Path(path)
    for line in _lines(process / "mountinfo"):
        fields = line.split(" ")
        kind, options = fields[-3], fields[-1].split(",")
        if kind in own and (kind == "cgroup2" or controller in options):
            root, mount = map(_unescaped, fields[3:5])
            inner = own[kind].relative_to(root) if own[kind].is_relative_to(root) else Path()
            if ".." not in inner.parts:
                yield from (mount / group for group in (inner, *inner.parents))


def _unescaped(path: str) -> Path:
    """mountinfo writes spaces and backslashes in octal."""
    return Path(re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), path))


def _lines(path: Path) -> list[str]:
    try:
        return [os.fsdecode(line) for line in path.read_bytes().splitlines()]
    except OSError:
        return []
