"""Measure the kernel compiler's CPU time and peak memory, and the cost of an empty cache."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from fnmatch import fnmatchcase
from pathlib import Path

import host
from results import Row, Table

CUB = {"sort": "CUB's radix sort", "variance": "CUB's segmented variance"}
GENERATED = {
    "memory": "Loads and stores",
    "guarded": "Guarded loads",
    "arithmetic": "Arithmetic",
    "barriers": "Barriers",
}
TITLES = {
    **CUB,
    "attention": "Triton attention",
    **{
        f"{kind}-{length}": f"{title}, {length:,} instructions"
        for kind, title in GENERATED.items()
        for length in (500, 5000, 50_000)
    },
}
PROGRAM = "program"
HEAT_STEPS = 24


def save_request(build: Path, name: str, request: Path) -> None:
    if name in CUB:
        command = [f"{build}/bench/cub_kernels", name]
    else:
        command = [sys.executable, str(Path(__file__).with_name("large_kernel.py")), name]
    settings = {
        "SOFTWARP_ENGINE": "jit",
        "SOFTWARP_CACHE_SIZE": "0",
        "SOFTWARP_JIT_REQUEST": str(request),
    }
    with host.start(build, command, **settings) as process:
        process.communicate()
    if process.returncode != 0:
        sys.exit(f"bench: the kernel '{name}' failed")
    if not request.exists():
        sys.exit(f"bench: the kernel '{name}' ran without being compiled")


def compilation(build: Path, name: str) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        request = Path(folder, "request")
        save_request(build, name, request)
        command = [build / "lib/softwarp/compiler"]
        with (
            request.open("rb") as source,
            subprocess.Popen(command, stdin=source, stdout=subprocess.DEVNULL) as compiler,
        ):
            _, compiler.returncode, usage = os.wait4(compiler.pid, 0)
    if compiler.returncode != 0:
        sys.exit(f"bench: the compiler failed on the kernel '{name}'")
    seconds, megabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6
    print(f"{name}: {seconds:.2f} s, {megabytes:.0f} MB", file=sys.stderr)
    return {"Kernel": TITLES[name], "CPU, s": seconds, "Peak, MB": megabytes}


def cold_start(build: Path) -> str:
    def cold_then_warm() -> list[float]:
        with tempfile.TemporaryDirectory() as cache:
            settings = {"SOFTWARP_ENGINE": "auto", "SOFTWARP_CACHE_DIR": cache}
            return [host.run(build, "heat", HEAT_STEPS, **settings).seconds for _ in range(3)]

    rounds = [cold_then_warm() for _ in range(3)]
    warm = statistics.median(times[2] for times in rounds)
    first, second = (statistics.median(times[i] / times[2] for times in rounds) for i in (0, 1))
    return (
        f"A program of {warm:.1f} s takes {first:.2f} times as long with an empty cache, "
        f"and {second:.2f} times on its second run."
    )


def select(patterns: list[str]) -> list[str]:
    names = [*TITLES, PROGRAM]
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in names):
            sys.exit(f"bench: no row matches '{pattern}'; the rows are {', '.join(names)}")
    return [name for name in names if any(fnmatchcase(name, each) for each in patterns or ["*"])]


def measure(build: Path, patterns: list[str]) -> Table:
    names = select(patterns)
    rows = [compilation(build, name) for name in names if name != PROGRAM]
    return Table(rows, cold_start(build) if PROGRAM in names else "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=lambda path: Path(path).resolve(), help="the build folder")
    parser.add_argument("rows", nargs="*", help="names or patterns, such as sort or '*-500'")
    args = parser.parse_args()
    table = measure(args.build, args.rows)
    print(table.markdown(host.describe()) if table.rows else table.note)


if __name__ == "__main__":
    main()
