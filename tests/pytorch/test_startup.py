"""How the bridge gets into a Python, and how its extension is found or compiled."""

import os
import shutil
import subprocess
import sys

import pytest


@pytest.fixture
def bridge_folder(build_dir):
    return build_dir / "lib/softwarp/python"


@pytest.fixture
def import_without_prebuilt(run, bridge_folder, tmp_path):
    """Imports torch with a copy of the bridge that has no compiled extension."""
    copy = tmp_path / "python"
    shutil.copytree(bridge_folder, copy, ignore=shutil.ignore_patterns("prebuilt"))
    program = "import torch; print(torch.ones(3, device='cuda').sum().item())"

    def start(**env):
        env = {"XDG_CACHE_HOME": str(tmp_path / "cache"), "SOFTWARP_QUIET": "0", **env}
        command = [shutil.which("env"), f"PYTHONPATH={copy}", sys.executable, "-c", program]
        return run(*command, env=env, check=False)

    return start


def test_another_sitecustomize_runs_once_and_keeps_its_name(run, bridge_folder, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('theirs')\nimport torch\n")
    program = f"""
import sitecustomize, sys
print(sitecustomize.__file__, {str(bridge_folder)!r} in sys.path)
print(sitecustomize.torch.ones(3, device="cuda").sum().item())
"""
    result = run(sys.executable, "-c", program, env={"PYTHONPATH": str(tmp_path)})
    assert result.stdout.splitlines() == ["theirs", f"{tmp_path}/sitecustomize.py True", "3.0"]


def test_a_failure_of_another_sitecustomize_is_shown(run, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import absent_module\n")
    result = run(sys.executable, "-c", "pass", env={"PYTHONPATH": str(tmp_path)})
    assert "No module named 'absent_module'" in result.stderr


def test_a_python_without_torch_imports_nothing_more(run):
    command = [sys.executable, "-c", "import sys; print(*sorted({*sys.modules, 'sitecustomize'}))"]
    assert run(*command).stdout == subprocess.check_output(command, text=True)


def test_a_module_that_is_only_named_torch_is_left_alone(run, tmp_path):
    (tmp_path / "torch.py").write_text("answer = 42\n")
    program = "import torch; print(torch.answer)"
    assert run(sys.executable, "-c", program, env={"PYTHONPATH": str(tmp_path)}).stdout == "42\n"


def test_the_path_alone_does_not_bridge_a_real_card(bridge_folder):
    program = "import sys, torch; print('softwarp.bridge' in sys.modules)"
    env = os.environ | {"PYTHONPATH": str(bridge_folder)}
    assert subprocess.check_output([sys.executable, "-c", program], env=env) == b"False\n"


@pytest.fixture
def other_backend(tmp_path):
    """Python code that makes a package visible which PyTorch autoloads, and which then prints."""
    (tmp_path / "other.py").write_text("def load(): print('other')\n")
    metadata = tmp_path / "other-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: other\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[torch.backends]\nother = other:load\n")
    return f"import sys; sys.path.append({str(tmp_path)!r})"


def test_a_late_hook_starts_the_bridge_beside_other_backends_and_on_any_thread(run, other_backend):
    program = f"""
{other_backend}
import threading, time
def work():
    import torch
    print(torch.ones(3, device="cuda").sum().item())
thread = threading.Thread(target=work)
thread.start()
while thread.is_alive():  # Only the main thread can install the hook.
    time.sleep(0.001)
"""
    result = run(sys.executable, "-I", "-c", program)
    assert (result.stdout, result.stderr) == ("other\n3.0\n", "")


def test_a_late_hook_may_arrive_while_a_standard_module_is_half_imported(build_dir, tmp_path):
    """Under LD_PRELOAD it arrives with the first extension module, in PyTorch 2.8 _ctypes."""
    (tmp_path / "torch").mkdir()
    (tmp_path / "torch/version.py").touch()
    (tmp_path / "torch/__init__.py").write_text("""
import ctypes, torch.version
from importlib.metadata import entry_points
print(*entry_points(group="torch.backends").names)
""")
    program = f"import sys; sys.path.append({str(tmp_path)!r}); import torch"
    env = os.environ | {"LD_PRELOAD": str(build_dir / "lib/libcuda.so.1")}
    command = [sys.executable, "-I", "-S", "-c", program]
    result = subprocess.run(command, env=env, capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("softwarp\n", "")


def test_a_late_hook_works_with_autoload_off_and_leaves_nothing_behind(run):
    program = """
import os, sys, torch
from importlib.metadata import entry_points
print(torch.ones(3, device="cuda").sum().item(), len(entry_points(group="torch.backends")))
print(os.environ["TORCH_DEVICE_BACKEND_AUTOLOAD"], "TORCH_DISABLE_NATIVE_JIT" in os.environ)
native = sys.modules.get("torch._native.common_utils")
print(native is None or native.check_native_jit_disabled())
"""
    result = run(sys.executable, "-I", "-c", program, env={"TORCH_DEVICE_BACKEND_AUTOLOAD": "0"})
    assert (result.stdout, result.stderr) == ("3.0 0\n0 False\nTrue\n", "")


def test_a_late_hook_does_not_load_backends_that_the_user_has_turned_off(run, other_backend):
    program = f"{other_backend}; import torch"
    result = run(sys.executable, "-I", "-c", program, env={"TORCH_DEVICE_BACKEND_AUTOLOAD": "0"})
    assert result.stdout == ""
    assert "cannot start the PyTorch bridge" in result.stderr and "off for other;" in result.stderr


def test_the_extension_is_compiled_once_and_then_needs_no_compiler(
    import_without_prebuilt, tmp_path
):
    first = import_without_prebuilt()
    assert (first.stdout, first.stderr.count("compiling the bridge")) == ("3.0\n", 1)
    second = import_without_prebuilt(CXX="absent-compiler")
    assert second.stdout == "3.0\n" and "compiling" not in second.stderr
    (extension,) = tmp_path.glob("cache/softwarp/bridge/*.so")
    extension.write_bytes(b"")
    assert f"{extension}: file too short; delete that file" in import_without_prebuilt().stderr


def test_a_missing_compiler_is_named(import_without_prebuilt):
    assert import_without_prebuilt(PATH="/absent", CXX="").stderr.endswith(
        "ImportError: softwarp: cannot build the PyTorch bridge: it needs a C++20 compiler and "
        "there is none; install g++, or set CXX to one\n"
    )


def test_an_unwritable_cache_is_named(import_without_prebuilt):
    result = import_without_prebuilt(XDG_CACHE_HOME="/dev/null")
    assert result.stderr.endswith("set XDG_CACHE_HOME to a folder that you can write to\n")


@pytest.mark.parametrize(
    ("compiler", "message"),
    [
        ("absent-compiler", "CXX names 'absent-compiler', which is not there"),
        ("c++ --absent-flag", "--absent-flag"),
    ],
)
def test_a_failed_build_names_its_cause_and_leaves_no_extension(
    bridge_folder, tmp_path, compiler, message
):
    command = [sys.executable, "-I", bridge_folder / "softwarp/bridge/build.py", tmp_path]
    env = os.environ | {"CXX": compiler, "SOFTWARP_QUIET": "1"}
    result = subprocess.run(command, env=env, capture_output=True, text=True)
    assert result.returncode == 1 and message in result.stderr
    assert result.stderr.startswith("softwarp: cannot build the PyTorch bridge")
    assert not list(tmp_path.rglob("*.so"))


def test_pytorchs_own_kernels_are_refused_at_once_for_a_wheel_without_ptx(run):
    result = run(sys.executable, "-c", "import torch", options=["--torch", "kernels"], check=False)
    assert result.returncode == 1
    assert "--torch kernels needs a PyTorch that carries PTX" in result.stderr
