"""Suits glibc's allocator on a Dask worker to blocks of rows."""

import ctypes
import os
import platform
from functools import cache

GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None

# From malloc.h.
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
LARGEST_SCRATCH = 4 << 20


@cache
def reuse_scratch() -> None:
    """Dask has all but tiny buffers returned at once, so each block would fault its pages in again."""
    if GLIBC and "MALLOC_TRIM_THRESHOLD_" in os.environ and "MALLOC_MMAP_THRESHOLD_" not in os.environ:
        GLIBC.mallopt(M_MMAP_THRESHOLD, LARGEST_SCRATCH)
        GLIBC.mallopt(M_TRIM_THRESHOLD, 4 * LARGEST_SCRATCH)


def return_free_memory() -> None:
    """Freed rows would otherwise still count against the worker's limit."""
    if GLIBC:
        GLIBC.malloc_trim(0)
