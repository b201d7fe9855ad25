"""Measure the engine and a program's start-up, and print the figures beside their targets."""

import argparse
import os
import platform
import re
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

ARITHMETIC = Path(__file__).resolve().with_name("arithmetic.ptx")
CPU_INFO = Path("/proc/cpuinfo").read_text()
NEEDED_FLAGS: dict[str, set[str]] = {
    "portable": set(),
    "avx2": {"avx2", "fma", "f16c", "bmi2"},
    "avx512": {"avx512f", "avx512vl", "avx512bw", "avx512dq"},
}


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str
    at_least: float | None = None
    at_most: float | None = None

    def __str__(self) -> str:
        line = f"{self.name:<36}{self.value:>8.2f} {self.unit:<24}"
        if self.at_least is not None:
            line += f"at least {self.at_least:<5g}{self.verdict(self.value >= self.at_least)}"
        if self.at_most is not None:
            line += f"at most {self.at_most:<6g}{self.verdict(self.value <= self.at_most)}"
        return line.rstrip()

    @staticmethod
    def verdict(met: bool) -> str:
        return "met" if met else "MISSED"


def instructions_per_round() -> int:
    code = re.sub(r"//.*", "", ARITHMETIC.read_text())
    return code[code.index("loop:") : code.index("done:")].count(";")


def command(build: Path, program: str) -> list[str]:
    return [f"{build}/bin/softwarp", "run", "--quiet", "--", f"{build}/bench/{program}"]


def throughput(build: Path, arguments: list[str], level: str, threads: int) -> float:
    settings = {"SOFTWARP_SIMD": level, "SOFTWARP_THREADS": str(threads)}
    full = [*command(build, "throughput"), *arguments]
    return float(subprocess.check_output(full, env={**os.environ, **settings}))


def start_up(build: Path) -> tuple[float, float]:
    """Seconds and peak resident bytes. Linux counts this script's own size as the least peak."""
    arguments = command(build, "trivial")
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(arguments[0], arguments, os.environ), 0)
    seconds = time.perf_counter() - start
    if status != 0:
        sys.exit("measure: the trivial program failed")
    return seconds, usage.ru_maxrss * 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    build = parser.parse_args().build.resolve()

    cores = len(os.sched_getaffinity(0))
    model = re.search(r"model name\s*: (.*)", CPU_INFO)
    print(f"{model[1] if model else platform.machine()}, {cores} cores")

    def arithmetic(level: str, threads: int) -> float:
        rounds = throughput(build, ["arithmetic", str(ARITHMETIC)], level, threads)
        return rounds * instructions_per_round() / 1e6

    levels = [level for level, flags in NEEDED_FLAGS.items() if flags <= set(CPU_INFO.split())]
    for level in levels:
        # The target is for the level that this CPU gets by default.
        one_core, target = arithmetic(level, 1), 150 if level == levels[-1] else None
        print(Figure(f"arithmetic, {level}, one core", one_core, "M warp instructions/s", target))
    if cores >= 2:
        ratio = arithmetic(levels[-1], 2) / one_core
        print(Figure("arithmetic, two cores against one", ratio, "x", at_least=1.7))
    for level in levels:
        flops = throughput(build, ["matmul"], level, 1)
        print(Figure(f"tiled matmul, {level}, one core", flops / 1e9, "GFLOP/s"))

    seconds, peaks = zip(*(start_up(build) for _ in range(11)), strict=True)
    print(
        Figure("trivial program, median time", statistics.median(seconds) * 1e3, "ms", at_most=100)
    )
    print(Figure("trivial program, peak memory", max(peaks) / 1e6, "MB", at_most=50))


if __name__ == "__main__":
    main()
