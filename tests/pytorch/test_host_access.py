"""A CUDA tensor's data pointer crashes the host, though the bridge computes there."""

import signal
import sys

import pytest

PROGRAM = """
import ctypes, torch
pinned = torch.arange(4.0).pin_memory()
doubled = pinned.cuda() * 2
print(ctypes.c_float.from_address(pinned.data_ptr() + 4).value, doubled.sum().item())
print(hex(doubled.data_ptr()), flush=True)
ctypes.string_at(doubled.data_ptr(), 4)
"""


@pytest.mark.parametrize("options", [[], ["--check"]])
def test_ctypes_crashes_on_a_cuda_tensor_and_python_says_where(run, options):
    result = run(sys.executable, "-X", "faulthandler", "-c", PROGRAM, options=options, check=False)
    assert result.returncode == -signal.SIGSEGV
    values, address = result.stdout.splitlines()
    assert values == "1.0 12.0"
    assert f"device memory at {address}" in result.stderr
    assert ("error: host-access" in result.stderr) == bool(options)
    assert 'File "<string>", line 7' in result.stderr
