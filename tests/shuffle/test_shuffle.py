"""--shuffle exposes bugs, keeps right programs right, and repeats itself."""

import json
import re
import sys
from pathlib import Path

import pytest
from programs.test_programs import SILENT_CASES, card_for


def cases_of(name):
    return re.findall(r"(?m)^CASE\((\w+)\)", Path(__file__).with_name(name).read_text())


BUGS, ORDERS, WAITS = (cases_of(name) for name in ("bugs.cu", "orders.cu", "waits.cu"))


@pytest.fixture
def shuffled(run, build_dir):
    def call(seed, *words, options=(), **env):
        program = build_dir / "tests/shuffle/shuffled"
        flags = ["--gpu", "h100", f"--shuffle={seed}", *options]
        return run(program, *words, options=flags, env=env, timeout=80).stdout.splitlines()

    return call


@pytest.mark.parametrize("engine", ["auto", "jit"])
def test_every_seed_exposes_every_bug_and_no_cure(shuffled, engine):
    for seed in range(10):
        env = {"SOFTWARP_ENGINE": engine, "SOFTWARP_THREADS": str(1 + seed % 2)}
        assert shuffled(seed, *BUGS, **env) == [f"{name} wrong" for name in BUGS], seed
        assert shuffled(seed, "--cured", *BUGS, **env) == [f"{name} right" for name in BUGS], seed


def test_it_combines_with_check(shuffled):
    cases = ["block_order", "lost_update", "missing_event", "missing_edge", "reused_pool"]
    assert shuffled(1, "--cured", *cases, options=["--check"]) == [f"{x} right" for x in cases]


@pytest.mark.parametrize(("seed", "engine"), [(1, "auto"), (2, "jit")])
def test_programs_that_wait_finish(shuffled, seed, engine):
    assert shuffled(seed, *WAITS, SOFTWARP_ENGINE=engine) == [f"{name} right" for name in WAITS]


def test_the_seed_alone_decides_the_bits(shuffled, tmp_path):
    def hashes(seed, threads):
        return shuffled(seed, *ORDERS, SOFTWARP_THREADS=threads, SOFTWARP_CACHE_DIR=str(tmp_path))

    cold = hashes(7, "2")
    assert len(list(tmp_path.iterdir())) >= 3, "the kernels should have been compiled"
    assert [hashes(7, threads) for threads in "1248"] == [cold] * 4
    assert not set(hashes(8, "2")) & set(cold)


def test_the_report_has_the_seed(shuffled, tmp_path):
    shuffled(12345, "polled_event", options=["--report", tmp_path / "report.json"])
    assert "seed 12345" in str(json.loads((tmp_path / "report.json").read_text())["notes"])


@pytest.mark.parametrize(
    ("name", "case"),
    [each for each in SILENT_CASES if each[0] in ("algorithms", "hopper", "libraries")],
)
def test_right_programs_stay_right(run, build_dir, name, case):
    options = ["--shuffle=3", *card_for(name)]
    assert run(build_dir / "tests/programs" / name, case, options=options).stdout[:6] == "passed"


def test_a_missing_wait_stream_gives_pytorch_stale_data(run):
    script = Path(__file__).with_name("side_stream.py")
    lines = run(sys.executable, script, options=["--shuffle"]).stdout.splitlines()
    assert lines == ["copy 0.0", "copy 2.0", "matmul 0.0", "matmul 128.0"]


def test_tensor_memory_is_poisoned(run, build_dir):
    program = build_dir / "tests/shuffle/fresh_tensor_memory"
    assert run(program, options=["--gpu", "b200", "--shuffle"]).stdout == "32\n"
