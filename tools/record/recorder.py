"""Makes a recording: every section in turn, each within its share of the time."""

from __future__ import annotations

import fnmatch
import glob
import shutil
import textwrap
import time
from collections.abc import Sequence
from pathlib import Path

from .recording import (
    IDENTITY,
    Outcome,
    Recording,
    RecordingError,
    new_file,
    own_sources,
    save,
    section_of,
)
from .runner import OUT_OF_TIME, Runner, runner_for

# The seconds for a section, and for one of its probes. Unused time passes to the next section, so
# those that load PyTorch and its libraries, perhaps from a cold disk, come last. Time left at the
# end goes to retrying the probes that timed out.
SECTIONS = {
    "card": (45, 20),
    "memory": (25, 12),
    "instructions": (60, 15),
    "tensor_cores": (20, 10),
    "functions": (15, 8),
    "textures": (15, 8),
    "runtime": (20, 10),
    "driver_api": (15, 8),
    "graphs": (15, 8),
    "seeds": (60, 30),
    "pytorch": (50, 30),
    "libraries": (70, 45),
    # Last of all, since a machine may not recover from one.
    "faults": (40, 15),
}
TIME_LIMIT = sum(seconds for seconds, _ in SECTIONS.values())
SHOWN_FAILURES, SHOWN_LINES = 10, 12


def show_failure(name: str, outcome: Outcome, printed: str) -> None:
    print(f"  {name} failed: {outcome['failure']}")
    print(textwrap.indent("".join(printed.splitlines(True)[-SHOWN_LINES:]), "    "), end="")


def record_section(
    runner: Runner, recording: Recording, section: str, only: Sequence[str], *limits: float
) -> None:
    start, count, failures = time.monotonic(), 0, 0
    recording.outcomes.pop(section, None)
    for name, outcome, printed in runner.section(section, only, *limits):
        recording.outcomes[name] = outcome
        count += 1
        failures += "failure" in outcome
        if "failure" in outcome and failures <= SHOWN_FAILURES:
            show_failure(name, outcome, printed)
    took = time.monotonic() - start
    print(f"{section}: {count - failures} of {count} probes in {took:.1f} s", flush=True)


def out_of_time(recording: Recording, only: Sequence[str]) -> dict[str, list[str]]:
    """For each section, the patterns of the probes that may only need more time."""
    sections: dict[str, list[str]] = {}
    for name, outcome in recording.outcomes.items():
        if outcome.get("failure") == OUT_OF_TIME:
            patterns = only if name in SECTIONS else [glob.escape(name)]
            sections.setdefault(section_of(name), []).extend(patterns)
    return sections


def record(folder: Path, only: Sequence[str], time_limit: float) -> Path:
    """The file is rewritten after each section, so a run that is killed keeps what it had."""
    for pattern in only:
        if not fnmatch.filter(SECTIONS, section_of(pattern)):
            raise RecordingError(f"{pattern!r} names none of the sections {', '.join(SECTIONS)}")
    if not shutil.which("nvcc"):
        print("nvcc is not on PATH, so the sections in CUDA C++ will fail")
    folder.mkdir(parents=True, exist_ok=True)
    only = [IDENTITY, *only]
    recording, path = Recording(own_sources()), None
    scale, deadline = time_limit / TIME_LIMIT, time.monotonic()

    with runner_for(recording.sources) as runner:
        for section, (seconds, probe_seconds) in SECTIONS.items():
            deadline += scale * seconds
            if not any(fnmatch.fnmatchcase(section, section_of(pattern)) for pattern in only):
                continue
            left = deadline - time.monotonic()
            record_section(runner, recording, section, only, left, scale * probe_seconds)
            if not recording.outcomes.get(IDENTITY, {}).get("values"):
                raise RecordingError("no CUDA card answers, so nothing was recorded")
            path = path or new_file(recording, folder)
            save(recording, path, preset=0)
        assert path
        late = out_of_time(recording, only)
        for done, (section, patterns) in enumerate(late.items()):
            share = (deadline - time.monotonic()) / (len(late) - done)
            if share > 0:
                record_section(runner, recording, section, patterns, share, share / 2)
                save(recording, path, preset=0)
    save(recording, path)
    return path
