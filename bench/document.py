"""Write the results of measure.py into docs/performance.md, and draw its plot."""

import argparse
import json
import sys
from collections.abc import Iterable
from pathlib import Path

import matplotlib.figure
from figure import Figure
from rivals import Row

PAGE = Path(__file__).resolve().parent.parent / "docs/performance.md"
BEGIN, END = "<!-- Written by `make bench-docs`. -->\n", "<!-- End of the written part. -->\n"


def table(columns: dict[str, str], rows: Iterable[Iterable[str]]) -> str:
    """`columns` maps each heading to its alignment."""
    lines = [columns, columns.values(), *rows]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def kernel_table(native: list[Row], avx2: list[Row]) -> str:
    headings = ["Softwarp, ms", "OpenMP, ms", "PoCL, ms", "x OpenMP", "x PoCL", "x OpenMP on AVX2"]

    def cells(row: Row, narrow: Row) -> list[str]:
        assert row.pocl
        times = [f"{seconds * 1e3:.1f}" for seconds in (row.softwarp, row.openmp, row.pocl)]
        ratios = row.softwarp / row.openmp, row.softwarp / row.pocl, narrow.softwarp / narrow.openmp
        return [f"`{row.name}`", *times, *(f"{ratio:.2f}" for ratio in ratios)]

    return table({"Kernel": "---", **dict.fromkeys(headings, "---:")}, map(cells, native, avx2))


def figure_table(figures: list[Figure]) -> str:
    columns = {"Figure": "---", "Value": "---:", "Unit": "---", "Target": "---", "Verdict": "---"}
    return table(
        columns, ([f.name, f"{f.value:.2f}", f.unit, f.target, f.verdict.lower()] for f in figures)
    )


def plot(rows: list[Row], path: Path) -> None:
    drawing = matplotlib.figure.Figure(figsize=(7, 4.6), layout="constrained")
    axes = drawing.subplots()
    names = [row.name for row in rows]
    axes.plot([row.softwarp / row.openmp for row in rows], names, "o", label="Softwarp")
    axes.plot([row.pocl and row.pocl / row.openmp for row in rows], names, "x", label="PoCL")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", xlabel="Time, as a multiple of OpenMP's (less is better)")
    axes.set_xticks([0.5, 1, 2, 5, 10, 20, 50, 100])
    axes.xaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    axes.invert_yaxis()
    axes.grid(color="0.9")
    drawing.legend(loc="outside upper center", ncols=2, frameon=False)
    # Text stays text, and the same figures give the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "softwarp"}):
        drawing.savefig(path, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="the file that measure.py --json wrote")
    results = json.loads(parser.parse_args().results.read_text())
    if not results["complete"]:
        sys.exit("bench: the page needs a run of everything; run measure.py with no selection")
    native, avx2 = ([Row(**row) for row in results[level]] for level in ("native", "avx2"))

    page = PAGE.read_text()
    if BEGIN not in page or END not in page:
        sys.exit(f"bench: {PAGE} has lost the comments around its results")
    parts = [
        f"Measured on {results['machine']}, against PoCL {native[0].pocl_version}.\n",
        "![Each kernel's time on Softwarp and on PoCL, against OpenMP's](performance.svg)\n",
        kernel_table(native, avx2),
        figure_table([Figure(**figure) for figure in results["figures"]]),
    ]
    plot(native, PAGE.with_suffix(".svg"))
    PAGE.write_text("\n".join([page[: page.index(BEGIN)] + BEGIN, *parts, page[page.index(END) :]]))


if __name__ == "__main__":
    main()
