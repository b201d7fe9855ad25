"""A quick share of `make suite S=opinfo`, and how its runner deals with operators that go wrong."""

import json
import os
import subprocess
import sys
from pathlib import Path

RUNNER = Path(__file__).parent / "opinfo/run.py"

# It replaces some of the bridge's kernels when a worker imports torch.
SABOTAGE = """
import os, time, warnings
if "SOFTWARP_RUN" in os.environ:
    import torch
    warnings.simplefilter("ignore")
    library = torch.library.Library("aten", "IMPL")
    library.impl("acos", lambda x: x.asin(), "CUDA")
    library.impl("acosh", lambda x: x.no_such_method(), "CUDA")
    library.impl("asinh", lambda x: x.cpu().asinh(), "CUDA")
    calls = iter([lambda x: x.no_such_method()])
    library.impl("flip", lambda x, dims: next(calls, torch.zeros_like)(x), "CUDA")
    library.impl("atan", lambda x: os.abort(), "CUDA")
    library.impl("tan", lambda x: time.sleep(1000), "CUDA")
"""


def opinfo(build_dir, tmp_path, *options, env=None):
    """The exit status, the output, and the verdict on each entry and dtype."""
    results = tmp_path / "results.json"
    command = [sys.executable, RUNNER, build_dir, "--results", results, *options]
    done = subprocess.run(command, env=os.environ | (env or {}), capture_output=True, text=True)
    assert results.exists(), done.stderr
    found = json.loads(results.read_text())["results"]
    return done.returncode, done.stdout, {key: each["verdict"] for key, each in found.items()}


def test_the_first_samples_of_every_operator_equal_the_cpus(build_dir, tmp_path):
    status, output, verdicts = opinfo(build_dir, tmp_path, "--samples", "2")
    assert status == 0 and len(verdicts) > 1600, output


def test_the_runner_tells_errors_from_wrong_values_crashes_and_hangs(build_dir, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(SABOTAGE)
    expected = {"acos": "wrong", "acosh": "error", "asinh": "wrong", "atan": "crash"}
    expected |= {"cos": "pass", "tan": "hang", "flip": "wrong"}  # After an error in one sample.
    options = ["--samples=2", "--dtypes=float32", "--timeout=15", *expected]
    status, _, verdicts = opinfo(build_dir, tmp_path, *options, env={"PYTHONPATH": str(tmp_path)})
    assert status == 1
    assert verdicts == {f"{name} float32": verdict for name, verdict in expected.items()}
