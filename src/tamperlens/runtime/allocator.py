"""Tunes glibc's allocator, for the whole process. Other systems are left alone."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -3, -4, -8
_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def keep_freed_memory() -> None:
    """glibc gives each large tensor back to the kernel, and every training step then pays for its page faults again."""
    if _glibc:
        _glibc.mallopt(_M_MMAP_MAX, 0)
        _glibc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def share_one_heap() -> None:
    """Each thread would get a heap that keeps what it freed, which doubles the peak over a run of large photos.

    The one heap keeps up to 128 MB, so that each step need not fault its arrays in anew.
    """
    if _glibc:
        _glibc.mallopt(_M_ARENA_MAX, 1)
        _glibc.mallopt(_M_MMAP_THRESHOLD, 2**25)
        _glibc.mallopt(_M_TRIM_THRESHOLD, 2**27)
