"""`softwarp run --check` finds each planted mistake at its line, and none in right programs."""

import json
import os
import re
import signal
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest
from inside import command
from programs.test_programs import SILENT_CASES, card_for

SOURCE = Path(__file__).with_name("planted.cu").read_text().splitlines()


def read_marks():
    """For each case: its kind and the lines where it may be found, and where its memory is made."""
    kinds, lines, made = {}, defaultdict(set), {}
    for number, text in enumerate(SOURCE, 1):
        for mark in filter(None, text.partition("// <- ")[2].split("; ")):
            if mark.endswith(" made"):
                made[mark.split()[0]] = number
                continue
            cases, kind = mark.split(": ")
            for case in cases.split(", "):
                kinds[case] = kind
                lines[case].add(number)
    return kinds, lines, made


KINDS, LINES, MADE = read_marks()


@pytest.fixture
def check(run, tmp_path):
    def call(*words, options=(), **rest):
        path = tmp_path / "report.json"
        result = run(*words, options=["--check", "--report", path, *options], check=False, **rest)
        result.findings = json.loads(path.read_text())["findings"]
        result.errors = [each for each in result.findings if each["severity"] == "error"]
        return result

    return call


@pytest.fixture
def planted(build_dir):
    return build_dir / "tests/checker/planted"


def lines_in(text):
    return {int(number) for number in re.findall(r"planted\.cu:(\d+)", text)}


@pytest.mark.parametrize("case", KINDS)
def test_a_planted_mistake_is_found_at_its_line(check, planted, case):
    result = check(planted, case, env={"SOFTWARP_CHECK_PATIENCE": "0.2"})
    assert result.returncode == (-signal.SIGSEGV if KINDS[case] == "host-access" else 1)
    assert {each["kind"] for each in result.errors} == {KINDS[case]}, result.stderr
    for finding in result.errors:
        assert lines_in(finding["source"]) & LINES[case], result.stderr
        assert f"error: {KINDS[case]}: {finding['message']}\n" in result.stderr
        if case in MADE:
            assert MADE[case] in lines_in(finding["allocated_at"])


def test_a_finding_names_everything_and_repeats_are_folded(check, planted):
    (finding,) = check(planted, "past_the_end").findings
    assert (finding["kernel"], finding["count"]) == ("set_bytes(char*, int)", 3)
    assert (finding["block"], finding["thread"]) == ("(1,0,0)", "(49,0,0)")
    assert finding["message"].startswith("write of 1 byte at 0x")
    assert finding["allocation"].startswith("offset 99 of 99 bytes of device memory")


def test_a_race_names_both_sides_and_the_variable(check, planted):
    finding = check(planted, "race_between_warps").errors[0]
    assert lines_in(finding["source"] + " " + finding["other"]) == LINES["race_between_warps"]
    assert "reverse(int*)::tile', which has 256 bytes" in finding["allocation"]


def test_a_copy_of_nothing_but_unwritten_memory_is_found(check, planted):
    (finding,) = check(planted, "unwritten_result").errors
    assert finding["kind"] == "uninitialized"
    assert MADE["unwritten_result"] in lines_in(finding["allocated_at"])


def test_leaks_are_warnings(check, planted):
    result = check(planted, "leaks")
    (leak,) = result.findings
    assert (result.returncode, leak["severity"], leak["count"]) == (0, "warning", 3)
    assert "3.00 KiB" in leak["message"] and MADE["leaks"] in lines_in(leak["allocated_at"])


def test_right_kernels_that_look_alike_pass(check, planted):
    result = check(planted, "right")
    assert (result.returncode, result.findings) == (0, []), result.stderr


@pytest.mark.parametrize(("name", "case"), SILENT_CASES)
def test_the_test_programs_raise_no_alarm(check, build_dir, name, case):
    result = check(build_dir / "tests/programs" / name, case, options=card_for(name))
    assert (result.returncode, result.errors) == (0, []), result.stderr


def test_a_preloaded_program_fails_by_itself(build_dir, planted, tmp_path):
    settings = {"LD_PRELOAD": str(build_dir / "lib/libcudart.so.13"), "SOFTWARP_CHECK": "1"}
    result = subprocess.run(
        [planted, "past_the_end"], env=os.environ | settings, cwd=tmp_path, capture_output=True
    )
    assert (result.returncode, result.stdout) == (1, b"passed 0 checks\n")


def test_without_the_checker_a_fault_still_names_its_line(run, planted):
    assert lines_in(run(planted, "misaligned").stderr) == LINES["misaligned"]


def test_machine_code_names_the_lines_of_inlined_calls(check, build_dir, root_dir):
    source = (root_dir / "tests/checker/inlined.cu").read_text().splitlines()

    def chain(*marks):
        numbers = [
            next(number for number, text in enumerate(source, 1) if text.endswith(f"// {mark}"))
            for mark in marks
        ]
        return ", inlined at ".join(f"inlined.cu:{number}" for number in numbers)

    found = [each["source"] for each in check(build_dir / "tests/checker/inlined").errors]
    assert found == [chain("put", "earlier"), chain("put", "put_twice", "later")]


def train():
    import torch

    layer = torch.nn.Linear(64, 64).cuda()
    layer(torch.ones(256, 64, device="cuda")).sum().backward()
    assert layer.bias.grad.tolist() == [256] * 64
    # It hands cuDNN its unwritten output as a term with a factor of 0.
    image, weight = (torch.ones(1, 4, 3, 3, device="cuda") for _ in range(2))
    assert torch.cudnn_convolution_relu(image, weight, None, (1, 1), (0, 0), (1, 1), 1).item() == 36


def test_pytorch_raises_no_alarm(check):
    result = check(*command(train))
    assert (result.returncode, result.findings) == (0, []), result.stderr
