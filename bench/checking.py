"""What --check costs on the benchmark's kernels. Run as a script, it times them under Softwarp."""

import json
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import geometric_mean

from host import run, start
from results import Row, Table


def time_kernels(build: Path) -> None:
    """Prints the better of two runs of each."""
    from cases import CASES
    from runners import Cuda

    cuda = Cuda(build / "bench/kernels")
    seconds = {}
    for name, make in CASES.items():
        with ExitStack() as cleanup:
            kernel = cuda.prepare(name, make(), cleanup)
            times = []
            for _ in range(2):
                began = time.perf_counter()
                kernel.run()
                times.append(time.perf_counter() - began)
            seconds[name] = min(times)
    print(json.dumps(seconds))


def measure(build: Path) -> Table:
    def seconds(**settings: str) -> dict[str, float]:
        with start(build, [sys.executable, __file__, str(build)], **settings) as process:
            output, _ = process.communicate()
        if process.returncode != 0:
            sys.exit("bench: a kernel failed, or --check reported an error in one")
        return dict(json.loads(output))

    plain, checked = seconds(SOFTWARP_ENGINE="interpreter"), seconds(SOFTWARP_CHECK="1")
    ratios = {name: checked[name] / plain[name] for name in plain}
    slowest = sorted(ratios, key=ratios.__getitem__, reverse=True)[:3]
    row: Row = {"Geometric mean": geometric_mean(ratios.values())}
    row |= {f"`{name}`": ratios[name] for name in slowest}

    elements = 1 << 26
    peak = run(build, "smooth", elements, 2, SOFTWARP_CHECK="1").peak_bytes
    return Table([row], f"Peak memory is {peak / (8 * elements):.2f} x 512 MiB of data.")


if __name__ == "__main__":
    time_kernels(Path(sys.argv[1]))
