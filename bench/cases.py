"""The seeded data and the launch shape of each kernel in kernels/."""

from collections.abc import Callable
from functools import partial

import numpy as np
from case import (
    SGEMM,
    Argument,
    Case,
    Output,
    Shape,
    cover,
    integers,
    random_bytes,
    uniform,
    whole_numbers,
    zeros,
)


def saxpy(n: int = 30_000_000) -> Case:
    return Case("streaming", *cover(n, 256), [n, 2.5, uniform(1, n), Output(uniform(2, n))])


def add_float4(n: int = 6_000_000) -> Case:
    return Case(
        "streaming", *cover(n, 256), [uniform(1, 4 * n), uniform(2, 4 * n), zeros(4 * n), n]
    )


def grid_stride(n: int = 30_000_000) -> Case:
    # 32 blocks for each of an A100's multiprocessors.
    return Case("streaming", (32 * 108,), (256,), [uniform(1, n), zeros(n), 0.1, n])


def splitmix64(n: int = 10_000_000) -> Case:
    arguments: list[Argument] = [np.uint64(3 << 40), zeros(n, np.uint64), np.uint64(n)]
    return Case("streaming", *cover(n, 128), arguments, tolerance=0)


def axpy_half2(n: int = 12_000_000) -> Case:
    # Any sign and fraction, with magnitudes from 1 to 2.
    x, y = (
        (random_bytes(s, 4 * n).view(np.uint16) & 0x83FF | 0x3C00).view(np.float16) for s in (1, 2)
    )
    return Case("half", *cover(n, 256), [0.75, x, Output(y), n], tolerance=0)


def particles(n: int = 3_000_000) -> Case:
    return Case("particles", *cover(n, 100), [Output(uniform(1, 7 * n, 1, 2)), 0.01, n])


def max_pool(planes: int = 32 * 64, side: int = 56) -> Case:
    n = planes * side * side
    arguments: list[Argument] = [uniform(1, 4 * n), zeros(n), planes, side, side]
    return Case("tensor", *cover(n, 512), arguments, tolerance=0)


def bias_relu(batch: int = 48, channels: int = 96, pixels: int = 55 * 55) -> Case:
    n = batch * channels * pixels
    sizes = map(np.int64, (channels, pixels, n))
    return Case("tensor", (4096,), (512,), [uniform(1, n), uniform(2, channels), zeros(n), *sizes])


def stencil(flat: bool = False, n: int = 5000) -> Case:
    launch = cover(n * n, 256) if flat else cover(n, 16, 16)
    return Case("stencil", *launch, [uniform(1, n * n), zeros(n * n), n, n], baseline="stencil")


def convolution(n: int = 4000) -> Case:
    arguments: list[Argument] = [uniform(1, n * n), uniform(2, 25), zeros(n * n), n, n]
    return Case("stencil", *cover(n, 32, 8), arguments)


def diffuse_halo(n: int = 3800) -> Case:
    grid, _ = cover(n, 16, 16)
    return Case("stencil", grid, (18, 18), [uniform(1, n * n), zeros(n * n), 0.2, n, n])


def heat3d_periodic(n: int = 190) -> Case:
    cube = np.random.default_rng(1).random(n**3)
    arguments: list[Argument] = [cube, zeros(n**3, np.float64), np.float64(0.1), n]
    return Case("volume", *cover(n, 8, 8, 4), arguments, tolerance=1e-14)


def heat3d_clamped(n: int = 230) -> Case:
    return Case("volume", *cover(n, 4, 4, 4), [uniform(1, n**3), zeros(n**3), 0.1, n])


def jacobi_grid_sync(n: int = 1_000_000, steps: int = 32) -> Case:
    lines = [Output(uniform(1, n, 1, 2)) for _ in range(2)]
    return Case("cooperative", (64,), (256,), [*lines, steps, n], cooperative=True)


def grayscale(n: int = 5000) -> Case:
    arguments: list[Argument] = [random_bytes(1, 3 * n * n), zeros(n * n, np.uint8), n, n]
    return Case("image", *cover(n, 32, 32), arguments, tolerance=0)


def blur_halo(n: int = 6200) -> Case:
    arguments: list[Argument] = [random_bytes(1, n * n), zeros(n * n, np.uint8), n, n]
    return Case("image", *cover(n, 16, 16), arguments, tolerance=0)


def life(n: int = 6500) -> Case:
    arguments: list[Argument] = [random_bytes(1, n * n) & 1, zeros(n * n, np.uint8), n, n]
    return Case("image", *cover(n, 8, 8), arguments, tolerance=0)


