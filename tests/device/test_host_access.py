"""The host crashes on a device pointer, as it does with a card, and is told why."""

import json
import signal
from pathlib import Path

import pytest

SOURCE = Path(__file__).with_name("host_access.cu").read_text().splitlines()
LINES = {text.split("// <- ")[1]: n for n, text in enumerate(SOURCE, 1) if "// <- " in text}
SIZES = dict.fromkeys(["small", "pooled", "variable", "imported"], 400)
SIZES |= {"large": 8 << 20, "mapped": 2 << 20}


@pytest.fixture
def program(build_dir):
    return build_dir / "tests/device/host_access"


def messages(result):
    return [line for line in result.stderr.splitlines() if "device memory at" in line]


@pytest.mark.parametrize("verb", ["reads", "writes"])
@pytest.mark.parametrize("kind", SIZES)
def test_the_message_names_the_address_the_allocation_and_the_line(run, program, kind, verb):
    result = run(program, kind, *["write"] * (verb == "writes"), check=False)
    assert result.returncode == -signal.SIGSEGV
    address = int(result.stdout, 16)
    (message,) = messages(result)
    assert message.startswith(f"softwarp: the host {verb} device memory at {address + 4:#x} ")
    assert f"offset 4 of {SIZES[kind]} bytes at {address:#x}" in message
    assert f"host_access.cu:{LINES[verb]}" in message
    assert "cudaMemcpy" in message


def test_freed_memory_crashes_too(run, program):
    result = run(program, "freed", check=False)
    assert result.returncode == -signal.SIGSEGV
    assert "outside any live allocation" in messages(result)[0]


@pytest.mark.parametrize("kind", SIZES)
def test_a_checked_run_reports_a_finding(run, program, kind, tmp_path):
    path = tmp_path / "report.json"
    result = run(program, kind, options=["--check", "--report", path], check=False)
    assert result.returncode == -signal.SIGSEGV
    (finding,) = json.loads(path.read_text())["findings"]
    assert finding["kind"] == "host-access"
    assert f"host_access.cu:{LINES['reads']}" in finding["source"]


def test_another_crash_is_left_alone(run, program):
    result = run(program, "null", check=False)
    assert (result.returncode, messages(result)) == (-signal.SIGSEGV, [])


def test_the_programs_own_handler_runs_after_the_message(run, program):
    assert len(messages(run(program, "recover"))) == 1


def test_an_unlimited_stack_moves_the_mappings_but_not_the_guard(run, program):
    result = run("sh", "-c", 'ulimit -s "$(ulimit -Hs)"; exec "$0" small', program, check=False)
    assert (result.returncode, len(messages(result))) == (-signal.SIGSEGV, 1)


@pytest.mark.parametrize("options", ["--engine interpreter", "--engine jit", "--check"])
def test_managed_and_pinned_memory_serve_the_host_and_kernels(run, program, options):
    assert messages(run(program, "mix", options=options.split())) == []
