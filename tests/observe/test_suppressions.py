"""`--suppress`: which findings a line accepts, and what is said of a malformed file."""

import json
import os
import re
import subprocess

import pytest
from inside import command
from observe.programs import Cuda

NAMES = {"_ZN4demo4fillIiEEvPi": "void demo::fill<int>(int*)", "other": "other"}
FILL, OTHER = NAMES.values()


def do_nothing():
    Cuda()


def overrun():
    cuda = Cuda()
    for kernel in cuda.kernels(*NAMES):
        memory = cuda.malloc(3)  # The kernel stores 4 bytes.
        for _ in range(5):
            cuda.launch(kernel, memory)
        cuda.call("cudaFree", memory)


@pytest.fixture
def suppress(observe, tmp_path):
    def call(text, program=overrun, *arguments):
        path = tmp_path / "known.supp"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        result = observe(program, *arguments, options=["--check", "--suppress", path], check=False)
        result.kernels = [each["kernel"] for each in result.report["findings"]]
        return result

    return call


@pytest.mark.parametrize(
    ("line", "left"),
    [
        *((f"out-of-bounds:{name}", [OTHER]) for name in ["fill", "demo::fill", "fill<int>", FILL]),
        ("out-of-bounds:_ZN4demo4fillIiEEvPi", [OTHER]),
        ("*:demo::*", [OTHER]),
        (" * : oth?r  # A comment.", [FILL]),
        ("out-of-bounds:fil", [FILL, OTHER]),
        ("race:*", [FILL, OTHER]),
        ("#*:*", [FILL, OTHER]),
    ],
)
def test_a_line_accepts_one_kind_in_one_kernel(suppress, line, left):
    result = suppress(line)
    assert (result.returncode, result.kernels) == (1, left)
    assert re.findall(r"in kernel '(.*)'", result.stderr) == left


def test_suppressed_findings_are_counted_and_pass(suppress):
    result = suppress("out-of-bounds:fill\n*:*\n")
    assert (result.returncode, result.kernels) == (0, [])
    counts = [(each["name"], each["count"]) for each in result.report["suppressed"]]
    assert counts == [("out-of-bounds:fill", 5), ("*:*", 5)]
    assert result.stderr.endswith("found 0 errors and 0 warnings; 2 findings suppressed\n")


def test_a_finding_outside_kernels_goes_by_its_call_stack(suppress, build_dir):
    planted = build_dir / "tests/checker/planted"
    assert suppress("leak:main", planted, "leaks").report["findings"] == []
    assert suppress("leak:case_leaks", planted, "leaks").report["findings"] == []
    assert len(suppress("leak:other", planted, "leaks").report["findings"]) == 1


@pytest.mark.parametrize(
    ("encoding", "end"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("latin-1", " \t\r")]
)
def test_a_file_reads_the_same_however_it_was_saved(suppress, encoding, end):
    text = end.join(["*:fill", "", "# Déjà vu", "*:other"])
    assert suppress(text.encode(encoding)).returncode == 0


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("reduce", "expected KIND:NAME"),
        ("aten::add", "expected KIND:NAME"),
        ("rcae:reduce", "unknown kind 'rcae'"),
        (":reduce", "unknown kind ''"),
        ("race: # why", "a name must follow"),
        ("race:fill<int", "brackets"),
        pytest.param("race:" + "x" * 4096, "longer than 4096 bytes", id="long"),
    ],
)
def test_a_malformed_line_is_named_before_the_program_starts(run, tmp_path, line, cause):
    path = tmp_path / "known.supp"
    path.write_text(f"# Known\r\n\r\nrace:scan\r\n{line}\r\n")
    for way in ({"options": ["--suppress", path]}, {"env": {"SOFTWARP_SUPPRESS": str(path)}}):
        result = run("echo", "started", check=False, **way)
        assert (result.returncode, result.stdout) == (2, "")
        assert f"{path}:4: " in result.stderr and cause in result.stderr


def test_a_file_that_cannot_serve_is_refused(run, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "large").write_text("#\n" * (1 << 17) + "#")
    for name, cause in [("none", "No such file"), ("pipe", "regular file"), ("large", "256 KiB")]:
        result = run("true", options=["--suppress", tmp_path / name], check=False)
        assert result.returncode == 2 and cause in result.stderr


def test_every_documented_kind_is_known(run, root_dir, tmp_path):
    kinds = re.findall(r"(?m)^\| `([a-z-]+)` \|", (root_dir / "docs/guides/check.md").read_text())
    assert "race" in kinds
    (tmp_path / "all").write_text("".join(f"{kind}:*\n" for kind in kinds))
    run("true", options=["--suppress", tmp_path / "all"])


def test_the_variables_work_without_the_command(build_dir, tmp_path):
    (tmp_path / "known.supp").write_text("*:fill")
    env = {
        "LD_LIBRARY_PATH": str(build_dir / "lib"),
        "SOFTWARP_CHECK": "1",
        "SOFTWARP_SUPPRESS": "known.supp",
        "SOFTWARP_SARIF": "log.sarif",
    }
    assert subprocess.run(command(overrun), env=os.environ | env, cwd=tmp_path).returncode == 1
    (result,) = json.loads((tmp_path / "log.sarif").read_text())["runs"][0]["results"]
    assert "in kernel 'other'" in result["message"]["text"]


def test_a_clean_check_ends_with_a_line_too(run):
    loud = {"options": ["--check"], "env": {"SOFTWARP_QUIET": "0"}}
    line = "softwarp: --check found 0 errors and 0 warnings"
    assert run(*command(do_nothing), **loud).stderr.endswith(line + "\n")
    assert run("true", **loud).stderr == line + "; no process used CUDA\n"
    assert run("true", options=["--check", "--quiet"]).stderr == ""
