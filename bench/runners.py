"""Run a case through CUDA, OpenMP, OpenBLAS or PoCL. Each runner has its own copy of the data."""

import ctypes
import mmap
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import openblas
from cases import Case, Output
from timing import Array, Implementation

SOURCES = Path(__file__).resolve().with_name("kernels")


def on_huge_pages(array: Array) -> Array:
    """A copy that is page-aligned and on huge pages, as device memory is."""
    pages = mmap.mmap(-1, array.nbytes, flags=mmap.MAP_PRIVATE)
    pages.madvise(mmap.MADV_HUGEPAGE)
    copy = np.frombuffer(pages, array.dtype)
    copy[:] = array
    return copy


def kernel_arguments(
    case: Case, upload: Callable[[Array], Any]
) -> tuple[list[Any], list[tuple[Any, Array]]]:
    """The arguments with each array uploaded, and each output's buffer with its initial value."""
    values: list[Any] = []
    outputs = []
    for argument in case.arguments:
        if isinstance(argument, Output):
            values.append(upload(argument.initial))
            outputs.append((values[-1], argument.initial))
        elif isinstance(argument, np.ndarray):
            values.append(upload(argument))
        elif isinstance(argument, int):
            values.append(ctypes.c_int(argument))
        else:
            values.append(ctypes.c_float(argument))
    return values, outputs


class Cuda:
    def __init__(self, modules: Path) -> None:
        self.modules = modules
        self.driver = ctypes.CDLL("libcuda.so.1")
        context = ctypes.c_void_p()
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
        self.call("cuCtxSetCurrent", context)

    def call(self, name: str, *arguments: Any) -> None:
        if status := getattr(self.driver, name)(*arguments):
            sys.exit(f"bench: {name} failed with CUDA error {status}")

    def prepare(self, name: str, case: Case, cleanup: ExitStack) -> Implementation:
        module, kernel = ctypes.c_void_p(), ctypes.c_void_p()
        self.call("cuModuleLoad", ctypes.byref(module), bytes(self.modules / f"{case.file}.ptx"))
        self.call("cuModuleGetFunction", ctypes.byref(kernel), module, name.encode())

        def upload(array: Array) -> ctypes.c_uint64:
            pointer, size = ctypes.c_uint64(), ctypes.c_size_t(array.nbytes)
            self.call("cuMemAlloc_v2", ctypes.byref(pointer), size)
            cleanup.callback(self.call, "cuMemFree_v2", pointer)
            self.call("cuMemcpyHtoD_v2", pointer, array.ctypes, size)
            return pointer

        def download(pointer: ctypes.c_uint64, like: Array) -> Array:
            array = np.empty_like(like)
            self.call("cuMemcpyDtoH_v2", array.ctypes, pointer, ctypes.c_size_t(array.nbytes))
            return array

        values, outputs = kernel_arguments(case, upload)

        def run() -> None:
            addresses = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
            shape = (*case.grid, 1, *case.block, 1)
            self.call("cuLaunchKernel", kernel, *shape, 0, None, addresses, None)
            self.call("cuCtxSynchronize")

        return Implementation(run, lambda: [download(*output) for output in outputs])


class OpenMp:
    def __init__(self, library: Path) -> None:
        self.library = ctypes.CDLL(str(library))

    def prepare(self, name: str, case: Case, cleanup: ExitStack) -> Implementation:
        function = getattr(self.library, name)
        function.restype = None
        values, outputs = kernel_arguments(case, on_huge_pages)
        arguments = [v.ctypes if isinstance(v, np.ndarray) else v for v in values]
        return Implementation(lambda: function(*arguments), lambda: [array for array, _ in outputs])


class OpenBlas:
    """SGEMM, for a case whose arguments are the square row-major matrices A, B and C, and n."""

    def __init__(self) -> None:
        self.library = openblas.load()
        self.version = openblas.describe(self.library)

    def prepare(self, name: str, case: Case, cleanup: ExitStack) -> Implementation:
        (a, b, c, n), _ = kernel_arguments(case, lambda x: on_huge_pages(x.astype(np.float32)))
        layout = openblas.ROW_MAJOR, openblas.NO_TRANSPOSE, openblas.NO_TRANSPOSE
        alpha, beta = ctypes.c_float(1), ctypes.c_float(0)
        arguments = (*layout, n, n, n, alpha, a.ctypes, n, b.ctypes, n, beta, c.ctypes, n)
        return Implementation(lambda: self.library.scipy_cblas_sgemm(*arguments), lambda: [c])


class Pocl:
    def __init__(self) -> None:
        import pyopencl

        self.cl = pyopencl
        found = [p for p in pyopencl.get_platforms() if p.name == "Portable Computing Language"]
        if not found:
            sys.exit("bench: OpenCL finds no PoCL; install it, or pass --no-pocl")
        self.version = "PoCL " + found[0].version.split("PoCL ")[1].split()[0]
        self.context = pyopencl.Context(found[0].get_devices(pyopencl.device_type.CPU)[:1])
        self.queue = pyopencl.CommandQueue(self.context)

    def prepare(self, name: str, case: Case, cleanup: ExitStack) -> Implementation:
        cl = self.cl
        source = (SOURCES / f"{case.file}.cl").read_text()
        kernel = cl.Kernel(cl.Program(self.context, source).build(), name)

        def upload(array: Array) -> Any:
            return cl.Buffer(self.context, cl.mem_flags.USE_HOST_PTR, hostbuf=on_huge_pages(array))

        def download(buffer: Any, like: Array) -> Array:
            array = np.empty_like(like)
            cl.enqueue_copy(self.queue, array, buffer)
            return array

        values, outputs = kernel_arguments(case, upload)
        arguments = [v if isinstance(v, cl.Buffer) else np.array(v)[()] for v in values]
        threads = tuple(blocks * size for blocks, size in zip(case.grid, case.block, strict=True))

        def run() -> None:
            kernel(self.queue, threads, case.block, *arguments).wait()

        return Implementation(run, lambda: [download(*output) for output in outputs])
