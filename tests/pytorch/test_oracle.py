"""The bridge against PyTorch's CUDA kernels, on what `make suite S=oracle-subset` selects."""

import re
import sys
from pathlib import Path

ORACLE = Path(__file__).parent / "oracle"

# It replaces one of the bridge's kernels by one that rounds its scalar as the CPU does.
SABOTAGE = """
import os, warnings
if "SOFTWARP_RUN" in os.environ:
    import torch
    warnings.simplefilter("ignore")
    library = torch.library.Library("aten", "IMPL")
    on_the_cpu = lambda x, y, alpha=1: torch.rsub(x.cpu(), y, alpha=alpha).cuda()
    library.impl("rsub.Scalar", on_the_cpu, "CUDA")
"""


def compare(run, *names, env=None):
    command = [sys.executable, ORACLE / "stages.py", "compare", "--source", ORACLE / "kernels.xz"]
    return run(*command, *names, options=["--gpu", "rtx5090"], env=env, check=False)


def test_the_bridge_gives_the_kernels_values_errors_and_asserts(run):
    result = compare(run)
    assert result.returncode == 0, result.stdout + result.stderr[-2000:]
    agreeing = dict(re.findall(r"(?m)^  ([\w ]+): (\d+) agree", result.stdout))
    assert len(agreeing) == 7 and min(map(int, agreeing.values())) > 20


def test_a_scalar_that_is_rounded_to_16_bits_is_reported(run, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(SABOTAGE)
    result = compare(run, "rsub", env={"PYTHONPATH": str(tmp_path)})
    assert result.returncode == 1 and "rsub, scalars" in result.stdout
