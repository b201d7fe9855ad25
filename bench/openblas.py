"""The baseline for matmul: OpenBLAS from requirements/bench.txt, with a thread on every core."""

import ctypes
import os
from importlib.metadata import distribution

from host import CORES

# From cblas.h.
ROW_MAJOR, COLUMN_MAJOR, NO_TRANSPOSE = 101, 102, 111


def load() -> ctypes.CDLL:
    # Idle threads spin for 2^22 cycles, which ends within the pause between two turns.
    os.environ["OPENBLAS_THREAD_TIMEOUT"] = "22"
    # Importing the package would make its symbols global, where Softwarp might bind to them.
    path = distribution("scipy-openblas32").locate_file("scipy_openblas32/lib/libscipy_openblas.so")
    library = ctypes.CDLL(str(path))
    library.scipy_openblas_set_num_threads(CORES)
    return library


def describe(library: ctypes.CDLL) -> str:
    """Its version, and the kernels that it chose for this CPU."""
    library.scipy_openblas_get_corename.restype = ctypes.c_char_p
    version = ".".join(distribution("scipy-openblas32").version.split(".")[:3])
    return f"OpenBLAS {version} ({library.scipy_openblas_get_corename().decode()} kernels)"
