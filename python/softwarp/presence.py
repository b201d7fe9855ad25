"""Whether Softwarp's libraries are in this process."""

import ctypes
import os


def runs_on_softwarp() -> bool:
    """A child process can inherit the Python path without the libraries, and have a real card."""
    try:
        ctypes.CDLL("libsoftwarp.so", mode=os.RTLD_NOLOAD)
    except OSError:
        return False
    return True
