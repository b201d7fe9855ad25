"""The seeded data and the launch shape of each kernel in kernels/."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from timing import Array


@dataclass(frozen=True)
class Output:
    """An array that the kernel writes, with its contents before the launch."""

    initial: Array


Argument = int | float | Array | Output


@dataclass(frozen=True)
class Case:
    file: str  # The name of its source files in kernels/, without the suffix.
    grid: tuple[int, int]
    block: tuple[int, int]
    arguments: list[Argument]
    # The allowed error, relative to the largest result, and the fraction that may exceed it.
    tolerance: float = 1e-5
    outliers: float = 0
    # The native baseline is OpenBLAS for a matmul, and else the OpenMP function of the same name.
    is_matmul: bool = False


def uniform(seed: int, count: int, low: float = -1, high: float = 1) -> Array:
    values = np.random.default_rng(seed).random(count, np.float32)
    values *= high - low
    values += low
    return values


def integers(seed: int, count: int, below: int, dtype: Any = np.int32) -> Array:
    values: Array = np.random.default_rng(seed).integers(below, size=count, dtype=dtype)
    return values


def zeros(count: int, dtype: Any = np.float32) -> Output:
    return Output(np.zeros(count, dtype))


def launch_1d(threads: int) -> tuple[tuple[int, int], tuple[int, int]]:
    return (-(-threads // 256), 1), (256, 1)


def launch_2d(side: int, x: int, y: int) -> tuple[tuple[int, int], tuple[int, int]]:
    return (-(-side // x), -(-side // y)), (x, y)


def saxpy(n: int = 30_000_000) -> Case:
    return Case("streaming", *launch_1d(n), [n, 2.5, uniform(1, n), Output(uniform(2, n))])


def add_float4(n: int = 6_000_000) -> Case:
    return Case("streaming", *launch_1d(n), [uniform(1, 4 * n), uniform(2, 4 * n), zeros(4 * n), n])


def grid_stride(n: int = 30_000_000) -> Case:
    # 32 blocks for each of an A100's multiprocessors.
    return Case("streaming", (32 * 108, 1), (256, 1), [uniform(1, n), zeros(n), 0.1, n])


def stencil(n: int = 5000) -> Case:
    return Case("stencil", *launch_2d(n, 16, 16), [uniform(1, n * n), zeros(n * n), n, n])


def convolution(n: int = 4000) -> Case:
    arguments: list[Argument] = [uniform(1, n * n), uniform(2, 25), zeros(n * n), n, n]
    return Case("stencil", *launch_2d(n, 32, 8), arguments)


def transpose(n: int = 4000) -> Case:
    arguments: list[Argument] = [uniform(1, n * n), zeros(n * n), n]
    return Case("transpose", (n // 32, n // 32), (32, 8), arguments, tolerance=0)


def matmul(tile: int, n: int = 1024) -> Case:
    arguments: list[Argument] = [uniform(1, n * n), uniform(2, n * n), zeros(n * n), n]
    return Case("matmul", *launch_2d(n, tile, tile), arguments, is_matmul=True)


def reduce_tree(n: int = 60_000_000) -> Case:
    return Case(
        "reduce", *launch_1d(n // 2), [integers(1, n, 16), zeros(1, np.int32), n], tolerance=0
    )


def reduce_shuffle(n: int = 30_000_000) -> Case:
    # Small whole numbers, whose sum is the same in any order.
    a, b = ((integers(seed, n, 7, np.int8) - 3).astype(np.float32) for seed in (1, 2))
    return Case("reduce", *launch_1d(n), [a, b, zeros(1), n], tolerance=0)


def scan(n: int = 256 * 100_000) -> Case:
    return Case("scan", *launch_1d(n), [integers(1, n, 1024), zeros(n, np.int32), n], tolerance=0)


def softmax(rows: int = 16_384, columns: int = 1024) -> Case:
    n = rows * columns
    return Case("softmax", (rows, 1), (256, 1), [uniform(1, n, -8, 8), zeros(n), rows, columns])


def histogram(n: int = 40_000_000) -> Case:
    arguments: list[Argument] = [integers(1, n, 256, np.uint8), zeros(256, np.int32), n]
    return Case("histogram", (8 * 108, 1), (256, 1), arguments, tolerance=0)


def nbody(n: int = 8192) -> Case:
    return Case("nbody", *launch_1d(n), [uniform(1, 4 * n, 0, 1), zeros(4 * n), 0.01, n], 1e-4)


def mandelbrot(n: int = 2048) -> Case:
    # At the edge of the set, a difference in rounding changes a pixel's iteration count.
    arguments: list[Argument] = [zeros(n * n, np.int32), n, n, 256]
    return Case("mandelbrot", *launch_2d(n, 16, 16), arguments, tolerance=0, outliers=0.005)


def spmv(rows: int = 500_000) -> Case:
    starts = np.cumulative_sum(integers(1, rows, 25) + 4, dtype=np.int32, include_initial=True)
    n = int(starts[-1])
    matrix = [starts, integers(2, n, rows), uniform(3, n)]
    return Case("spmv", *launch_1d(rows), [*matrix, uniform(4, rows), zeros(rows), rows])


def black_scholes(n: int = 8_000_000) -> Case:
    options = [uniform(1, n, 5, 30), uniform(2, n, 1, 100), uniform(3, n, 0.25, 10)]
    return Case("transcendental", *launch_1d(n), [*options, zeros(n), zeros(n), 0.02, 0.3, n])


def waves(n: int = 2_000_000) -> Case:
    return Case("transcendental", *launch_1d(n), [uniform(1, n, 0, 3), zeros(n), 16, n], 1e-4)


CASES: dict[str, Callable[[], Case]] = {
    "saxpy": saxpy,
    "add_float4": add_float4,
    "grid_stride": grid_stride,
    "stencil": stencil,
    "convolution": convolution,
    "transpose": transpose,
    "matmul16": partial(matmul, 16),
    "matmul32": partial(matmul, 32),
    "reduce_tree": reduce_tree,
    "reduce_shuffle": reduce_shuffle,
    "scan": scan,
    "softmax": softmax,
    "histogram": histogram,
    "nbody": nbody,
    "mandelbrot": mandelbrot,
    "spmv": spmv,
    "black_scholes": black_scholes,
    "waves": waves,
}