def transpose(n: int = 4000) -> Case:
    arguments: list[Argument] = [uniform(1, n * n), zeros(n * n), n]
    return Case("transpose", (n // 32, n // 32), (32, 8), arguments, tolerance=0)


def matmul(file: str, tile: int, block: Shape, n: int = 1024) -> Case:
    grid, _ = cover(n, tile, tile)
    arguments: list[Argument] = [uniform(1, n * n), uniform(2, n * n), zeros(n * n), n]
    return Case(file, grid, block, arguments, baseline=SGEMM)


def gemv(file: str, threads_per_row: int, rows: int = 6000, columns: int = 4000) -> Case:
    operands = [uniform(1, rows * columns), uniform(2, columns)]
    launch = cover(rows * threads_per_row, 128)
    return Case(file, *launch, [*operands, zeros(rows), rows, columns], baseline="gemv")


def gemv_dp4a(rows: int = 200_000, words: int = 96) -> Case:
    operands = [random_bytes(1, 4 * rows * words), random_bytes(2, 4 * words)]
    arguments: list[Argument] = [*operands, zeros(rows, np.int32), rows, words]
    return Case("gemv", *cover(rows, 64), arguments, tolerance=0)


def reduce_tree(n: int = 60_000_000) -> Case:
    return Case(
        "reduce", *cover(n // 2, 256), [integers(1, n, 16), zeros(1, np.int32), n], tolerance=0
    )


def reduce_shuffle(n: int = 30_000_000) -> Case:
    arguments: list[Argument] = [whole_numbers(1, n), whole_numbers(2, n), zeros(1), n]
    return Case("shuffle", *cover(n, 256), arguments, tolerance=0)


def segment_sums(n: int = 256 * 100_000) -> Case:
    arguments: list[Argument] = [uniform(1, n), zeros(n // 256), n]
    return Case("reduce", *cover(n, 256), arguments, baseline="segment_sums")


def sum_atomic(n: int = 16_000_000) -> Case:
    return Case("reduce", *cover(n, 256), [whole_numbers(1, n), zeros(1), n], tolerance=0)


def scan(n: int = 256 * 100_000) -> Case:
    return Case("scan", *cover(n, 256), [integers(1, n, 1024), zeros(n, np.int32), n], tolerance=0)


def scan_blelloch(n: int = 512 * 25_000) -> Case:
    return Case(
        "scan", *cover(n // 2, 256), [integers(1, n, 1024), zeros(n, np.int32), n], tolerance=0
    )


def bitonic_sort(n: int = 256 * 24_000) -> Case:
    keys = random_bytes(1, 4 * n).view(np.int32)
    return Case("sort", *cover(n, 256), [keys, zeros(n, np.int32), n], tolerance=0)


def top_k(rows: int = 200, columns: int = 512 * 150) -> Case:
    arguments: list[Argument] = [uniform(1, rows * columns), zeros(8 * columns), rows, columns]
    return Case("sort", *cover(columns, 128), arguments, tolerance=0)


def wavefront(tiles: int = 40_000) -> Case:
    n = 256 * tiles
    arguments: list[Argument] = [integers(1, n, 16) - 8, zeros(n, np.int32), 3, tiles]
    return Case("wavefront", (tiles,), (16,), arguments, tolerance=0)


def softmax(rows: int = 16_384, columns: int = 1024) -> Case:
    n = rows * columns
    return Case("softmax", (rows,), (256,), [uniform(1, n, -8, 8), zeros(n), rows, columns])


def layer_norm(rows: int = 16_384, columns: int = 768) -> Case:
    operands = [uniform(1, rows * columns, -1, 3), uniform(2, columns), uniform(3, columns)]
    return Case("shuffle", (rows,), (128,), [*operands, zeros(rows * columns), rows, columns])


def histogram(n: int = 40_000_000) -> Case:
    arguments: list[Argument] = [integers(1, n, 256, np.uint8), zeros(256, np.int32), n]
    return Case("histogram", (8 * 108,), (256,), arguments, tolerance=0)


def histogram_global(n: int = 16_000_000) -> Case:
    arguments: list[Argument] = [random_bytes(1, n), zeros(256, np.int32), n]
    return Case("histogram", *cover(n, 256), arguments, tolerance=0, baseline="histogram")


def kmeans(n: int = 800_000, features: int = 16, clusters: int = 24) -> Case:
    operands = [whole_numbers(1, features * n), whole_numbers(2, clusters * features)]
    arguments: list[Argument] = [*operands, zeros(n, np.int32), features, clusters, n]
    return Case("kmeans", *cover(n, 256), arguments, tolerance=0)


def nbody(n: int = 8192) -> Case:
    return Case("nbody", *cover(n, 256), [uniform(1, 4 * n, 0, 1), zeros(4 * n), 0.01, n], 1e-4)


def mandelbrot(n: int = 2048) -> Case:
    # At the edge of the set, a difference in rounding changes a pixel's iteration count.
    arguments: list[Argument] = [zeros(n * n, np.int32), n, n, 256]
    return Case("mandelbrot", *cover(n, 16, 16), arguments, tolerance=0, outliers=0.005)


def spmv(rows: int = 500_000) -> Case:
    starts = np.cumulative_sum(integers(1, rows, 25) + 4, dtype=np.int32, include_initial=True)
    n = int(starts[-1])
    matrix = [starts, integers(2, n, rows), uniform(3, n)]
    return Case("spmv", *cover(rows, 256), [*matrix, uniform(4, rows), zeros(rows), rows])


def black_scholes(n: int = 8_000_000) -> Case:
    options = [uniform(1, n, 5, 30), uniform(2, n, 1, 100), uniform(3, n, 0.25, 10)]
    return Case("transcendental", *cover(n, 256), [*options, zeros(n), zeros(n), 0.02, 0.3, n])


def waves(n: int = 2_000_000) -> Case:
    return Case("transcendental", *cover(n, 256), [uniform(1, n, 0, 3), zeros(n), 16, n], 1e-4)


Cases = dict[str, Callable[[], Case]]

# Spellings of one algorithm, with the same data and the same traffic to global memory.
FAMILIES: dict[str, Cases] = {
    "stencil": {
        "stencil": stencil,
        "stencil_unsigned": stencil,
        "stencil_size_t": stencil,
        "stencil_flat": partial(stencil, flat=True),
    },
    "tiled matmul": {
        "matmul16": partial(matmul, "matmul", 16, (16, 16)),
        "matmul_flat_unsigned": partial(matmul, "matmul", 16, (256,)),
        "matmul_flat_signed": partial(matmul, "matmul", 16, (256,)),
        "matmul_swapped": partial(matmul, "matmul", 16, (16, 16)),
    },
    "tree sum": dict.fromkeys(
        ("sum_halving", "sum_unrolled", "sum_modulo", "sum_strided"), segment_sums
    ),
}

CASES: Cases = {
    "saxpy": saxpy,
    "add_float4": add_float4,
    "grid_stride": grid_stride,
    "splitmix64": splitmix64,
    "axpy_half2": axpy_half2,
    "particles": particles,
    "max_pool": max_pool,
    "bias_relu": bias_relu,
    **FAMILIES["stencil"],
    "convolution": convolution,
    "diffuse_halo": diffuse_halo,
    "heat3d_periodic": heat3d_periodic,
    "heat3d_clamped": heat3d_clamped,
    "jacobi_grid_sync": jacobi_grid_sync,
    "grayscale": grayscale,
    "blur_halo": blur_halo,
    "life": life,
    "transpose": transpose,
    **FAMILIES["tiled matmul"],
    "matmul32": partial(matmul, "matmul", 32, (32, 32)),
    "matmul10": partial(matmul, "matmul", 10, (10, 10)),
    "matmul_naive": partial(matmul, "matmul", 16, (16, 16), 1000),
    "sgemm_4x4": partial(matmul, "sgemm", 64, (16, 16)),
    "sgemm_8x8": partial(matmul, "sgemm", 128, (256,)),
    "gemv_thread": partial(gemv, "gemv", 1),
    "gemv_warp": partial(gemv, "shuffle", 32),
    "gemv_dp4a": gemv_dp4a,
    "spmv": spmv,
    "reduce_tree": reduce_tree,
    "reduce_shuffle": reduce_shuffle,
    **FAMILIES["tree sum"],
    "sum_atomic": sum_atomic,
    "scan": scan,
    "scan_blelloch": scan_blelloch,
    "bitonic_sort": bitonic_sort,
    "top_k": top_k,
    "wavefront": wavefront,
    "softmax": softmax,
    "layer_norm": layer_norm,
    "histogram": histogram,
    "histogram_global": histogram_global,
    "kmeans": kmeans,
    "nbody": nbody,
    "mandelbrot": mandelbrot,
    "black_scholes": black_scholes,
    "waves": waves,
}
