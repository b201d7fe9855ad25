"""The cards as one API sees them, with the steps that tests share."""

import contextlib
import ctypes
import mmap
import os
import tempfile
import threading
from functools import cached_property
from pathlib import Path

import numpy as np
from memory.harness.library import INVALID_VALUE, NO_DEVICE, NOT_READY, Library, fails

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
CARD = 80 * GIB
NON_BLOCKING = 1

# The driver's names for runtime calls with the same parameters, unless "cuda" just becomes "cu".
DRIVER_NAMES = {
    "cudaDeviceSynchronize": "cuCtxSynchronize",
    "cudaFree": "cuMemFree",
    "cudaFreeArray": "cuArrayDestroy",
    "cudaFreeAsync": "cuMemFreeAsync",
    "cudaFreeHost": "cuMemFreeHost",
    "cudaGetDeviceCount": "cuDeviceGetCount",
    "cudaHostAlloc": "cuMemHostAlloc",
    "cudaHostGetDevicePointer": "cuMemHostGetDevicePointer",
    "cudaHostGetFlags": "cuMemHostGetFlags",
    "cudaHostRegister": "cuMemHostRegister",
    "cudaHostUnregister": "cuMemHostUnregister",
    "cudaMalloc": "cuMemAlloc",
    "cudaMallocAsync": "cuMemAllocAsync",
    "cudaMallocFromPoolAsync": "cuMemAllocFromPoolAsync",
    "cudaMallocHost": "cuMemAllocHost",
    "cudaMallocManaged": "cuMemAllocManaged",
    "cudaMemset": "cuMemsetD8",
    "cudaMemsetAsync": "cuMemsetD8Async",
    "cudaStreamCreateWithFlags": "cuStreamCreate",
}

PTX = b"""
.version 7.0
.target sm_70
.address_size 64
.visible .entry increment(.param .u64 to, .param .u64 from) {
  .reg .u32 %i, %value;
  .reg .u64 %to, %from;
  mov.u32 %i, %tid.x;
  ld.param.u64 %to, [to];
  ld.param.u64 %from, [from];
  cvta.to.global.u64 %to, %to;
  cvta.to.global.u64 %from, %from;
  mad.wide.u32 %to, %i, 1, %to;
  mad.wide.u32 %from, %i, 1, %from;
  ld.global.u8 %value, [%from];
  add.u32 %value, %value, 1;
  st.global.u8 [%to], %value;
  ret;
}
"""


def address(memory):
    return memory.ctypes.data if isinstance(memory, np.ndarray) else memory


def view(pointer, size):
    """Host-visible memory as an array."""
    return np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(pointer))


def noise(size, seed=0):
    return np.random.default_rng(seed).integers(256, size=size, dtype=np.uint8)


def map_pages(count):
    """Fresh pageable pages that protect() can be applied to."""
    pages = mmap.mmap(-1, count * mmap.PAGESIZE, flags=mmap.MAP_PRIVATE)
    with contextlib.suppress(OSError):  # A kernel without huge pages knows no such advice.
        pages.madvise(mmap.MADV_NOHUGEPAGE)
    return np.frombuffer(pages, np.uint8).reshape(count, -1)


def protect(pages, protection):
    extent = ctypes.c_void_p(address(pages)), ctypes.c_size_t(pages.nbytes)
    assert ctypes.CDLL(None).mprotect(*extent, protection) == 0


def address_space_bytes():
    return int(Path("/proc/self/statm").read_text().split()[0]) * mmap.PAGESIZE


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


