"""Access to libsoftwarp.so, which is loaded as CUDA's libraries are."""

import ctypes
import os


def core() -> ctypes.CDLL:
    """The library. Raises OSError unless this process has already loaded it."""
    return ctypes.CDLL("libsoftwarp.so", mode=os.RTLD_NOLOAD)


def is_loaded() -> bool:
    """A child process can inherit the Python path without the libraries, and have a real card."""
    try:
        core()
    except OSError:
        return False
    return True


def is_checked() -> bool:
    """Whether this process runs under --check. If so, the library is now loaded."""
    if "SOFTWARP_CHECK" not in os.environ:
        return False
    try:
        ctypes.CDLL("libcuda.so.1")
        return bool(core().softwarp_checked_run())
    except OSError:
        return False
