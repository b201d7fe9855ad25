"""Under --check, report the blocks of CuPy's pools, so that each array has its own bounds."""

import ctypes
import functools
import threading
from types import ModuleType
from typing import Any

from softwarp import library
from softwarp.hooks.loader import after_import

ALLOCATED, FREED = 0, 2  # As softwarp::device::BlockEvent.


@after_import
def hook(module: ModuleType) -> None:
    # A user's own cupy.py has no such class.
    base = getattr(getattr(module, "cuda", None), "MemoryHook", None)
    if base is not None and library.is_checked():
        follow_pools(base)


def follow_pools(base: Any) -> None:
    """CuPy's hooks belong to a thread, so each new thread gets one too."""
    # Unlike CDLL, PyDLL keeps the GIL, which the library needs to read the Python line.
    report = ctypes.PyDLL("libsoftwarp.so").softwarp_report_block
    report.argtypes = [ctypes.c_int, ctypes.c_uint64, ctypes.c_uint64]
    report.restype = None

    class Hook(base):  # type: ignore[misc]
        name = "Softwarp"

        def malloc_postprocess(self, *, size: int, mem_ptr: int, **_: int) -> None:
            if mem_ptr != 0:
                report(ALLOCATED, mem_ptr, size)

        def free_preprocess(self, *, mem_size: int, mem_ptr: int, **_: int) -> None:
            report(FREED, mem_ptr, mem_size)

    start = threading.Thread._bootstrap_inner  # type: ignore[attr-defined]

    @functools.wraps(start)
    def start_with_hook(thread: threading.Thread) -> None:
        with Hook():
            start(thread)

    Hook().__enter__()
    threading.Thread._bootstrap_inner = start_with_hook  # type: ignore[attr-defined]
