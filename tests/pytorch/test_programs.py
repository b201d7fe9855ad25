"""Whole PyTorch programs. This process never imports torch, which would load NVIDIA's libraries."""

import importlib.metadata
import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
BASICS = ["tensor creation", "element-wise", "matmul", "nn.Linear", "model forward", "transfers"]
TORCH_BUILD = runpy.run_path(
    importlib.metadata.distribution("torch").locate_file("torch/version.py")
)
CUDA = TORCH_BUILD["cuda"].partition(".")[0]
PRELOADED = [f"libcublas.so.{CUDA}", f"libcudart.so.{CUDA}", "libcuda.so.1", "libnvidia-ml.so.1"]


@pytest.fixture(params=["softwarp run", "LD_PRELOAD"])
def python(request, run, build_dir):
    """python(*arguments) runs it on Softwarp, by either way in, after the libraries in `first`."""

    def start(*arguments, first=()):
        preload = [*map(str, first)]
        if request.param == "softwarp run":
            return run(sys.executable, *arguments, env={"LD_PRELOAD": ":".join(preload)})
        preload += [str(build_dir / "lib" / name) for name in PRELOADED]
        env = os.environ | {"LD_PRELOAD": ":".join(preload), "SOFTWARP_REPORT": os.devnull}
        result = subprocess.run(
            [sys.executable, *arguments], env=env, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result

    return start


def test_the_basics_equal_the_cpus_and_linear_reaches_our_lt_matmul(
    python, root_dir, build_dir, tmp_path
):
    spy = tmp_path / "spy.so"
    subprocess.run(["cc", "-shared", "-fPIC", HERE / "spy_lt_matmul.c", "-o", spy], check=True)
    result = python(root_dir / "examples/pytorch_basics.py", first=[spy])
    rows = [tuple(line.split("\t")) for line in result.stdout.splitlines()]
    assert rows[0] == ("device", "Fake NVIDIA A100-SXM4-80GB")
    assert [name for name, verdict in rows if verdict.startswith("ok")] == BASICS
    before_linear = rows[[name for name, _ in rows].index("nn.Linear") - 1]
    assert before_linear == ("cublasLtMatmul", f"0 in {build_dir}/lib/libcublasLt.so.{CUDA}")
    assert result.stderr == ""


def test_the_bridge_starts_in_a_python_that_ignores_pythonpath(python):
    program = "import torch; print(torch.arange(4, device='cuda').mul(2).tolist(), *dir()[-2:])"
    assert python("-I", "-c", program).stdout == "[0, 2, 4, 6] __spec__ torch\n"


def test_a_program_may_end_with_matmuls_queued(run):
    program = "import torch; x = torch.ones(900, 900, device='cuda'); [x @ x for _ in range(20)]"
    assert run(sys.executable, "-c", f"{program}; exit(3)", check=False).returncode == 3


def test_the_checks_that_import_torch(run, nvcc):
    files = sorted(HERE.glob("bridged/check_*.py"))
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "--tb=short", *files]
    toolkit = {"CUDA_HOME": str(nvcc.parent.parent)}
    options = ["--gpu", "a100:7,h100", "--allow", "_cslt_compress"]
    assert " passed" in run(*command, options=options, env=toolkit).stdout


def test_compare_prints_the_basics_side_by_side(root_dir, build_dir):
    command = [sys.executable, root_dir / "examples/compare.py", build_dir]
    heading, device, *rows = subprocess.check_output(command, text=True).splitlines()
    assert heading.split() == ["softwarp", "run", "LD_PRELOAD", "real", "card"]
    assert device.count("Fake NVIDIA") == 2
    assert [row.partition("  ")[0] for row in rows] == BASICS
    assert all(row.count("ok, ") >= 2 for row in rows)


def test_a_refused_operator_fails_the_run_even_if_its_error_is_caught(run):
    program = """
import contextlib, torch
x = torch.ones(1, 16, 2, 16, dtype=torch.half).cuda()
with contextlib.suppress(NotImplementedError):
    torch._cslt_compress(x)
with contextlib.suppress(NotImplementedError):
    torch.ops.aten._flash_attention_forward(x, x, x, None, None, 16, 16, 0.0, False, True)
"""
    result = run(sys.executable, "-c", program, check=False)
    assert result.returncode == 1
    assert "have run: aten::_cslt_compress, aten::_flash_attention_forward;" in result.stderr


def test_the_report_counts_bridged_operators(run, tmp_path):
    program = "import torch; x = torch.ones(4, device='cuda'); [x.sin_() for _ in range(3)]"
    run(sys.executable, "-c", program, options=["--report", tmp_path / "report.json"])
    operators = json.loads((tmp_path / "report.json").read_text())["bridged_operators"]
    assert {entry["name"]: entry["count"] for entry in operators}["aten::sin_"] == 3
