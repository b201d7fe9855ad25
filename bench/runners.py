"""Three ways to run a kernel: as CUDA, with OpenMP and on PoCL. Each copies the data."""

import ctypes
import mmap
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from cases import Array, Case, Output

SOURCES = Path(__file__).resolve().with_name("kernels")


@dataclass(frozen=True)
class Prepared:
    """`run` returns when the kernel has ended. `read` gives the outputs."""

    run: Callable[[], None]
    read: Callable[[], list[Array]]


def on_huge_pages(array: Array) -> Array:
    """A copy that lies as device memory does: aligned, and on huge pages."""
    pages = mmap.mmap(-1, array.nbytes, flags=mmap.MAP_PRIVATE)
    pages.madvise(mmap.MADV_HUGEPAGE)
    copy = np.frombuffer(pages, array.dtype)
    copy[:] = array
    return copy


def place(case: Case, put: Callable[[Array], Any]) -> tuple[list[Any], list[tuple[Any, Array]]]:
    """The kernel's arguments, with what `put` makes of each array; and where the outputs are."""
    values: list[Any] = []
    outputs = []
    for argument in case.arguments:
        if isinstance(argument, Output):
            values.append(put(argument.initial))
            outputs.append((values[-1], argument.initial))
        elif isinstance(argument, np.ndarray):
            values.append(put(argument))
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

    def prepare(self, name: str, case: Case, cleanup: ExitStack) -> Prepared:
        module, kernel = ctypes.c_void_p(), ctypes.c_void_p()
        self.call("cuModuleLoad", ctypes.byref(module), bytes(self.modules / f"{case.family}.ptx"))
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

        values, outputs = place(case, upload)

        def run() -> None:
            addresses = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
            shape = (*case.grid, 1, *case.block, 1)
            self.call("cuLaunchKernel", kernel, *shape, 0, None, addresses, None)
            self.call("cuCtxSynchronize")

        return Prepared(run, lambda: [download(*output) for output in outputs])


class OpenMp:
    def __init__(self, library: Path) -> None:
        self.library = ctypes.CDLL(str(library))

    def prepare(self, name: str, case: Case, cleanup: ExitStack) -> Prepared:
        function = getattr(self.library, case.openmp or name)
        function.restype = None
        values, outputs = place(case, on_huge_pages)
        arguments = [v.ctypes if isinstance(v, np.ndarray) else v for v in values]
        return Prepared(lambda: function(*arguments), lambda: [array for array, _ in outputs])


class Pocl:
    def __init__(self) -> None:
        import pyopencl

        self.cl = pyopencl
        found = [p for p in pyopencl.get_platforms() if p.name == "Portable Computing Language"]
        if not found:
            sys.exit("bench: OpenCL finds no PoCL; install it, or pass --no-pocl")
        self.version: str = found[0].version.split("PoCL ")[1].split()[0]
        self.context = pyopencl.Context(found[0].get_devices(pyopencl.device_type.CPU)[:1])
        self.queue = pyopencl.CommandQueue(self.context)

    def prepare(self, name: str, case: Case, cleanup: ExitStack) -> Prepared:
        cl = self.cl
        source = (SOURCES / f"{case.family}.cl").read_text()
        kernel = cl.Kernel(cl.Program(self.context, source).build(), name)

        def upload(array: Array) -> Any:
            return cl.Buffer(self.context, cl.mem_flags.USE_HOST_PTR, hostbuf=on_huge_pages(array))

        def download(buffer: Any, like: Array) -> Array:
            array = np.empty_like(like)
            cl.enqueue_copy(self.queue, array, buffer)
            return array

        values, outputs = place(case, upload)
        arguments = [v if isinstance(v, cl.Buffer) else np.array(v)[()] for v in values]
        threads = tuple(blocks * size for blocks, size in zip(case.grid, case.block, strict=True))

        def run() -> None:
            kernel(self.queue, threads, case.block, *arguments).wait()

        return Prepared(run, lambda: [download(*output) for output in outputs])
