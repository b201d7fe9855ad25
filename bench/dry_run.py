"""A dry run of a training step of a 7B-parameter transformer."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from results import Row, Table

EXAMPLE = Path(__file__).resolve().parent.parent / "examples/will_it_fit.py"
GIB = 1 << 30
H200_CONTEXT = 528 << 20  # The CUDA context: in the card's peak, but not in PyTorch's count.


def measure(build: Path) -> Table:
    rows: list[Row] = []
    for card, expected in (("rtx4090", "does not fit"), ("h200", "fits")):
        with tempfile.TemporaryDirectory() as folder:
            path = f"{folder}/report.json"
            command = [f"{build}/bin/softwarp", "run", "--dry", "--gpu", card, "--report", path]
            command += [sys.executable, str(EXAMPLE)]
            began = time.perf_counter()
            with subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
            ) as process:
                assert process.stdout
                output = process.stdout.read()
                _, process.returncode, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - began
            report = json.loads(Path(path).read_text())
        if (report["dry"] or {}).get("verdict") != expected:
            sys.exit(f"{output}bench: the verdict for the {card} is not '{expected}'")
        host_memory = usage.ru_maxrss * 1024 / GIB
        rows.append({"Card": f"{card}: {expected}", "s": seconds, "Host GiB": host_memory})
        if expected == "fits":
            peak = report["devices"][0]["used_memory_peak"]
            seen = json.loads(next(line for line in output.splitlines() if line.startswith("{")))
            error = abs(peak - H200_CONTEXT - seen["max_memory_reserved"]) / peak
            if error > 0.01:
                sys.exit(f"bench: the {card}'s peak is {error:.1%} from max_memory_reserved()")
            note = f"The peak, {peak / GIB:.1f} GiB, is {error:.2%} from PyTorch's count."
    return Table(rows, note)
