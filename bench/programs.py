"""The figures that come from whole programs."""

import json
import re
import statistics
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import checking
import dry_run
import models
import tracing
from figure import Figure
from host import CORES, LEVELS, run, start

ARITHMETIC = Path(__file__).resolve().with_name("arithmetic.ptx")


def launch(build: Path) -> Iterator[Figure]:
    for line in run(build, "launch").output.splitlines():
        case, microseconds = line.split("\t")
        target = 5 if case.startswith("empty") and case.endswith("back to back") else None
        yield Figure(f"launch, {case}", float(microseconds), "us", at_most=target)


def start_up(build: Path) -> Iterator[Figure]:
    runs = [run(build, "trivial") for _ in range(11)]
    seconds, peak = statistics.median(r.seconds for r in runs), max(r.peak_bytes for r in runs)
    yield Figure("trivial program, median time", seconds * 1e3, "ms", at_most=100)
    yield Figure("trivial program, peak memory", peak / 1e6, "MB", at_most=50)


def cold(build: Path) -> Iterator[Figure]:
    """Several lengths, since the worst is one that starts the compiler and ends before it does."""

    def seconds(engine: str, steps: int) -> float:
        with tempfile.TemporaryDirectory() as cache:
            settings = {"SOFTWARP_ENGINE": engine, "SOFTWARP_CACHE_DIR": cache}
            return run(build, "smooth", 1 << 18, steps, **settings).seconds

    for steps in (10, 100, 1000):
        pairs = [(seconds("auto", steps), seconds("interpreter", steps)) for _ in range(7)]
        auto, interpreted = map(statistics.median, zip(*pairs, strict=True))
        name = f"cold run of a {interpreted * 1e3:.0f} ms program"
        yield Figure(name, auto / interpreted, "x the interpreter", at_most=1.2)


def scaling(build: Path) -> Iterator[Figure]:
    def measure(elements: int) -> tuple[float, int]:
        """The kernels' time, and the memory beyond the two arrays."""
        runs = [run(build, "smooth", elements, 8, SOFTWARP_ENGINE="jit") for _ in range(3)]
        # The least peak is that of a run that finds its code in the cache.
        return min(float(r.output) for r in runs), min(r.peak_bytes for r in runs) - 8 * elements

    (small_time, small_extra), (large_time, large_extra) = measure(1 << 24), measure(10 << 24)
    yield Figure("ten times the data, time", large_time / small_time, "x", at_most=11)
    yield Figure("memory beyond 128 MiB of data", small_extra / 1e6, "MB")
    growth = (large_extra - small_extra) / 1e6
    yield Figure("ten times the data, further memory beyond it", growth, "MB", at_most=4)


def interpreter(build: Path) -> Iterator[Figure]:
    def throughput(level: str, threads: int, *arguments: object) -> float:
        settings = {"SOFTWARP_SIMD": level, "SOFTWARP_THREADS": str(threads)}
        result = run(build, "throughput", *arguments, SOFTWARP_ENGINE="interpreter", **settings)
        return float(result.output)

    code = re.sub(r"//.*", "", ARITHMETIC.read_text())
    instructions_per_round = code[code.index("loop:") : code.index("done:")].count(";")

    def arithmetic(level: str, threads: int) -> float:
        return throughput(level, threads, "arithmetic", ARITHMETIC) * instructions_per_round / 1e6

    for level in LEVELS:
        # The target is for the level that this CPU gets by default.
        one_core, target = arithmetic(level, 1), 150 if level == LEVELS[-1] else None
        name = f"interpreter, arithmetic, {level}, one core"
        yield Figure(name, one_core, "M warp instructions/s", target)
    if CORES >= 2:
        ratio = arithmetic(LEVELS[-1], 2) / one_core
        yield Figure("interpreter, arithmetic, two cores against one", ratio, "x", at_least=1.7)
    for level in LEVELS:
        flops = throughput(level, 1, "matmul")
        yield Figure(f"interpreter, tiled matmul, {level}, one core", flops / 1e9, "GFLOP/s")


def from_script(build: Path, script: str, **settings: str) -> Iterator[Figure]:
    """Runs a script of this folder under Softwarp. It prints its figures as JSON."""
    command = [sys.executable, str(Path(__file__).with_name(script)), str(build)]
    with start(build, command, **settings) as process:
        output, _ = process.communicate()
    if process.returncode != 0:
        sys.exit(f"bench: {script} failed")
    return (Figure(**figure) for figure in json.loads(output))


def gemm(build: Path) -> Iterator[Figure]:
    # OpenBLAS's idle threads spin for 2 to the power of this many cycles.
    return from_script(build, "products.py", OPENBLAS_THREAD_TIMEOUT="22")


def tensor_cores(build: Path) -> Iterator[Figure]:
    return from_script(
        build, "tensor_cores.py", OPENBLAS_THREAD_TIMEOUT="22", SOFTWARP_ENGINE="jit"
    )


def convolutions(build: Path) -> Iterator[Figure]:
    """Each layer counts as often as the network has it."""
    for batch in (8, 1):
        # For each case and layer, both sides' times in each run.
        cases: dict[str, dict[str, list[list[float]]]] = defaultdict(lambda: defaultdict(list))
        for _ in range(3):
            for line in run(build, "convolutions", "times", batch).output.splitlines():
                layout, direction, layer, times, *seconds = line.split("\t")
                cases[f"{layout}, {direction}"][layer].append(
                    [int(times) * float(s) for s in seconds]
                )
        for case, layers in cases.items():
            ours, direct = (
                sum(min(pair[side] for pair in runs) for runs in layers.values()) for side in (0, 1)
            )
            name = f"ResNet-50, batch {batch}, {case}"
            yield Figure(name, ours / direct, "x oneDNN's time", at_most=1.25)
    for batch in (8, 256):
        kilobytes = int(run(build, "convolutions", "scratch", batch).output)
        yield Figure(f"scratch of a 3x3 layer, batch {batch}", kilobytes * 1024 / 1e6, "MB")


PARTS: dict[str, Callable[[Path], Iterator[Figure]]] = {
    "launch": launch,
    "start-up": start_up,
    "cold": cold,
    "scaling": scaling,
    "interpreter": interpreter,
}

# Each of these has a table of its own in docs/performance.md, and can be written there alone.
SECTIONS: dict[str, Callable[[Path], Iterator[Figure]]] = {
    "tensor-cores": tensor_cores,
    "gemm": gemm,
    "convolutions": convolutions,
    "dry": dry_run.measure,
    "tracing": tracing.measure,
    "check": checking.measure,
    "pytorch": models.measure,
    "nccl": lambda build: from_script(build, "all_reduce.py"),
}
