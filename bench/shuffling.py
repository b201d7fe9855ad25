"""What --shuffle costs on the benchmark's kernels. Run as a script, it times them on request."""

import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from statistics import geometric_mean

from results import Row, Table

ROUNDS = 3


def serve(build: Path) -> None:
    """Prints the kernels' names, and then a time for each name that it reads."""
    from cases import CASES
    from runners import Cuda
    from timing import best_times

    cuda = Cuda(build / "bench/kernels")
    print(*CASES, flush=True)
    current = None
    with ExitStack() as cleanup:
        for name in map(str.strip, sys.stdin):
            if name != current:
                cleanup.close()
                current, kernel = name, cuda.prepare(name, CASES[name](), cleanup)
                kernel.run()
            print(best_times({name: kernel}, rounds=1)[name], flush=True)


def measure(build: Path) -> Table:
    def start(*flags: str) -> "subprocess.Popen[str]":
        command = [f"{build}/bin/softwarp", "run", "--quiet", "--engine=jit", *flags]
        return subprocess.Popen(
            [*command, sys.executable, __file__, str(build)],
            env={**os.environ, "SOFTWARP_SHUFFLE": ""},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def ask(process: "subprocess.Popen[str]", name: str = "") -> str:
        assert process.stdin and process.stdout
        if name:
            print(name, file=process.stdin, flush=True)
        return process.stdout.readline() or sys.exit(f"bench: the kernel '{name}' failed")

    ratios = {}
    with start() as plain, start("--shuffle=1") as shuffled:
        ask(shuffled)
        for name in ask(plain).split():
            turns = [(ask(plain, name), ask(shuffled, name)) for _ in range(ROUNDS)]
            before, after = (min(map(float, times)) for times in zip(*turns, strict=True))
            ratios[name] = after / before
            print(f"{name}: {before * 1e3:.1f} ms, shuffled {after * 1e3:.1f} ms", file=sys.stderr)
    slowest = sorted(ratios, key=ratios.__getitem__, reverse=True)[:3]
    row: Row = {"Geometric mean": geometric_mean(ratios.values())}
    return Table([row | {f"`{name}`": ratios[name] for name in slowest}])


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
