"""Time the CUDA kernels of kernels/ against native code and PoCL. It runs under Softwarp."""

import argparse
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from statistics import geometric_mean

from cases import CASES
from results import Row, Table
from runners import Cuda, OpenBlas, OpenMp, Pocl
from timing import ROUNDS, best_times, verify


def vector_bits(library: Path, function: str) -> int:
    """The widest registers that the function's parallel region computes in, or 0 for scalars."""
    command = ["objdump", "--no-show-raw-insn", f"--disassemble={function}._omp_fn.0", str(library)]
    code = subprocess.check_output(command, text=True)
    used = re.findall(r"\tv(?:(?:add|mul|fn?madd\d+)ps|paddd|perm\w+) .*%([xyz])mm\d", code)
    return max((128 << "xyz".index(letter) for letter in used), default=0)


def rows(seconds: dict[str, dict[str, float]]) -> list[Row]:
    """`seconds` has each kernel's times on "Softwarp" and on its baselines."""
    ratios = {
        name: {f"x {label}": times["Softwarp"] / times[label] for label in list(times)[1:]}
        for name, times in seconds.items()
    }
    columns = next(iter(ratios.values()))
    means = {column: geometric_mean(each[column] for each in ratios.values()) for column in columns}
    kernels: list[Row] = [
        {"Kernel": f"`{name}`", "ms": times["Softwarp"] * 1e3, **ratios[name]}
        for name, times in seconds.items()
    ]
    return [*kernels, {"Kernel": "Geometric mean", **means}]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("kernels", nargs="*", help="the default is all of them")
    parser.add_argument("--openmp", choices=["native", "avx2"], default="native")
    parser.add_argument("--no-pocl", action="store_true")
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    args = parser.parse_args()
    if unknown := [name for name in args.kernels if name not in CASES]:
        sys.exit(f"bench: unknown kernel '{unknown[0]}'; the kernels are {', '.join(CASES)}")

    folder = args.build.resolve() / "bench/kernels"
    library = folder / f"libopenmp_{args.openmp}.so"
    cuda, openmp, blas = Cuda(folder), OpenMp(library), OpenBlas()
    pocl = {} if args.no_pocl else {"PoCL": Pocl()}
    seconds = {}
    for name in args.kernels or CASES:
        case = CASES[name]()
        runners: dict[str, Cuda | OpenMp | OpenBlas | Pocl]
        runners = {"Softwarp": cuda, "native": blas if case.is_matmul else openmp, **pocl}
        with ExitStack() as cleanup:
            prepared = {label: each.prepare(name, case, cleanup) for label, each in runners.items()}
            verify(name, prepared, "native", case.tolerance, case.outliers)
            seconds[name] = best_times(prepared, args.rounds)
            prepared.clear()
        times = ", ".join(f"{label} {time * 1e3:.1f} ms" for label, time in seconds[name].items())
        if not case.is_matmul:
            bits = vector_bits(library, name)
            times += f"; the OpenMP code is {f'{bits} bits wide' if bits else 'scalar'}"
        print(f"{name}: {times}", file=sys.stderr)
    versions = [blas.version, *(each.version for each in pocl.values())]
    Table(rows(seconds), f"{', '.join(versions)}.").print_json()


if __name__ == "__main__":
    main()
