"""Release of freed heap memory between the steps that process a whole session."""

import ctypes
import sys


def release_free_memory() -> None:
    """Return freed heap pages to the operating system, if the C library is glibc.

    glibc keeps them resident between live allocations, such as the arrays of many short
    recordings, where they are too fragmented to hold the arrays of a whole session.
    """
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(ctypes.c_size_t(0))
