"""Access to libsoftwarp.so, which this package never loads by itself."""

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
