"""Random programs of memsets, copies, events and waits, against the order that CUDA documents."""

import ctypes
import json
import random
import re

from inside import command

PROGRAMS = 150
BYTES = 12000  # Three pages of the checker's history.
DEVICE_TO_DEVICE = 3
LEGACY, BLOCKING, NON_BLOCKING = 0, (1, 2), (3, 4)


def generate(seed):
    """Steps as (name, stream, arguments)."""
    rng = random.Random(seed)
    streams = rng.sample([LEGACY, *BLOCKING, *NON_BLOCKING], 3)

    def place():
        size = rng.choice([1, 4, 100, 3000])
        return rng.choice([0, 96, 4000, 4097, 8000]) + rng.randrange(4), size

    steps = []
    for _ in range(rng.randrange(4, 14)):
        name = rng.choice(["write", "read", "write", "record", "wait", "wait", "sync", "await"])
        steps.append(
            (name, rng.choice(streams), place() if name in ("write", "read") else rng.randrange(2))
        )
    return steps


def has_race(steps):
    """By sets of predecessors: the Programming Guide's "Streams" and "Implicit Synchronization"."""
    host, events, tails, accesses = set(), {}, {stream: set() for stream in range(5)}, {}
    for number, (name, stream, argument) in enumerate(steps):
        if name == "await":
            host |= events.get(argument, set())
            continue
        partners = BLOCKING if stream == LEGACY else [LEGACY] if stream in BLOCKING else []
        before = tails[stream].union(*(tails[each] for each in partners))
        if name == "sync":
            host |= before
            continue
        tails[stream] = before | (events.get(argument, set()) if name == "wait" else set())
        if name == "record":
            events[argument] = tails[stream]
        elif name != "wait":
            start, size = argument
            for other, (other_name, (first, count)) in accesses.items():
                overlaps = start < first + count and first < start + size
                if overlaps and "write" in (name, other_name) and other not in before | host:
                    return True
            accesses[number] = name, argument
            tails[stream] = tails[stream] | {number}
    return False


def run_programs():
    cuda = ctypes.CDLL("libcudart.so.13")

    def make(function, *arguments):
        handle = ctypes.c_void_p()
        assert function(ctypes.byref(handle), *arguments) == 0
        return handle

    def run(steps):
        streams = [None, *(make(cuda.cudaStreamCreateWithFlags, flag) for flag in (0, 0, 1, 1))]
        events = [make(cuda.cudaEventCreate) for _ in range(2)]
        buffer = make(cuda.cudaMalloc, ctypes.c_size_t(BYTES))
        assert cuda.cudaMemset(buffer, 0, ctypes.c_size_t(BYTES)) == 0
        sinks = [make(cuda.cudaMalloc, ctypes.c_size_t(BYTES)) for _ in steps]
        assert cuda.cudaDeviceSynchronize() == 0
        for (name, number, argument), sink in zip(steps, sinks, strict=True):
            stream = streams[number]
            if name in ("write", "read"):
                start = ctypes.c_void_p(buffer.value + argument[0])
                size = ctypes.c_size_t(argument[1])
                if name == "write":
                    yield cuda.cudaMemsetAsync(start, 1, size, stream)
                else:
                    yield cuda.cudaMemcpyAsync(sink, start, size, DEVICE_TO_DEVICE, stream)
            elif name == "record":
                yield cuda.cudaEventRecord(events[argument], stream)
            elif name == "wait":
                yield cuda.cudaStreamWaitEvent(stream, events[argument], 0)
            elif name == "sync":
                yield cuda.cudaStreamSynchronize(stream)
            else:
                yield cuda.cudaEventSynchronize(events[argument])
        for each in (buffer, *sinks):
            assert cuda.cudaFree(each) == 0

    for seed in range(PROGRAMS):
        # The seed becomes the line by which a finding names its program.
        code = compile("\n" * seed + "assert not any(statuses)", "program.py", "exec")
        exec(code, {"statuses": run(generate(seed))})


def test_exactly_the_programs_with_a_race_are_reported(run, tmp_path):
    path = tmp_path / "report.json"
    run(*command(run_programs), options=["--check", "--report", path], check=False)
    report = json.loads(path.read_text())
    assert report["ending"]["status"] == 0
    assert {each["kind"] for each in report["findings"]} == {"stream-race"}
    found = {
        int(re.search(r"program\.py:(\d+)", each["launched_at"])[1]) - 1
        for each in report["findings"]
    }
    expected = {seed for seed in range(PROGRAMS) if has_race(generate(seed))}
    assert PROGRAMS / 10 < len(expected) < PROGRAMS * 0.9
    assert found == expected
