"""Rewrite the tables of docs/performance.md for the sections that measure.py has measured."""

import argparse
import json
import sys
from pathlib import Path

from results import Table

PAGE = Path(__file__).resolve().parent.parent / "docs/performance.md"
END = "<!--end-->\n"


def plot(kernels: Table, path: Path) -> None:
    import matplotlib.figure  # Only `make bench` installs it.
    import matplotlib.ticker

    drawing = matplotlib.figure.Figure(
        figsize=(7, 1 + 0.19 * len(kernels.rows)), layout="constrained"
    )
    axes = drawing.subplots()
    names = [str(row["Kernel"]).strip("`") for row in kernels.rows]
    softwarp = [float(row["x native"]) for row in kernels.rows]
    intel = [float(row["x native"]) / float(row.get("x Intel", "nan")) for row in kernels.rows]
    axes.plot(softwarp, names, "o", label="Softwarp")
    axes.plot(intel, names, "x", label="Intel's OpenCL runtime")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", xlabel="Time, as a multiple of native code's (less is better)")
    axes.xaxis.set_major_locator(matplotlib.ticker.LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    axes.set_ylim(len(names), -1)
    axes.grid(color="0.9")
    drawing.legend(loc="outside upper center", ncols=2, frameon=False)
    # Text stays text, and the same figures give the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "softwarp"}):
        drawing.savefig(path, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))


def replace_section(page: str, name: str, text: str) -> str:
    """Puts `text` between the comment that names the section and the next comment, its END."""
    begin = f"<!--{name}-->\n"
    before, _, rest = page.partition(begin)
    old, end, after = rest.partition(END)
    if not end or "<!--" in old:
        sys.exit(f"bench: {PAGE} lacks {begin.strip()}, or the {END.strip()} after it")
    return f"{before}{begin}\n{text}\n{END}{after}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="the file that measure.py --json wrote")
    results = json.loads(parser.parse_args().results.read_text())
    tables = {name: Table(**table) for name, table in results["sections"].items()}
    if not tables:
        sys.exit("bench: the run measured no section by its documented method, so nothing changes")

    page = PAGE.read_text()
    for name, table in tables.items():
        page = replace_section(page, name, table.markdown(results["machine"]))
    if "kernels" in tables:
        plot(tables["kernels"], PAGE.with_suffix(".svg"))
    PAGE.write_text(page)


if __name__ == "__main__":
    main()
