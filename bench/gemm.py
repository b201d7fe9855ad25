"""Time cuBLAS's GEMM against direct calls of OpenBLAS. It runs under Softwarp."""

import ctypes
import statistics
import sys
import time
import weakref
from collections.abc import Callable
from ctypes import byref, c_double, c_float, c_int64, c_size_t, c_void_p
from dataclasses import dataclass

import ml_dtypes
import numpy as np
import openblas
from host import peak_memory_growth
from openblas import COLUMN_MAJOR, NO_TRANSPOSE
from results import Row, Table
from timing import Array, compare

ROUNDS, SECONDS_PER_ROUND = 21, 0.03
# From library_types.h and cublas_api.h.
TYPES = {"fp32": (np.float32, 0), "fp64": (np.float64, 1), "fp16": (np.float16, 2)}
TYPES |= {"bf16": (ml_dtypes.bfloat16, 14)}
COMPUTE_32F, COMPUTE_64F = 68, 70
# The allowed error, relative to the largest result. The 16-bit types round inputs and results.
TOLERANCES = {"fp32": 1e-5, "fp64": 1e-13, "fp16": 4e-3, "bf16": 3e-2}

runtime, cublas = ctypes.CDLL("libcudart.so.13"), ctypes.CDLL("libcublas.so.13")
handle = c_void_p()


def check(status: int) -> None:
    if status != 0:
        sys.exit(f"bench: a call failed with status {status}")


@dataclass(frozen=True)
class Shape:
    m: int
    n: int
    k: int
    count: int = 1  # The size of the batch.
    transposed: bool = False  # Whether A is transposed, as a linear layer's weights are.


def cube(side: int, count: int = 1) -> Shape:
    return Shape(side, side, side, count)


class Gemm:
    """A, B and C in managed memory, so that OpenBLAS works on the same matrices."""

    def __init__(self, shape: Shape, kind: str) -> None:
        self.shape, (self.dtype, self.code) = shape, TYPES[kind]
        self.real = c_double if kind == "fp64" else c_float
        self.lda = shape.k if shape.transposed else shape.m
        self.sizes = shape.m * shape.k, shape.k * shape.n, shape.m * shape.n
        self.pointers = [c_void_p() for _ in self.sizes]
        pattern = np.random.default_rng(0).uniform(-1, 1, 65537).astype(self.dtype)
        for pointer, size in zip(self.pointers, self.sizes, strict=True):
            values = np.resize(pattern, size * shape.count)
            check(runtime.cudaMallocManaged(byref(pointer), c_size_t(values.nbytes), 1))
            weakref.finalize(self, runtime.cudaFree, pointer)
            ctypes.memmove(pointer, values.ctypes.data, values.nbytes)

    def result_of(self, call: Callable[[], object]) -> Array:
        """C after the call, for which it starts as NaN."""
        c = np.full(self.sizes[2] * self.shape.count, np.nan, self.dtype)
        ctypes.memmove(self.pointers[2], c.ctypes.data, c.nbytes)
        call()
        check(runtime.cudaDeviceSynchronize())
        ctypes.memmove(c.ctypes.data, self.pointers[2], c.nbytes)
        return c.astype(np.float64)

    def cublas_call(self) -> Callable[[], object]:
        s, leading_dimensions = self.shape, (self.lda, self.shape.k, self.shape.m)
        a, b, c = (
            (pointer, self.code, ld, c_int64(size))
            for pointer, ld, size in zip(self.pointers, leading_dimensions, self.sizes, strict=True)
        )
        arguments = (handle, int(s.transposed), 0, s.m, s.n, s.k, byref(self.real(1)), *a, *b)
        compute = COMPUTE_64F if self.real is c_double else COMPUTE_32F
        last = (byref(self.real(0)), *c, s.count, compute, -1)
        return lambda: check(cublas.cublasGemmStridedBatchedEx(*arguments, *last))

    def openblas_call(self, library: ctypes.CDLL) -> Callable[[], object]:
        """The best of OpenBLAS's routines for the shape."""
        s, (a, b, c), one, zero = self.shape, self.pointers, self.real(1), self.real(0)
        prefix = f"scipy_cblas_{'d' if self.real is c_double else 's'}"
        start = (COLUMN_MAJOR, NO_TRANSPOSE + s.transposed)
        sizes = (*start, NO_TRANSPOSE, s.m, s.n, s.k, one)
        if s.count > 1:
            stride_a, stride_b, stride_c = self.sizes
            batch = (*sizes, a, self.lda, stride_a, b, s.k, stride_b, zero, c, s.m, stride_c)
            return lambda: getattr(library, prefix + "gemm_batch_strided")(*batch, s.count)
        if s.n == 1:
            stored = (s.k, s.m) if s.transposed else (s.m, s.k)
            vector = (*start, *stored, one, a, self.lda, b, 1, zero, c, 1)
            return lambda: getattr(library, prefix + "gemv")(*vector)
        return lambda: getattr(library, prefix + "gemm")(*sizes, a, self.lda, b, s.k, zero, c, s.m)


