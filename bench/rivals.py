"""The table of kernels against OpenMP and PoCL, and its verdicts."""

import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

from figure import Figure
from host import start

RACE = Path(__file__).resolve().with_name("race.py")
HEADING = (
    f"{'kernel':<16}{'Softwarp ms':>12}{'OpenMP ms':>11}{'ratio':>8}{'its vectors':>13}"
    f"{'PoCL ms':>10}{'ratio':>8}"
)


@dataclass(frozen=True)
class Row:
    """One kernel's times, in seconds."""

    name: str
    softwarp: float
    openmp: float
    vector_bits: int
    pocl: float | None = None
    pocl_version: str | None = None

    def __str__(self) -> str:
        line = f"{self.name:<16}{self.softwarp * 1e3:>12.1f}{self.openmp * 1e3:>11.1f}"
        line += f"{self.softwarp / self.openmp:>8.2f}{self.vector_bits or 'scalar':>13}"
        if self.pocl:
            line += f"{self.pocl * 1e3:>10.1f}{self.softwarp / self.pocl:>8.2f}"
        return line


def race(build: Path, options: list[str], **settings: str) -> list[Row]:
    """Prints each row as it comes."""
    print(HEADING if "--pocl" in options else HEADING[: HEADING.index("PoCL")].rstrip())
    rows = []
    with start(build, [sys.executable, str(RACE), str(build), *options], **settings) as process:
        for line in process.stdout or ():
            rows.append(Row(**json.loads(line)))
            print(rows[-1], flush=True)
    if process.returncode != 0:
        sys.exit("bench: the comparison failed")
    return rows


def verdicts(native: list[Row], avx2: list[Row]) -> Iterator[Figure]:
    def against_openmp(rows: list[Row]) -> float:
        return geometric_mean(row.softwarp / row.openmp for row in rows)

    if native:
        yield Figure("geometric mean", against_openmp(native), "x OpenMP", at_most=2)
    if ratios := {row.name: row.softwarp / row.pocl for row in native if row.pocl}:
        yield Figure("geometric mean", geometric_mean(ratios.values()), "x PoCL", at_most=0.25)
        worst = max(ratios, key=ratios.__getitem__)
        yield Figure(f"worst kernel, {worst}", ratios[worst], "x PoCL", at_most=1.25)
    if avx2:
        yield Figure("geometric mean, both on AVX2", against_openmp(avx2), "x OpenMP", at_most=2.5)
