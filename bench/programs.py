"""Time this folder's CUDA programs: launches, start-up, scaling and the interpreter."""

import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from host import CORES, LEVELS, run
from models import on_softwarp
from results import Row, Table, figure

ARITHMETIC = Path(__file__).resolve().with_name("arithmetic.ptx")


def launch(build: Path) -> Table:
    rows: dict[str, Row] = {}
    for line in run(build, "launch").output.splitlines():
        kernel, mode, microseconds = line.split("\t")
        rows.setdefault(kernel, {"Launch, µs": kernel})[mode] = float(microseconds)
    return Table(list(rows.values()))


def start_up(build: Path) -> Iterator[Row]:
    runs = [run(build, "trivial") for _ in range(11)]
    seconds, peak = statistics.median(r.seconds for r in runs), max(r.peak_bytes for r in runs)
    yield figure("Trivial program", seconds * 1e3, f"ms, {peak / 1e6:.0f} MB")


def import_time(build: Path) -> Iterator[Row]:
    def seconds(*prefix: str) -> float:
        program = "import time; t = time.time(); import torch; print(time.time() - t)"
        return float(subprocess.check_output([*prefix, sys.executable, "-c", program]))

    added = statistics.median(seconds(*on_softwarp(build)) - seconds() for _ in range(15))
    yield figure("Added to `import torch`", added, "s")


def cold(build: Path) -> Iterator[Row]:
    """Several lengths, since the worst case is a program that ends before its compilation does."""

    def seconds(engine: str, steps: int) -> float:
        with tempfile.TemporaryDirectory() as cache:
            settings = {"SOFTWARP_ENGINE": engine, "SOFTWARP_CACHE_DIR": cache}
            return run(build, "smooth", 1 << 18, steps, **settings).seconds

    for steps in (10, 100, 1000):
        pairs = [(seconds("auto", steps), seconds("interpreter", steps)) for _ in range(7)]
        auto, interpreted = map(statistics.median, zip(*pairs, strict=True))
        name = f"Cold, {interpreted * 1e3:.0f} ms program"
        yield figure(name, auto / interpreted, "x interpreter")


def scaling(build: Path) -> Iterator[Row]:
    def measure(elements: int) -> tuple[float, int]:
        """The kernels' time, and the memory beyond the two arrays."""
        runs = [run(build, "smooth", elements, 8, SOFTWARP_ENGINE="jit") for _ in range(3)]
        # The lowest peak is that of a run that finds its compiled code in the cache.
        return min(float(r.output) for r in runs), min(r.peak_bytes for r in runs) - 8 * elements

    (small_time, small_extra), (large_time, large_extra) = measure(1 << 24), measure(10 << 24)
    yield figure("Time, 1,280 against 128 MiB", large_time / small_time, "x")
    yield figure("Memory beyond those data", large_extra / 1e6, f"and {small_extra / 1e6:.1f} MB")


def whole_programs(build: Path) -> Table:
    return Table([row for part in (start_up, import_time, cold, scaling) for row in part(build)])


def interpreter(build: Path) -> Table:
    def throughput(level: str, threads: int, *arguments: object) -> float:
        settings = {"SOFTWARP_SIMD": level, "SOFTWARP_THREADS": str(threads)}
        result = run(build, "throughput", *arguments, SOFTWARP_ENGINE="interpreter", **settings)
        return float(result.output)

    code = re.sub(r"//.*", "", ARITHMETIC.read_text())
    instructions_per_round = code[code.index("loop:") : code.index("done:")].count(";")

    def arithmetic(level: str, threads: int) -> float:
        return throughput(level, threads, "arithmetic", ARITHMETIC) * instructions_per_round / 1e6

    rates = {level: arithmetic(level, 1) for level in LEVELS}
    rows: list[Row] = [
        {
            "Interpreter, one core": level,
            "M warp instructions/s": rate,
            "Matmul, GFLOP/s": throughput(level, 1, "matmul") / 1e9,
        }
        for level, rate in rates.items()
    ]
    if CORES < 2:
        return Table(rows)
    speedup = arithmetic(LEVELS[-1], 2) / rates[LEVELS[-1]]
    return Table(rows, f"Two cores: {speedup:.2f} times as fast.")
