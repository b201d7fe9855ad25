"""Findings as SARIF, with locations in the user's source tree."""

import json
import re
import subprocess
from pathlib import Path

import pytest

VERSION_1 = Path(__file__).with_name("version1.json")
TEXTS = ["message", "kernel", "source", "block", "thread", "allocation", "allocated_at"]


def place(location):
    physical = location["physicalLocation"]
    return physical["artifactLocation"]["uri"], physical["region"]["startLine"]


@pytest.fixture
def convert(softwarp, tmp_path):
    """convert(files, **finding) gives the one result, in a work tree with these files."""

    def call(files, **texts):
        for name, text in {".git/HEAD": "", "build/keep": "", **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text + "\n" * 20)
        finding = dict.fromkeys(TEXTS, "") | {"kind": "race", "severity": "error", "count": 7}
        report = json.loads(VERSION_1.read_text()) | {"findings": [finding | texts]}
        (tmp_path / "report.json").write_text(json.dumps(report))
        words = [softwarp, "report", "../report.json", "--sarif", "/dev/stdout"]
        log = json.loads(subprocess.check_output(words, cwd=tmp_path / "build"))
        (result,) = log["runs"][0]["results"]
        return result

    return call


def test_a_run_writes_its_findings_at_their_lines(softwarp, root_dir, build_dir, tmp_path):
    source = (root_dir / "tests/checker/planted.cu").read_text()
    (tmp_path / "my code").mkdir()
    (tmp_path / "my code/planted.cu").write_text(source)
    planted = build_dir / "tests/checker/planted"
    words = [softwarp, "run", "--check", "--sarif", "log", planted, "past_the_end"]
    assert subprocess.run(words, cwd=tmp_path).returncode == 1
    log = json.loads((tmp_path / "log").read_text())
    (run,) = log["runs"]
    (result,) = run["results"]
    assert log["version"] == "2.1.0" and run["invocations"][0]["executionSuccessful"]
    assert [rule["id"] for rule in run["tool"]["driver"]["rules"]] == ["out-of-bounds"]
    assert (result["ruleId"], result["level"]) == ("out-of-bounds", "error")
    found, made = (
        ("my%20code/planted.cu", source.count("\n", 0, re.search(mark, source).start()) + 1)
        for mark in ("<- past_the_end,", "<- past_the_end made")
    )
    assert place(result["locations"][0]) == found
    assert made in map(place, result["relatedLocations"])


def test_the_launch_the_other_side_and_the_allocation_are_related_locations(convert):
    result = convert(
        {"csrc/a.cu": "", "train.py": "", ".venv/lib/module.py": ""},
        message="read",
        kernel="f(int*)",
        source="atomic.hpp:9, inlined at a.cu:3",
        launched_at="forward at module.py:2, called by step at train.py:12",
        other="a write by kernel 'ns::g' at a.cu:5 on stream 2, launched by main at a.cu:9",
        allocated_at="make(int) in app, called by <module> at train.py:20",
        missing="cudaStreamWaitEvent",
    )
    assert (place(result["locations"][0]), result["occurrenceCount"]) == (("csrc/a.cu", 3), 7)
    related = [
        (each["message"]["text"].split()[0], *place(each)) for each in result["relatedLocations"]
    ]
    assert related == [
        ("launched", "train.py", 12),
        ("other", "csrc/a.cu", 5),
        ("allocated", "train.py", 20),
    ]
    assert "  in f(int*)\n" in result["message"]["text"]
    assert "  missing: cudaStreamWaitEvent" in result["message"]["text"]


@pytest.mark.parametrize(
    ("files", "uri"),
    [
        ({"a/k.cu": "void scan()", "b/k.cu": "void reduce()"}, "b/k.cu"),
        ({"own/k.cu": "void reduce()", "build/lib/k.cu": "void reduce()"}, "own/k.cu"),
        ({"a/k.cu": "void reduce() {}", "b/k.cu": "void reduce();"}, "k.cu"),
        ({}, "k.cu"),
    ],
)
def test_files_of_one_name_are_told_apart_or_left_open(convert, files, uri):
    result = convert(files, kernel="void ns::reduce<4>(int*)", source="k.cu:3")
    assert place(result["locations"][0]) == (uri, 3)


def test_a_finding_in_a_library_is_placed_at_the_users_line(convert):
    result = convert({"t.py": "", "lib.cu": ""}, source="lib.cu:99", launched_at="f at t.py:4")
    assert place(result["locations"][0]) == ("t.py", 4)


def test_a_finding_without_lines_has_a_location_and_its_text_stays_text(convert):
    result = convert({}, severity="warning", message="[a](b) {0}", source="PTX line 40")
    assert result["level"] == "warning" and place(result["locations"][0])[1] == 1
    assert result["message"]["text"].startswith(r"\[a\](b) {{0}}")


def test_a_log_without_check_does_not_pass_for_a_clean_one(run, tmp_path):
    assert "no --check" in run("true", options=["--sarif", tmp_path / "log"]).stderr
    (logged,) = json.loads((tmp_path / "log").read_text())["runs"]
    assert not logged["invocations"][0]["executionSuccessful"]


def test_bad_paths_are_refused_before_the_program_starts(run, tmp_path):
    for options in (
        ["--sarif", tmp_path / "none/log"],
        ["--sarif", tmp_path / "log", "--report", tmp_path / "log"],
    ):
        result = run("echo", "started", options=["--check", *options], check=False)
        assert (result.returncode, result.stdout) == (2, "")
