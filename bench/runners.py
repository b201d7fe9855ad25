"""Run a case through CUDA, OpenMP, OpenBLAS or OpenCL. Each runner has its own copy of the data."""

import ctypes
import mmap
import os
import sys
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import openblas
import opencl
from case import Case, Output, Shape
from timing import Array, Implementation

MAX_DYNAMIC_SHARED_SIZE_BYTES = 8  # A CUfunction_attribute, from cuda.h.


def on_huge_pages(array: Array) -> Array:
    """A copy that is page-aligned and on huge pages, as device memory is."""
    pages = mmap.mmap(-1, array.nbytes, flags=mmap.MAP_PRIVATE)
    pages.madvise(mmap.MADV_HUGEPAGE)
    copy = np.frombuffer(pages, array.dtype)
    copy[:] = array
    return copy


def padded(shape: Shape, axes: int) -> Shape:
    return shape + (1,) * (axes - len(shape))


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
        elif isinstance(argument, np.generic):
            values.append(np.ctypeslib.as_ctypes(np.array(argument)))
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
        self.call("cuFuncSetAttribute", kernel, MAX_DYNAMIC_SHARED_SIZE_BYTES, case.shared_bytes)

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
        shape = (*padded(case.grid, 3), *padded(case.block, 3))

        def run() -> None:
            addresses = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
            if case.cooperative:
                self.call(
                    "cuLaunchCooperativeKernel", kernel, *shape, case.shared_bytes, None, addresses
                )
            else:
                self.call(
                    "cuLaunchKernel", kernel, *shape, case.shared_bytes, None, addresses, None
                )
            self.call("cuCtxSynchronize")

        return Implementation(run, lambda: [download(*output) for output in outputs])


class OpenMp:
    def __init__(self, library: Path) -> None:
        self.library = ctypes.CDLL(str(library))

    def prepare(self, name: str, case: Case, cleanup: ExitStack) -> Implementation:
        function = getattr(self.library, case.baseline or name)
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


class Intel:
    """Intel's OpenCL runtime for CPUs, from requirements/bench.txt."""

    def __init__(self) -> None:
        self.version = f"Intel's OpenCL runtime {version('intel-opencl-rt')}"
        # The package's own .icd file names a path that only conda's installer fills in.
        os.environ["OCL_ICD_VENDORS"] = f"{sys.prefix}/lib/libintelocl.so"
        import pyopencl

        # Every build logs what it vectorised.
        warnings.simplefilter("ignore", pyopencl.CompilerWarning)
        self.cl = pyopencl
        self.context = pyopencl.Context(pyopencl.get_platforms()[0].get_devices())
        self.queue = pyopencl.CommandQueue(self.context)
        self.programs: dict[str, Any] = {}

    def prepare(self, name: str, case: Case, cleanup: ExitStack) -> Implementation:
        cl = self.cl
        if case.file not in self.programs:
            program = cl.Program(self.context, opencl.source(case.file))
            # pyopencl's cache of binaries does not know which instruction set was asked for.
            self.programs[case.file] = program.build("-cl-std=CLC++2021", cache_dir=False)
        kernel = cl.Kernel(self.programs[case.file], name)

        def upload(array: Array) -> Any:
            return cl.Buffer(self.context, cl.mem_flags.USE_HOST_PTR, hostbuf=on_huge_pages(array))

        def download(buffer: Any, like: Array) -> Array:
            array = np.empty_like(like)
            cl.enqueue_copy(self.queue, array, buffer)
            return array

        values, outputs = kernel_arguments(case, upload)
        arguments = [v if isinstance(v, cl.Buffer) else np.array(v)[()] for v in values]
        block = padded(case.block, len(case.grid))
        threads = tuple(blocks * size for blocks, size in zip(case.grid, block, strict=True))

        def run() -> None:
            kernel(self.queue, threads, block, *arguments).wait()

        return Implementation(run, lambda: [download(*output) for output in outputs])
