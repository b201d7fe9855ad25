"""Time the PyTorch models of workloads.py on Softwarp, against PyTorch on the CPU without it."""

import contextlib
import json
import math
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agreement import require_agreement
from results import Row, Table

WORKLOADS = Path(__file__).with_name("workloads.py")
# The PTX in a PyTorch build is for the newest card.
CARDS = {"bridge": "a100", "kernels": "rtx5090"}
# The timed steps draw other dropout masks on each device, so their losses are only close.
LOSS_TOLERANCE = 0.05


@dataclass(frozen=True)
class Model:
    title: str
    tolerance: float  # For each tensor of the checked step, relative to its norm.
    rounds: int = 3
    steps_per_round: int = 1


# The keys are functions of workloads.py. A round of a small model is so short that other work on
# the host can slow all of it, so they get more rounds.
MODELS = {
    # At its random weights, even PyTorch's two CPU back ends give gradients 3% apart.
    "resnet50": Model("ResNet-50", 0.1),
    "gpt2_training": Model("GPT-2", 0.01),
    "gpt2_generation": Model("GPT-2 generation", 0.001),
    "small_transformer": Model("Small transformer", 0.01, rounds=8, steps_per_round=7),
    "small_convolutions": Model("Small CNN", 0.02, rounds=8, steps_per_round=7),
}


class Worker:
    """A process of workloads.py, which holds one model and idles between requests."""

    def __init__(self, command: list[str]) -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)
        self.best_seconds = math.inf
        self.result: float | list[int] = math.nan

    def request(self, command: str) -> Any:
        assert self.process.stdin and self.process.stdout
        with contextlib.suppress(BrokenPipeError):
            print(command, file=self.process.stdin, flush=True)
        if not (line := self.process.stdout.readline()):
            sys.exit(f"bench: {self.process.args!r} failed")
        return json.loads(line)

    def run_round(self, steps: int, timed: bool) -> None:
        for _ in range(steps):
            seconds, self.result = self.request("step")
            if timed:
                self.best_seconds = min(self.best_seconds, seconds)
        time.sleep(0.05)  # Lets its threads stop spinning.

    def finish(self) -> int:
        """Returns its peak resident size in bytes."""
        assert self.process.stdin and self.process.stdout
        self.process.stdin.close()
        _, self.process.returncode, usage = os.wait4(self.process.pid, 0)
        self.process.stdout.close()
        return usage.ru_maxrss * 1024


def on_softwarp(build: Path, mode: str = "bridge") -> list[str]:
    flags = ["--quiet", f"--torch={mode}", f"--gpu={CARDS[mode]}"]
    return [f"{build}/bin/softwarp", "run", *flags, "--"]


def require_same_result(what: str, actual: Any, expected: Any) -> None:
    """A step's result is its loss, or the tokens that it generated."""
    tokens = isinstance(expected, list)
    if not (
        actual == expected if tokens else math.isclose(actual, expected, rel_tol=LOSS_TOLERANCE)
    ):
        sys.exit(f"bench: {what} gives {actual} on Softwarp, and {expected} on the CPU")


def model_row(build: Path, name: str, pythons: dict[str, str]) -> Row:
    """`pythons` has the interpreter for each mode of --torch. Each also runs on the CPU."""
    model = MODELS[name]
    pairs = {}
    for mode, python in pythons.items():
        program = [python, str(WORKLOADS), name]
        pairs[mode] = (
            Worker([*program, "cpu"]),
            Worker([*on_softwarp(build, mode), *program, "cuda"]),
        )

    for mode, (cpu, card) in pairs.items():
        what = f"{model.title}, {mode}"
        error = require_agreement(
            what, card.request("check"), cpu.request("check"), model.tolerance
        )
        print(f"{what}: within {error:.1e} of the CPU", file=sys.stderr)
    for round_number in range(1 + model.rounds):
        for pair in pairs.values():
            for worker in pair:
                worker.run_round(model.steps_per_round, timed=round_number > 0)

    # One PyTorch build may be much slower on the CPU than another, which would flatter its mode.
    baseline = min(cpu.best_seconds for cpu, _ in pairs.values())
    row: Row = {"Model": model.title, "CPU, s": baseline}
    for mode, (cpu, card) in pairs.items():
        require_same_result(f"{model.title}, {mode},", card.result, cpu.result)
        times = f"{card.best_seconds:.3f} s, and {cpu.best_seconds:.3f} s on the CPU"
        print(f"{model.title}, {mode}: {times}", file=sys.stderr)
        row[f"{mode.title()}, time"] = card.best_seconds / baseline
        row[f"{mode.title()}, memory"] = card.finish() / cpu.finish()
    return row


def measure(build: Path, kernels_python: str | None) -> Table:
    pythons = {"bridge": sys.executable} | ({"kernels": kernels_python} if kernels_python else {})
    return Table([model_row(build, name, pythons) for name in MODELS])
