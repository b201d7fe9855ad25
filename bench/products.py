"""Time cuBLAS's products against direct calls of OpenBLAS, and print the figures as JSON."""

import ctypes
import json
import re
import statistics
import sys
import time
import weakref
from collections.abc import Callable, Iterator
from ctypes import byref, c_double, c_float, c_int64, c_size_t, c_void_p
from dataclasses import asdict, dataclass
from pathlib import Path

import ml_dtypes
import numpy as np
from figure import Figure
from host import CORES

ROUNDS, SECONDS_A_ROUND = 21, 0.03
# From cublas_api.h, library_types.h and cblas.h.
TYPES = {"fp32": (np.float32, 0), "fp64": (np.float64, 1), "fp16": (np.float16, 2)}
TYPES |= {"bf16": (ml_dtypes.bfloat16, 14)}
COMPUTE_32F, COMPUTE_64F, COLUMN_MAJOR, NO_TRANSPOSE = 68, 70, 102, 111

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
    count: int = 1
    transposed: bool = False  # A is, as the weights of a linear layer are.


def cube(side: int, count: int = 1) -> Shape:
    return Shape(side, side, side, count)


class Product:
    """Matrices in device memory, which is host memory, so both sides use the very same."""

    def __init__(self, shape: Shape, kind: str) -> None:
        self.shape, (dtype, self.code) = shape, TYPES[kind]
        self.real = c_double if kind == "fp64" else c_float
        self.lda = shape.k if shape.transposed else shape.m
        self.sizes = shape.m * shape.k, shape.k * shape.n, shape.m * shape.n
        self.pointers = [c_void_p() for _ in self.sizes]
        some = np.random.default_rng(0).uniform(-1, 1, 65537).astype(dtype)
        for pointer, size in zip(self.pointers, self.sizes, strict=True):
            values = np.resize(some, size * shape.count)
            check(runtime.cudaMalloc(byref(pointer), c_size_t(values.nbytes)))
            weakref.finalize(self, runtime.cudaFree, pointer)
            ctypes.memmove(pointer, values.ctypes.data, values.nbytes)

    def ours(self) -> Callable[[], object]:
        s, leads = self.shape, (self.lda, self.shape.k, self.shape.m)
        a, b, c = (
            (pointer, self.code, lead, c_int64(size))
            for pointer, lead, size in zip(self.pointers, leads, self.sizes, strict=True)
        )
        arguments = (handle, int(s.transposed), 0, s.m, s.n, s.k, byref(self.real(1)), *a, *b)
        compute = COMPUTE_64F if self.real is c_double else COMPUTE_32F
        last = (byref(self.real(0)), *c, s.count, compute, -1)
        return lambda: check(cublas.cublasGemmStridedBatchedEx(*arguments, *last))

    def direct(self, openblas: ctypes.CDLL) -> Callable[[], object]:
        """The best of OpenBLAS's routines for the shape."""
        s, (a, b, c), one, zero = self.shape, self.pointers, self.real(1), self.real(0)
        prefix = f"scipy_cblas_{'d' if self.real is c_double else 's'}"
        start = (COLUMN_MAJOR, NO_TRANSPOSE + s.transposed)
        sizes = (*start, NO_TRANSPOSE, s.m, s.n, s.k, one)
        if s.count > 1:
            at, bt, ct = self.sizes
            batch = (*sizes, a, self.lda, at, b, s.k, bt, zero, c, s.m, ct, s.count)
            return lambda: getattr(openblas, prefix + "gemm_batch_strided")(*batch)
        if s.n == 1:
            stored = (s.k, s.m) if s.transposed else (s.m, s.k)
            vector = (*start, *stored, one, a, self.lda, b, 1, zero, c, 1)
            return lambda: getattr(openblas, prefix + "gemv")(*vector)
        return lambda: getattr(openblas, prefix + "gemm")(*sizes, a, self.lda, b, s.k, zero, c, s.m)