def round_times(calls: dict[str, Callable[[], object]], repeats: int) -> dict[str, list[float]]:
    """The calls take turns. For each call and round, the best run of `repeats` calls and a wait."""
    best = {label: [float("inf")] * ROUNDS for label in calls}
    for i in range(ROUNDS):
        for label, call in calls.items():
            time.sleep(0.01)  # Lets the previous call's threads stop spinning.
            end = time.perf_counter() + SECONDS_PER_ROUND
            while (began := time.perf_counter()) < end:
                for _ in range(repeats):
                    call()
                check(runtime.cudaDeviceSynchronize())
                best[label][i] = min(best[label][i], (time.perf_counter() - began) / repeats)
    return best


def shape_row(library: ctypes.CDLL, name: str, shape: Shape, large: bool) -> Row:
    """OpenBLAS has no GEMM with 16-bit results, so those types are timed against cuBLAS's fp32."""
    gemms = {kind: Gemm(shape, kind) for kind in TYPES if large or kind != "fp64"}
    ours = {kind: gemm.cublas_call() for kind, gemm in gemms.items()}
    direct = {kind: gemms[kind].openblas_call(library) for kind in gemms.keys() & {"fp32", "fp64"}}
    expected = {kind: gemms[kind].result_of(call) for kind, call in direct.items()}
    for kind, call in ours.items():
        wanted = expected.get(kind, expected["fp32"])
        compare(f"{name}, {kind}", gemms[kind].result_of(call), wanted, TOLERANCES[kind])

    calls = ours | {f"OpenBLAS {kind}": call for kind, call in direct.items()}
    times = round_times(calls, repeats=1 if large else 10)
    row: Row = {"Shape": name}
    for kind in ours:
        # Ratios within a round: on a shared host, one call may get a quiet moment that others miss.
        pairs = zip(times[kind], times.get(f"OpenBLAS {kind}", times["fp32"]), strict=True)
        row[kind] = statistics.median(seconds / baseline for seconds, baseline in pairs)
    return row


def scratch(shape: Shape) -> float:
    """How far an fp16 GEMM raises the peak resident size, in MB."""
    gemm = Gemm(shape, "fp16")

    def run() -> None:
        gemm.cublas_call()()
        check(runtime.cudaDeviceSynchronize())

    return peak_memory_growth(run) / 1e6


def main() -> None:
    check(cublas.cublasCreate_v2(byref(handle)))
    # Later GEMMs reuse the first one's scratch memory, so they show only its growth.
    first, more = scratch(cube(1024, 4)), scratch(cube(1024, 40)) + scratch(cube(4096))
    library = openblas.load()
    rows = [shape_row(library, f"{n}³", cube(n), large=True) for n in (2048, 1024, 512)]
    small = {
        "128³": cube(128),
        "3072x1x768": Shape(3072, 1, 768, transposed=True),
        "3072x8x768": Shape(3072, 8, 768, transposed=True),
        "96 of 128x128x64": Shape(128, 128, 64, 96, transposed=True),
    }
    rows += [shape_row(library, name, shape, large=False) for name, shape in small.items()]
    note = (
        f"{openblas.describe(library)}. Scratch memory is {first:.0f} MB for fp16 1024³, and "
        f"{more:.0f} MB more for 4096³."
    )
    Table(rows, note).print_json()


if __name__ == "__main__":
    main()
