"""`softwarp run --check` names the lines of each pair's bug, and finds nothing once it is cured.

SOFTWARP_TEST_REPEATS runs each bug that often, on one core and on all.
"""

import json
import os
import re
import sys
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import pytest

HERE = Path(__file__).parent
CARDS = {
    "kernels": "h100",
    "streams": "h100",
    "reported": "h100",
    "hopper": "h100",
    "blackwell": "b200",
}
REPEATS = int(os.environ.get("SOFTWARP_TEST_REPEATS", "0"))
ONE_CORE = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]
PREFIXES = [[], ONE_CORE] * REPEATS or [[]]
# Its read is ordered as code from before PTX's memory model expects.
WARNINGS = {"no_acquire_fence"}


@dataclass
class Bug:
    kinds: set = field(default_factory=set)
    places: set = field(default_factory=set)

    def is_in(self, findings):
        named = set()
        for finding in findings:
            if finding["kind"] in self.kinds:
                named |= set(
                    re.findall(r"\w+\.(?:cu|py):\d+", " ".join(map(str, finding.values())))
                )
        return self.places <= named


def read_marks(name):
    bugs = defaultdict(Bug)
    marks = []
    for number, text in enumerate((HERE / name).read_text().splitlines(), 1):
        if mark := re.search(r"(?://|#) (<-|vv) (.*)", text):
            marks.append(mark[2].split(": "))
            if mark[1] == "vv":
                continue
        while marks:
            cases, kinds = marks.pop()
            for case in cases.split(", "):
                bugs[case].kinds.update(kinds.split(" or "))
                bugs[case].places.add(f"{name}:{number}")
    return bugs


CUDA = [(name, case) for name in CARDS for case in read_marks(f"{name}.cu")]
SCRIPTS = ["frameworks.py", "reported.py"]


@pytest.fixture
def check(run, tmp_path):
    def call(*words, gpu="h100"):
        path = tmp_path / "report.json"
        result = run(*words, options=["--gpu", gpu, "--check", "--report", path], check=False)
        findings = json.loads(path.read_text())["findings"]
        result.findings = [each for each in findings if each["kind"] != "leak"]
        return result

    return call


@pytest.mark.parametrize(("name", "case"), CUDA)
def test_a_bug_in_cuda_is_named(check, build_dir, name, case):
    bug = read_marks(f"{name}.cu")[case]
    for prefix in PREFIXES:
        result = check(*prefix, build_dir / f"tests/checker/checked_{name}", case, gpu=CARDS[name])
        assert bug.is_in(result.findings), result.stderr
        assert {each["kind"] for each in result.findings} <= bug.kinds, result.stderr
        assert result.returncode == (0 if case in WARNINGS else 1), result.stderr
        races = [each for each in result.findings if each["kind"].endswith("race")]
        assert all(each["other"] and each["missing"] for each in races), result.stderr


@pytest.mark.parametrize(("name", "case"), CUDA)
def test_cured_cuda_is_clean(check, build_dir, name, case):
    program = build_dir / f"tests/checker/checked_{name}"
    for prefix in PREFIXES:
        result = check(*prefix, program, f"{case}_cured", gpu=CARDS[name])
        assert (result.returncode, result.findings) == (0, []), result.stderr


@pytest.mark.timeout(300 * len(PREFIXES))
@pytest.mark.parametrize("name", SCRIPTS)
def test_the_bugs_in_python_are_named(check, name):
    bugs = read_marks(name)
    for prefix in PREFIXES:
        result = check(*prefix, sys.executable, HERE / name, "bugs")
        assert set(result.stdout.split()) == set(bugs), result.stderr
        assert [case for case in bugs if not bugs[case].is_in(result.findings)] == [], result.stderr


@pytest.mark.parametrize("name", SCRIPTS)
def test_cured_python_is_clean(check, name):
    result = check(sys.executable, HERE / name, "cured")
    assert (result.returncode, result.findings) == (0, []), result.stderr
    assert set(result.stdout.split()) == set(read_marks(name))
