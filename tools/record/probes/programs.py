"""Sections in CUDA C++. nvcc builds each file, and each of its probes runs in a new process."""

from __future__ import annotations

import functools
import re
import subprocess
from pathlib import Path

from .probe import Array, InterruptedProbeError, Probe, Values, array, scalar


def build(source: Path, sm: int) -> Path:
    """Compiles for the card's architecture, or else the newest older one that nvcc knows."""
    known = re.findall(r"compute_(\d+)", subprocess.getoutput("nvcc --list-gpu-arch"))
    target = max((number for number in map(int, known) if number <= sm), default=sm)
    program = source.with_suffix("")
    command = ["nvcc", "-std=c++17", "-w", f"-arch=sm_{target}", "-ldl"]
    subprocess.run([*command, source, "-o", program], check=True)
    return program


def run(program: Path, name: str) -> Values:
    """Reads the lines that probe.cuh prints."""
    process = subprocess.run([program, name], stdout=subprocess.PIPE, text=True, errors="replace")
    values: Values = {}
    for line in process.stdout.splitlines():
        if not line.startswith("value\t"):
            continue
        _, first_label, rule, *fields = line.split("\t")
        label, repeat = first_label, 1
        while label in values:
            repeat += 1
            label = f"{first_label} #{repeat}"
        if len(fields) == 1:
            values[label] = scalar(int(fields[0]), rule)
        else:
            result, *operands = map(Array, fields[::2], map(bytes.fromhex, fields[1::2]))
            values[label] = array(result, rule, operands)
    if process.returncode:
        raise InterruptedProbeError(f"its program ended with status {process.returncode}", values)
    return values


def probes(source: Path, sm: int) -> list[Probe]:
    program = build(source, sm)
    names = re.findall(r"^PROBE\((\w+)\)", source.read_text(), re.MULTILINE)
    return [Probe(name, functools.partial(run, program, name)) for name in names]
