"""`softwarp run --trace` and SOFTWARP_LOG."""

import json
import os
import re
import signal
import subprocess
from collections import defaultdict

import pytest
from inside import command
from tracing import programs


def counted(trace):
    """For each mark of programs.count(), its events."""
    marks = defaultdict(list)
    for event in trace.named("cudaGetErrorName"):
        marks[event["args"]["error"] // 100000].append(event)
    return marks


def indexes(events):
    return [event["args"]["error"] % 100000 - 20000 for event in events]


def test_calls_keep_their_values_and_are_recorded_with_them(traced):
    result = traced(programs.pass_every_kind_of_value)
    seen, arguments = json.loads(result.stdout), result.trace.arguments
    assert (seen["channel"], seen["coefficient"]) == ([8, 16, 0, -3, 1], 6.25)
    assert seen["bytes"][:32] == seen["bytes"][128:] == "07" * 16

    (malloc,) = result.trace.named("cudaMalloc")
    assert (malloc["cat"], malloc["pid"], malloc["tid"]) == ("runtime", seen["pid"], seen["pid"])
    del malloc["args"]["devPtr"]
    assert malloc["args"] == {"*devPtr": seen["memory"], "size": 4096, "return": "cudaSuccess"}
    assert arguments("cudaCreateChannelDesc") == [
        {"x": 8, "y": 16, "z": 0, "w": -3, "f": "cudaChannelFormatKindUnsigned"}
        | {"return": seen["channel"]}
    ]
    assert list(arguments("cudaMemset3D")[0].values()) == [
        [int(seen["memory"], 16), 64, 16, 2],
        7,
        [16, 2, 1],
        "cudaSuccess",
    ]
    pushed = arguments("__cudaPushCallConfiguration")[0]
    assert list(pushed.values()) == [[1, 2, 3], [4, 5, 6], 1 << 40, "0x0", 0]
    assert arguments("cudaSetDevice") == [{"device": -5, "return": "cudaErrorInvalidDevice"}]
    assert arguments("cuGLInit") == [{"return": "CUDA_ERROR_NOT_SUPPORTED"}]
    assert [(each["mode"], each["coef"]) for each in arguments("cudnnSetActivationDescriptor")] == [
        ("CUDNN_ACTIVATION_CLIPPED_RELU", 6.25),
        ("CUDNN_ACTIVATION_CLIPPED_RELU", "inf"),
    ]
    assert list(arguments("cublasZaxpy")[0].values()) == [0, [1.5, -2], "0x0", 3, "0x0", 4]
    assert list(arguments("cublasCaxpy")[0].values()) == [0, [0.1, 8], "0x0", 5, "0x0", 6]
    assert result.trace.document["otherData"] == {"format": "softwarp-trace", "version": 1}


def test_work_lies_on_its_streams_track_and_is_summed_up(traced):
    result = traced(programs.work_on_two_streams, env={"SOFTWARP_QUIET": "0"})
    trace = result.trace
    (plain,), scales, gemms = map(trace.named, ("plain", "scale(int*)", "fp32 8x16x32"))
    assert (len(scales), len(gemms)) == (3, 2)
    assert plain["args"] == {"grid": [1, 1, 1], "block": [1, 1, 1], "dynamic_shared_bytes": 0}
    assert (trace.arguments("h2d"), trace.arguments("d2h")) == ([{"bytes": 1000}], [{"bytes": 12}])
    tracks = [{trace.track(each) for each in group} for group in ([plain], scales, gemms)]
    assert [len(each) for each in tracks] == [1, 1, 1] and len(set.union(*tracks)) == 3
    launches = trace.named("cudaGraphLaunch")
    assert all(kernel["ts"] > call["ts"] for kernel, call in zip(scales, launches, strict=True))
    call = trace.arguments("cublasSgemm_v2")[0]
    assert [call[name] for name in ("transa", "m", "n", "k", "lda", "ldb", "ldc")] == [
        *("CUBLAS_OP_N", 8, 16, 32, 8, 32, 8)
    ]

    def row(name):
        found = re.search(rf"([\d.]+) +(\d+) +[\d.]+  {re.escape(name)}(?:: (\S+))?", result.stderr)
        return float(found[1]), int(found[2]), found[3]

    total = sum(each["dur"] for each in scales) / 1e3
    assert row("scale(int*)") == (pytest.approx(total, abs=1e-3), 3, None)
    rate = 2 * 2 * 8 * 16 * 32 / sum(each["dur"] for each in gemms) / 1e3
    assert float(row("fp32 8x16x32")[2]) == pytest.approx(rate, abs=0.01)
    costs = defaultdict(float)
    for event in trace.events:
        costs[event["name"]] += event["dur"] * (event["cat"] in ("driver", "runtime", "cublas"))
    assert re.search(rf"costliest calls\n.* {max(costs, key=costs.get)}\n", result.stderr)


def test_any_text_stays_text(traced, rng):
    pieces = [b'"', b"\\", b"\n", b"\xff", b"\xed\xa0\x80", b"\xc0\xaf", b"\xe2\x82", b"a", b"}"]
    pieces += [each.encode() for each in "é€😀"]
    names = [b"".join(pieces[i] for i in rng.integers(len(pieces), size=9)) for _ in range(100)]
    result = traced(programs.look_up, *(name.hex() for name in [*names, b"\x01" * 5000]))
    *seen, long = (each["symbol"] for each in result.trace.arguments("cuGetProcAddress_v2"))
    assert [each.replace("\ufffd", "") for each in seen] == [
        name.decode(errors="ignore") for name in names
    ]
    assert re.fullmatch("\x01{100,1024}\\.\\.\\.", long)


def test_threads_forks_and_later_programs_share_one_file(traced):
    marks = counted(traced(programs.count_everywhere, 4000).trace)
    assert {mark: indexes(events) for mark, events in marks.items()} == {
        mark: list(range(4000)) for mark in range(5)
    }
    places = [{(each["pid"], each["tid"]) for each in marks[mark]} for mark in range(5)]
    assert [len(each) for each in places] == [1] * 5
    assert len(set.union(*places)) == 4 and places[0] == places[4]
    assert len({pid for pid, _ in set.union(*places)}) == 2


@pytest.mark.parametrize("how", ["SIGSEGV", "SIGKILL"])
def test_a_crash_loses_no_finished_call(traced, how):
    result = traced(programs.count_and_die, 3000, how, check=False)
    assert result.returncode == -getattr(signal, how)
    assert indexes(counted(result.trace)[0]) == list(range(3000))


@pytest.mark.parametrize("state", ["zombie", "alive"])
def test_a_process_that_outlasts_the_command_loses_no_finished_call(traced, state):
    result = traced(programs.leave_a_process_behind, state)
    os.kill(int(result.stdout.split()[-1]), signal.SIGKILL)
    assert indexes(counted(result.trace)[0]) == list(range(100))


def test_processes_that_are_killed_as_they_write_lose_nothing_and_repeat_nothing(traced):
    result = traced(programs.kill_busy_children, 12)
    calls = counted(result.trace)
    for mark, finished in enumerate(json.loads(result.stdout)):
        assert indexes(calls[mark]) in (list(range(finished)), list(range(finished + 1)))


def test_a_torn_write_is_mended(traced):
    assert sorted(counted(traced(programs.tear_the_trace).trace)) == [0, 1]


def test_a_full_disk_keeps_the_start_and_lets_the_program_finish(traced):
    result = traced(programs.fill_the_disk)
    assert result.stdout == "done\n" and result.stderr.count("stops here: cannot write") == 1
    kept = indexes(counted(result.trace)[0])
    assert 1000 < len(kept) < 10000 and kept == list(range(len(kept)))


def test_memory_does_not_grow_with_the_trace(run, tmp_path):
    path = tmp_path / "trace.json"
    growth = int(run(*command(programs.print_growth, 200000), options=["--trace", path]).stdout)
    assert path.stat().st_size > 20 << 20 and growth < 1 << 20


def test_a_preloaded_program_traces_itself(build_dir, tmp_path, read_trace):
    settings = {"LD_PRELOAD": str(build_dir / "lib/libcudart.so.13"), "SOFTWARP_TRACE": "t.json"}
    result = subprocess.run(
        command(programs.count, 5),
        env=os.environ | settings | {"SOFTWARP_QUIET": "0"},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert indexes(counted(read_trace(tmp_path / "t.json"))[0]) == list(range(5))
    assert "softwarp: traced 5 calls to " in result.stderr


def test_the_log_shows_entries_and_exits(run):
    log = run(*command(programs.work_on_two_streams), env={"SOFTWARP_LOG": "calls"}).stderr
    assert re.search(
        r"softwarp: (\[\d+:\d+\]) > cudaMalloc\(devPtr=(0x\w+), size=1000\)\n"
        r"softwarp: \1 < cudaMalloc\(devPtr=\2, \*devPtr=0x\w+, size=1000\)"
        r" = cudaSuccess in [\d.]+ us\n",
        log,
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--trace", "/no/such/folder/t.json"], "cannot write /no/such/folder/t.json: No such"),
        (["--log", "all"], "invalid value 'all'; expected none or calls"),
    ],
)
def test_a_wrong_flag_is_refused_before_the_program_starts(run, options, message):
    result = run("echo", "ran", options=options, check=False)
    assert (result.returncode, result.stdout) == (2, "") and message in result.stderr
