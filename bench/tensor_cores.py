"""Time tensor-core GEMM kernels against OpenBLAS's SGEMM. It runs under Softwarp."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from case import Case, uniform, zeros
from results import Row, Table
from runners import Cuda, OpenBlas
from timing import best_times, verify

SIZE, TILE = 1536, 128
KERNELS = {"gemm_wmma": "WMMA", "gemm_mma": "`mma.sync`, `ldmatrix`, `cp.async`"}


def rows(build: Path) -> Iterator[Row]:
    a, b = (uniform(seed, SIZE**2).astype("float16") for seed in (1, 2))
    case = Case("tensor_cores", (SIZE // TILE,) * 2, (256,), [a, b, zeros(SIZE**2), SIZE])
    runners: dict[str, Cuda | OpenBlas]
    runners = {"Softwarp": Cuda(build / "bench/kernels"), "OpenBLAS": OpenBlas()}
    for name, title in KERNELS.items():
        with ExitStack() as cleanup:
            prepared = {label: each.prepare(name, case, cleanup) for label, each in runners.items()}
            verify(name, prepared, "OpenBLAS", case.tolerance)
            seconds = best_times(prepared)
        yield {
            f"f16 GEMM, {SIZE}³": title,
            "GFLOP/s": 2 * SIZE**3 / seconds["Softwarp"] / 1e9,
            "x SGEMM": seconds["Softwarp"] / seconds["OpenBLAS"],
        }


if __name__ == "__main__":
    Table(list(rows(Path(sys.argv[1])))).print_json()
