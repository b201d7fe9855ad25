"""Time the kernels of kernels/ against native code and Intel's OpenCL. It runs under Softwarp."""

import argparse
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from statistics import geometric_mean

from case import SGEMM
from cases import CASES, FAMILIES
from results import Row, Table, cell
from runners import Cuda, Intel, OpenBlas, OpenMp
from timing import ROUNDS, best_times, verify

Seconds = dict[str, dict[str, float]]  # Each kernel's times on "Softwarp" and on its baselines.

# Both libraries read these when they are loaded.
AVX2_SETTINGS = {"CL_CONFIG_CPU_TARGET_ARCH": "core-avx2", "OPENBLAS_CORETYPE": "Haswell"}


def vector_bits(library: Path, function: str) -> int:
    """The widest registers that the function's parallel region computes in, or 0 for scalars."""
    command = ["objdump", "--no-show-raw-insn", f"--disassemble={function}._omp_fn.0", str(library)]
    code = subprocess.check_output(command, text=True)
    arithmetic = r"(?:add|mul|max|fn?madd\d+)p[sd]|p(?:add|min|erm|dp)\w+"
    used = re.findall(rf"\tv(?:{arithmetic}) .*%([xyz])mm\d", code)
    return max((128 << "xyz".index(letter) for letter in used), default=0)


def ratios(seconds: Seconds) -> dict[str, dict[str, float]]:
    """For each baseline, Softwarp's time over its time, on the kernels that it ran."""
    found: dict[str, dict[str, float]] = {}
    for name, times in seconds.items():
        for label in list(times)[1:]:
            found.setdefault(label, {})[name] = times["Softwarp"] / times[label]
    return found


def rows(seconds: Seconds) -> list[Row]:
    table: dict[str, Row] = {
        name: {"Kernel": f"`{name}`", "ms": times["Softwarp"] * 1e3}
        for name, times in seconds.items()
    }
    means: Row = {"Kernel": "Geometric mean"}
    for label, column in ratios(seconds).items():
        means[f"x {label}"] = geometric_mean(column.values())
        for name, ratio in column.items():
            table[name][f"x {label}"] = ratio
    return [*table.values(), means]


def summary(seconds: Seconds) -> Iterator[str]:
    for label, column in ratios(seconds).items():
        worst = max(column, key=column.__getitem__)
        mean, most = cell(geometric_mean(column.values())), cell(column[worst])
        yield f"Against {label}: {mean} x in geometric mean, and {most} x at worst (`{worst}`)."
    for family, members in FAMILIES.items():
        if members.keys() <= seconds.keys():
            spreads = []
            for label in seconds[next(iter(members))]:
                if label != "native":
                    times = [seconds[name][label] for name in members]
                    spreads.append(f"{cell(max(times) / min(times))} on {label}")
            yield f"Slowest over fastest spelling of the {family}: {', '.join(spreads)}."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("kernels", nargs="*", help="the default is all of them")
    parser.add_argument(
        "--openmp",
        choices=["native", "avx2"],
        default="native",
        help="avx2 limits OpenBLAS and Intel's runtime too, and goes with SOFTWARP_SIMD=avx2",
    )
    parser.add_argument("--no-intel", action="store_true", help="compare with native code alone")
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    args = parser.parse_intermixed_args()
    if unknown := [name for name in args.kernels if name not in CASES]:
        sys.exit(f"bench: unknown kernel '{unknown[0]}'; the kernels are {', '.join(CASES)}")
    if args.openmp == "avx2":
        os.environ.update(AVX2_SETTINGS)

    folder = args.build.resolve() / "bench/kernels"
    library = folder / f"libopenmp_{args.openmp}.so"
    cuda, openmp, blas = Cuda(folder), OpenMp(library), OpenBlas()
    intel = {} if args.no_intel else {"Intel": Intel()}
    seconds = {}
    for name in args.kernels or CASES:
        case = CASES[name]()
        runners: dict[str, Cuda | OpenMp | OpenBlas | Intel]
        runners = {"Softwarp": cuda, "native": blas if case.baseline == SGEMM else openmp}
        if not case.cooperative:  # OpenCL has no barrier across work-groups.
            runners.update(intel)
        with ExitStack() as cleanup:
            prepared = {label: each.prepare(name, case, cleanup) for label, each in runners.items()}
            verify(name, prepared, "native", case.tolerance, case.outliers)
            seconds[name] = best_times(prepared, args.rounds)
            prepared.clear()
        times = ", ".join(f"{label} {time * 1e3:.1f} ms" for label, time in seconds[name].items())
        if case.baseline != SGEMM:
            bits = vector_bits(library, case.baseline or name)
            times += f"; the OpenMP code is {f'{bits} bits wide' if bits else 'scalar'}"
        print(f"{name}: {times}", file=sys.stderr)
    findings = list(summary(seconds))
    print(*findings, sep="\n", file=sys.stderr)
    versions = [blas.version, *(each.version for each in intel.values())]
    Table(rows(seconds), "\n".join([f"{', '.join(versions)}.", *findings])).print_json()


if __name__ == "__main__":
    main()