def best_times(sides: list[Callable[[], object]], repeats: int) -> list[list[float]]:
    """The sides take turns. For each side and round, the best run of `repeats` calls and a wait."""
    best = [[float("inf")] * ROUNDS for _ in sides]
    for turn in range(ROUNDS):
        for times, side in zip(best, sides, strict=True):
            time.sleep(0.01)  # The last side's threads stop spinning.
            end = time.perf_counter() + SECONDS_A_ROUND
            while (began := time.perf_counter()) < end:
                for _ in range(repeats):
                    side()
                check(runtime.cudaDeviceSynchronize())
                times[turn] = min(times[turn], (time.perf_counter() - began) / repeats)
    return best


def compare(openblas: ctypes.CDLL, name: str, shape: Shape, targets: bool) -> Iterator[Figure]:
    products = {kind: Product(shape, kind) for kind in TYPES if targets or kind != "fp64"}
    sides = {kind: product.ours() for kind, product in products.items()}
    rivals = {kind: f"{kind} direct" for kind in ("fp32", "fp64") if kind in products}
    sides |= {rival: products[kind].direct(openblas) for kind, rival in rivals.items()}
    repeats = 1 if targets else 10
    times = dict(zip(sides, best_times(list(sides.values()), repeats), strict=True))
    for kind in products:
        rival, unit, most = ("fp32", "x our fp32", 1.3)
        if kind in rivals:
            rival, unit, most = rivals[kind], "x OpenBLAS", 1.1
        # On a shared host one side may get a quiet moment that the other never does.
        pairs = zip(times[kind], times[rival], strict=True)
        ratio = statistics.median(ours / theirs for ours, theirs in pairs)
        yield Figure(f"{name}, {kind}", ratio, unit, at_most=most if targets else None)


def scratch(shape: Shape) -> float:
    """How far an fp16 product raises the peak of resident memory, in MB."""

    def peak() -> int:
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])

    product = Product(shape, "fp16")
    Path("/proc/self/clear_refs").write_text("5")  # Starts the peak again.
    before = peak()
    product.ours()()
    check(runtime.cudaDeviceSynchronize())
    return (peak() - before) / 1e6


def figures(build: Path) -> Iterator[Figure]:
    check(cublas.cublasCreate_v2(byref(handle)))
    # Later products reuse the first one's scratch, so they show only what grows.
    yield Figure("scratch, 4 of fp16 1024³", scratch(cube(1024, 4)), "MB", None, 16 * CORES)
    for name, shape in (
        ("40 of fp16 1024³", cube(1024, 40)),
        ("fp16 4096³", cube(4096)),
    ):
        yield Figure(f"further scratch, {name}", scratch(shape), "MB", at_most=4 * CORES)

    openblas = ctypes.CDLL(f"{build}/sdk/openblas/lib/libscipy_openblas.so")
    openblas.scipy_openblas_set_num_threads(CORES)
    openblas.scipy_openblas_get_corename.restype = ctypes.c_char_p
    kernels = openblas.scipy_openblas_get_corename().decode()
    product = Product(cube(1024), "fp32")
    rate = 2 * 1024**3 / min(best_times([product.ours()], 1)[0]) / 1e9
    yield Figure(f"1024³, fp32, on OpenBLAS's {kernels} kernels", rate, "GFLOP/s")
    for side in (512, 1024, 2048):
        yield from compare(openblas, f"{side}³", cube(side), targets=True)
    for name, shape in {
        "128³": cube(128),
        "1 token through a 768 x 3072 layer": Shape(3072, 1, 768, transposed=True),
        "8 tokens through that layer": Shape(3072, 8, 768, transposed=True),
        "96 attention heads, 128 x 128 x 64": Shape(128, 128, 64, 96, transposed=True),
    }.items():
        yield from compare(openblas, name, shape, targets=False)


if __name__ == "__main__":
    print(json.dumps([asdict(figure) for figure in figures(Path(sys.argv[1]))]))
