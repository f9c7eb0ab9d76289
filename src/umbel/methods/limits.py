"""Refusing, before it starts, a quadratic job that cannot finish."""

import os
from contextlib import suppress
from pathlib import Path

from umbel.core.errors import UmbelError

_MEMORY_IF_UNKNOWN = 8 * 2**30
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_USABLE_SHARE = 0.8
_MOST_HOURS = 2.0


def usable_memory() -> float:
    """Bytes that one job may take: most of what is free, within the container's limit."""
    limits = []
    with suppress(AttributeError, OSError, ValueError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    with suppress(IndexError, OSError, ValueError):
        limits.append(1024 * int(Path("/proc/meminfo").read_text().split("MemAvailable:")[1].split()[0]))
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return _USABLE_SHARE * min(limits, default=_MEMORY_IF_UNKNOWN)


def require_memory(needed: float, job: str, alternative: str) -> None:
    if needed > (usable := usable_memory()):
        cause = f"{job} needs {needed / 1e9:,.1f} GB for its distances"
        raise UmbelError(f"{cause}, and {usable / 1e9:,.1f} GB can be spared.", remedy=alternative)


def require_time(seconds: float, job: str, alternative: str) -> None:
    if (hours := seconds / 3600) > _MOST_HOURS:
        raise UmbelError(f"{job} would take roughly {hours:,.0f} hours.", remedy=alternative)
