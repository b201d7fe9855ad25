"""What tracing adds to a call."""

import sys
import tempfile
from pathlib import Path
from subprocess import check_output

from results import Row, Table

CALLS = ("cudaGetDevice", "cudaMemcpyAsync", "cublasSgemm")


def measure(build: Path) -> Table:
    def nanoseconds(*flags: str) -> dict[str, float]:
        command = [f"{build}/bin/softwarp", *flags, "--quiet", f"{build}/bench/calls"]
        rows = (line.split("\t") for line in check_output(command, text=True).splitlines())
        return {name: float(time) for name, time in rows}

    with tempfile.TemporaryDirectory(dir=build) as folder:
        path = Path(folder, "trace.json")
        turns = [(nanoseconds("run"), nanoseconds("run", "--trace", str(path))) for _ in range(3)]
        if path.stat().st_size < 50 << 20:
            sys.exit("bench: --trace has not recorded the calls")
    off, on = (
        {name: min(run[name] for run in runs) for name in runs[0]}
        for runs in zip(*turns, strict=True)
    )
    row: Row = {f"`{name}`": (on[name] - off[name]) / 1e3 for name in CALLS}
    # With tracing off, a call only passes through a stub that tests a flag.
    return Table([row], f"Tracing off adds {off['stub'] - off['direct']:.1f} ns.")
