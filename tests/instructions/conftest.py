"""Instruction tests: PTX goes through the driver API, and references follow the PTX manual.

SOFTWARP_TEST_DRIVER=libcuda.so.1 runs them on a real card of compute capability 8.0 or later.
SOFTWARP_TEST_PTXAS=1 also has NVIDIA's ptxas assemble every kernel, to show that it is valid PTX.
"""

import os
import re
from pathlib import Path

import pytest
from instructions.harness.driver import CudaError, Driver
from instructions.harness.forms import SHOWN, Trial
from instructions.harness.gpu import Gpu

REAL_DRIVER = os.environ.get("SOFTWARP_TEST_DRIVER")
NOT_SUPPORTED = 801

NEEDED_FLAGS = {
    "portable": set(),
    "avx2": {"avx2", "fma", "f16c", "bmi2"},
    "avx512": {"avx512f", "avx512vl", "avx512bw", "avx512dq"},
}
CPU_FLAGS = set(Path("/proc/cpuinfo").read_text().split())
LEVELS = [level for level, flags in NEEDED_FLAGS.items() if flags <= CPU_FLAGS]
if REAL_DRIVER:
    LEVELS = ["card"]


def pytest_collection_modifyitems(items):
    # A signal handler cannot interrupt a kernel that never ends.
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.timeout(120, method="thread"))


@pytest.fixture(scope="session")
def driver(request, root_dir, tmp_path_factory):
    if REAL_DRIVER:
        return Driver(REAL_DRIVER)
    # An A100 that claims the newest capability that these tests cover.
    a100 = (root_dir / "profiles" / "a100.yaml").read_text()
    text, count = re.subn(r"(?m)^(compute_capability:.*)8(\D+)0", r"\g<1>8\g<2>9", a100)
    assert count == 1
    profile = tmp_path_factory.mktemp("profile") / "sm89.yaml"
    profile.write_text(text)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SOFTWARP_GPU", str(profile))
        patch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        return Driver(request.getfixturevalue("build_dir") / "lib" / "libcuda.so.1")


@pytest.fixture
def any_gpu(request, driver):
    """A context of the test's own, at whichever SIMD level is the default."""
    assemble = os.environ.get("SOFTWARP_TEST_PTXAS")
    with driver.context():
        yield Gpu(driver, request.getfixturevalue("nvcc").with_name("ptxas") if assemble else None)


@pytest.fixture(params=LEVELS)
def gpu(request, any_gpu, monkeypatch):
    """Runs the test once for each SIMD level."""
    monkeypatch.setenv("SOFTWARP_SIMD", request.param)
    return any_gpu


@pytest.fixture
def softwarp_only():
    if REAL_DRIVER:
        pytest.skip("tests Softwarp's own messages")


@pytest.fixture
def check(any_gpu, monkeypatch):
    """check(forms) tries each form at each SIMD level; references are computed only once."""

    def try_form(trial, module):
        try:
            return trial.run(any_gpu.driver, module)
        except CudaError as error:
            if error.code != NOT_SUPPORTED:
                error.add_note(trial.form.text)
                raise
            return str(error)

    def check_forms(forms):
        forms = list(forms)
        assert forms
        trials = [Trial(form, f"form{i}") for i, form in enumerate(forms) if form.sm <= any_gpu.sm]
        if not trials:
            pytest.skip("needs a newer card")
        text = "".join(trial.kernel() for trial in trials)
        failures = {}
        for level in LEVELS:
            monkeypatch.setenv("SOFTWARP_SIMD", level)
            module = any_gpu.load(text)
            for trial in trials:
                if failure := try_form(trial, module):
                    failures.setdefault(trial, f"{trial.form.text} [{level}] {failure}")
        if failures:
            summary = f"{len(failures)} of {len(trials)} forms are wrong"
            pytest.fail("\n".join([summary, *list(failures.values())[:SHOWN]]), pytrace=False)

    return check_forms