@contextlib.contextmanager
def prints(*phrases):
    """Expects one line on standard error, with these phrases in it."""
    with tempfile.TemporaryFile("w+") as file:
        saved = os.dup(2)
        os.dup2(file.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(saved, 2)
        file.seek(0)
        lines = file.read().splitlines()
    assert len(lines) == 1
    assert all(phrase in lines[0] for phrase in ("softwarp: ", *phrases))


class Gpu:
    """`gpu.cudaName` is the runtime's function or its twin in the driver, as `api` says.

    Nothing is loaded before the first use, so a test can set the environment first.
    """

    def __init__(self, api, bindings, libraries):
        self.api, self.bindings, self.libraries = api, bindings, libraries
        self.is_driver = api == "driver"
        self.host_arrays = []

    def load(self, api):
        return Library(api, self.bindings, self.libraries)

    @cached_property
    def cu(self):
        driver = self.load("driver")
        driver.cuInit(0)
        if self.is_driver:
            driver.cuCtxSetCurrent(driver.cuDevicePrimaryCtxRetain.get(0))
        return driver

    @cached_property
    def runtime(self):
        return self.load("runtime13" if self.is_driver else self.api)

    def __getattr__(self, name):
        if not name.startswith("cuda"):
            raise AttributeError(name)
        if self.is_driver and not isinstance(getattr(self.runtime, name), int):
            return getattr(self.cu, DRIVER_NAMES.get(name, f"cu{name[4:]}"))
        return getattr(self.runtime, name)

    def fails(self, code):
        """The driver has only one code for the runtime's several about a wrong argument."""
        return fails(INVALID_VALUE if self.is_driver and 3 < code < NO_DEVICE else code)

    def context(self, device):
        return self.cu.cuDevicePrimaryCtxRetain.get(device)

    def use(self, device):
        if self.is_driver:
            self.cu.cuCtxSetCurrent(self.context(device))
        else:
            self.cudaSetDevice(device)

    def enable_peer(self, device, flags=0):
        if self.is_driver:
            self.cu.cuCtxEnablePeerAccess(self.context(device), flags)
        else:
            self.cudaDeviceEnablePeerAccess(device, flags)

    def disable_peer(self, device):
        if self.is_driver:
            self.cu.cuCtxDisablePeerAccess(self.context(device))
        else:
            self.cudaDeviceDisablePeerAccess(device)

    def used(self):
        free, total = self.cudaMemGetInfo.get()
        return total - free

    def stream(self):
        return self.cudaStreamCreateWithFlags.get(NON_BLOCKING)

    def copy(self, to, source, size):
        if self.is_driver:
            self.cu.cuMemcpy(to, source, size)
        else:
            self.cudaMemcpy(to, source, size, self.cudaMemcpyDefault)

    def copy_async(self, to, source, size, stream):
        if self.is_driver:
            self.cu.cuMemcpyAsync(to, source, size, stream)
        else:
            self.cudaMemcpyAsync(to, source, size, self.cudaMemcpyDefault, stream)

    def fail_index(self):
        """The arguments, one or none, for the parameter that only CUDA 12's batch calls have."""
        return [np.zeros(1, np.uint64)] if self.api == "runtime12" else []

    def put(self, values, kind="device"):
        """New memory of this kind that holds `values`."""
        size = values.nbytes
        if kind in ("pageable", "registered"):
            memory = values.copy()
            self.host_arrays.append(memory)
            if kind == "registered":
                self.cudaHostRegister(memory, size, 0)
            return address(memory)
        if kind == "pool":
            pointer = self.cudaMallocAsync.get(size, None)
        elif kind == "managed":
            pointer = self.cudaMallocManaged.get(size, self.cudaMemAttachGlobal)
        else:
            pointer = {"device": self.cudaMalloc, "pinned": self.cudaMallocHost}[kind].get(size)
        self.copy(pointer, values, size)
        return pointer

    def read(self, pointer, shape):
        values = np.empty(shape, np.uint8)
        self.copy(values, pointer, values.nbytes)
        return values

    def increment(self, to, source, size, stream=None):
        """Launches a kernel that stores each byte of `source`, plus 1, in `to`."""
        self.cudaFree(0)  # Makes the runtime's context current.
        function = self.cu.cuModuleGetFunction.get(self.cu.cuModuleLoadData.get(PTX), b"increment")
        arguments = [np.array(address(pointer), np.uint64) for pointer in (to, source)]
        self.cu.cuLaunchKernel(function, 1, 1, 1, size, 1, 1, 0, stream, arguments, None)

    @contextlib.contextmanager
    def holding(self, stream, briefly=False):
        """Holds the stream's work back during the block or, for a call that waits, only briefly."""
        flag = self.put(np.zeros(4, np.uint8), "pinned")
        self.cu.cuStreamWaitValue32(stream, flag, 1, self.cu.CU_STREAM_WAIT_VALUE_GEQ)
        release = threading.Timer(0.03 if briefly else 20, view(flag, 1).fill, [1])
        release.start()
        try:
            yield
            if not briefly:
                with fails(NOT_READY):
                    self.cu.cuStreamQuery(stream)
        finally:
            release.cancel()
            view(flag, 1).fill(1)
