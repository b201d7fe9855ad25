"""`cmake --install`, whose files are also those of the wheel."""

import os
import re
import shutil
import subprocess
import sys

import pytest


@pytest.fixture(scope="module")
def prefix(build_dir, tmp_path_factory):
    """Moved after it was installed."""
    first = tmp_path_factory.mktemp("install") / "first"
    subprocess.run(
        ["cmake", "--install", build_dir, "--prefix", first], check=True, capture_output=True
    )
    moved = first.rename(first.with_name("another place"))
    yield moved
    shutil.rmtree(moved)


def test_the_installed_command_works_from_anywhere(prefix, root_dir, tmp_path):
    def output(*command):
        full = [prefix / "bin/softwarp", "run", "--gpu", "t4", "--engine", "jit", *command]
        result = subprocess.run(full, cwd=tmp_path, capture_output=True, text=True, check=True)
        assert result.stderr == ""
        return result.stdout

    assert "1000 of 1000" in output(sys.executable, root_dir / "examples/driver_api.py")
    assert "T4" in output("nvidia-smi", "-L")


def test_the_installed_doctor_finds_the_compiler_and_the_ptxas_that_pip_installs(prefix, nvcc):
    ptxas = prefix / "lib/python3.12/site-packages/nvidia/cu13/bin/ptxas"
    ptxas.parent.mkdir(parents=True)
    ptxas.symlink_to(nvcc.with_name("ptxas"))
    lines = subprocess.check_output([prefix / "bin/softwarp", "doctor"], env={"PATH": "/absent"})
    found = bytes(ptxas.resolve())
    shutil.rmtree(prefix / "lib/python3.12")
    assert [line.split()[0] for line in lines.splitlines()] == [b"ok", b"ok", b"skipped", b"ok"]
    assert found in lines


def test_it_needs_nothing_outside_itself_but_the_c_and_cxx_runtimes(prefix):
    files = [prefix / "bin/softwarp", prefix / "lib/softwarp/softwarp/compiler"]
    files += [file for file in prefix.rglob("lib*.so*") if not file.is_symlink()]
    # Gloo and its dependencies are loaded, and so checked, only through libmesh.so.
    files = [file for file in files if file.parent.name != "gloo" or file.name == "libmesh.so"]
    bare = {"PATH": os.environ["PATH"]}
    listing = subprocess.check_output(["ldd", *files], env=bare, text=True)
    outside = {name for name, at in re.findall(r"(\S+) => (.*)", listing) if str(prefix) not in at}
    glibc = {"libc", "libdl", "libm", "libpthread", "librt"}
    assert "libgloo" in listing
    assert {name.split(".")[0] for name in outside} <= glibc | {"libgcc_s", "libstdc++"}


def test_no_library_lies_where_other_programs_would_find_it(prefix):
    assert [each.name for each in (prefix / "lib").iterdir()] == ["softwarp"]
    assert [each.name for each in (prefix / "bin").iterdir()] == ["softwarp"]


@pytest.mark.parametrize(("version", "cuda"), [("2.16.0+cpu", None), ("2.4.0", "12.1")])
def test_a_pytorch_that_cannot_be_bridged_does_not_stop_the_build(
    root_dir, tmp_path, version, cuda
):
    (tmp_path / "torch").mkdir()
    (tmp_path / "torch/__init__.py").touch()
    facts = f"__version__, cuda, git_version = {version!r}, {cuda!r}, ''"
    (tmp_path / "torch/version.py").write_text(facts)
    command = [sys.executable, root_dir / "python/softwarp/bridge/build.py", tmp_path / "prebuilt"]
    subprocess.run(command, env={**os.environ, "PYTHONPATH": str(tmp_path)}, check=True)
    assert not (tmp_path / "prebuilt").exists()
