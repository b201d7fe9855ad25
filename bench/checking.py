"""What --check costs on the benchmark's kernels and models.

Run as a script, it times the kernels under Softwarp.
"""

import json
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import geometric_mean

from host import run, start
from models import MODELS, WORKLOADS, Worker, on_softwarp
from results import Row, Table

TRAINING = ["resnet50", "gpt2_training", "small_transformer"]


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


def training_ratio(build: Path, name: str) -> float:
    """A training step's time under --check, over its time without."""
    launcher = on_softwarp(build)
    program = [sys.executable, str(WORKLOADS), name, "cuda"]
    plain, checked = Worker([*launcher, *program]), Worker([*launcher[:-1], "--check", *program])
    for round_number in range(4):
        for worker in (plain, checked):
            worker.run_round(3 if name.startswith("small") else 1, timed=round_number > 0)
    for worker in (plain, checked):
        worker.finish()
        if worker.process.returncode != 0:
            sys.exit(f"bench: {name} failed, or --check reported an error in it")
    return checked.best_seconds / plain.best_seconds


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
    steps = ", ".join(
        f"{MODELS[name].title} {training_ratio(build, name):.2f} x" for name in TRAINING
    )
    return Table(
        [row],
        f"Peak memory is {peak / (8 * elements):.2f} x 512 MiB of data. "
        f"A PyTorch training step against the unchecked one: {steps}.",
    )


if __name__ == "__main__":
    time_kernels(Path(sys.argv[1]))
