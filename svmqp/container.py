"""The limits that Linux's control groups put on this process, as in Docker, Kubernetes, Slurm and systemd.

A container sees all the cores and memory of its host, and is throttled or killed if it takes them.
"""

import math
from collections.abc import Iterator
from functools import cache
from pathlib import Path

MEMBERSHIPS, HIERARCHIES = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


@cache
def memory_limit() -> float:
    """In bytes; infinite if there is none."""
    limits = [math.inf]
    for folder in _folders("memory"):
        limits += _numbers(folder / "memory.max") + _numbers(folder / "memory.limit_in_bytes")
    return min(limits)


@cache
def cpu_limit() -> float:
    """In cores; infinite if there is none."""
    limits = [math.inf]
    for folder in _folders("cpu"):
        times = _numbers(folder / "cpu.max")
        times = times or _numbers(folder / "cpu.cfs_quota_us") + _numbers(folder / "cpu.cfs_period_us")
        if len(times) == 2:
            quota, period = times
            limits.append(quota / period)
    return min(limits)


def _folders(controller: str) -> Iterator[Path]:
    """The process's groups and their ancestors, whose limits all apply. Version 2 names no controllers."""
    for line in _text(MEMBERSHIPS).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            top, group = HIERARCHIES / controller if controllers else HIERARCHIES, Path(path.lstrip("/"))
            yield from (top / folder for folder in (group, *group.parents))


def _numbers(path: Path) -> list[int]:
    """No limit is written as "max" or as -1, and both are left out."""
    return [int(word) for word in _text(path).split() if word.isdigit()]


def _text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
